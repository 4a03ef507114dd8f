import dask.array as da
import numpy as np
import pytest
import xarray as xr

from ddlearn.errors import InputError
from ddlearn.sources import Preparation, list_source
from tests.sources.files import labels_of, noise

CLIPS = noise(8, 5, 10, 12)


def frames_of(source):
    return [entry.read(Preparation()).frames for entry in list_source(source).entries]


FORMS = {
    "uint8": CLIPS,
    "uint16": CLIPS.astype(np.uint16) * 257,
    "int64": CLIPS.astype(np.int64),
    "fractions": CLIPS / 255,
    "float levels": CLIPS.astype(np.float32),
    "one channel": CLIPS[..., None],
    "rgb": np.stack([CLIPS] * 3, axis=-1),
    "list": list(CLIPS),
    "dask": da.from_array(CLIPS, chunks=(3, 2, 10, 12)),
    "xarray": xr.DataArray(CLIPS),
    "xarray, transposed": xr.DataArray(CLIPS, dims=("clip", "time", "y", "x")).T.chunk(),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_frames(form):
    np.testing.assert_array_equal(frames_of(FORMS[form]), CLIPS)


def test_one_npy_file_is_a_stack(tmp_path):
    np.save(tmp_path / "all.npy", CLIPS)
    np.testing.assert_array_equal(frames_of(tmp_path / "all.npy"), CLIPS)


def test_kind_follows_the_shape():
    assert list_source(CLIPS).kind == "clips"
    for images in (CLIPS[:, 0], CLIPS[:, :1], noise(4, 10, 12, 3)):
        assert list_source(images).kind == "images"


def test_a_dark_clip_is_not_stretched(tmp_path):
    clips = CLIPS.astype(float)
    clips[0] = CLIPS[0] % 2
    for index, clip in enumerate(clips):
        np.save(tmp_path / f"{index}.npy", clip)
    for source in (clips, tmp_path):
        np.testing.assert_array_equal(frames_of(source), clips)


@pytest.mark.parametrize(("value", "message"), [(np.nan, "NaN"), (np.inf, "NaN"), (-1, "from -1")])
def test_a_bad_value_spoils_only_its_own_item(value, message):
    clips = CLIPS / 255
    clips[2, 1, 0, 0] = value
    entries = list_source(clips).entries
    np.testing.assert_array_equal(entries[0].read(Preparation()).frames, CLIPS[0])
    with pytest.raises(InputError, match=f"^2: .*{message}"):
        entries[2].read(Preparation())


@pytest.mark.parametrize("wrap", [lambda array: array, xr.DataArray], ids=["dask", "xarray"])
def test_lazy_arrays_are_computed_one_item_at_a_time(wrap):
    computed = []

    def record(block, block_id=None):
        computed.append(block_id[0])
        return block

    lazy = da.from_array(CLIPS, chunks=(1, -1, -1, -1)).map_blocks(record, meta=CLIPS[:0])
    entries = list_source(wrap(lazy)).entries
    assert len({entry.fingerprint() for entry in entries}) == len(CLIPS)
    assert computed == []
    entries[5].read(Preparation())
    assert computed == [5]


def test_an_array_persisted_on_a_cluster_is_read(client):
    persisted = client.persist(da.from_array(CLIPS, chunks=(2, -1, -1, -1)) + 0)
    entry = list_source(persisted).entries[3]
    np.testing.assert_array_equal(entry.read(Preparation()).frames, CLIPS[3])


def test_an_altered_array_has_another_fingerprint():
    clips = CLIPS.copy()
    before = [entry.fingerprint() for entry in list_source(clips).entries]
    clips[1, 2, 3, 4] ^= 1
    after = [entry.fingerprint() for entry in list_source(clips).entries]
    assert np.flatnonzero(np.array(before) != after).tolist() == [1]


def test_xarray_coordinates_give_ids_labels_and_groups():
    coords = {"clip": ["a", "b"], "label": ("clip", [3, 4]), "group": ("clip", [7, 7])}
    listing = list_source(xr.DataArray(CLIPS[:2], coords, ("clip", "time", "y", "x")))
    assert labels_of(listing) == {"a": 3, "b": 4}
    assert [entry.group for entry in listing.entries] == ["7", "7"]


def test_labels_become_plain_python_values():
    for labels, kind in [(np.arange(8), int), (np.arange(8.0), int), (np.array(["a"] * 8), str)]:
        assert {type(entry.label) for entry in list_source(CLIPS, labels=labels).entries} == {kind}


@pytest.mark.parametrize(
    ("source", "labels", "message"),
    [
        (CLIPS, [1, 2], "2 values for 8 items"),
        (CLIPS[:2], [1, "a"], "all text or all whole numbers"),
        (CLIPS[:2], ["a", np.nan], r"labels\[1\] is nan"),
        (CLIPS[:2], {"0": "a"}, "no value for 1"),
        (CLIPS[0, 0], None, r"shape \(10, 12\) is not a set"),
        (CLIPS[:0], None, "no items"),
        (3, None, "cannot read items from"),
    ],
)
def test_bad_sources_and_labels(source, labels, message):
    with pytest.raises(InputError, match=message):
        list_source(source, labels=labels)
