"""What any release wrote opens, whole, in this one."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import ddlearn
from ddlearn.model import archive
from ddlearn.store import root
from tests.formats.write_sample import labels_and_colour, recordings_in, summary_of

VERSIONS = sorted(path.stem for path in Path(__file__).parent.glob("*.zip"))


@pytest.fixture(params=VERSIONS)
def expected(request, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name(f"{request.param}.zip"), tmp_path)
    return json.loads((tmp_path / "expected.json").read_text())


def test_the_store_opens_and_its_distances_are_reused(tmp_path, expected):
    clips = ddlearn.open_store(tmp_path / "clips.zarr")
    assert (clips.labels.tolist(), clips.groups.tolist()) == (expected["labels"], list("abcd"))
    assert clips.frames.values.sum(axis=(1, 2, 3)).tolist() == expected["frame_sums"]
    assert ddlearn.info(clips).unfinished == []
    found = ddlearn.distances(clips, preset="paper", settings={"lds_order": 2})
    assert found.attrs["pairs_computed"] == 0
    assert found.values.tolist() == expected["distances"]


def test_the_store_takes_a_clip_of_another_size_and_recomputes_nothing(tmp_path, expected):
    new = np.random.default_rng(0).integers(0, 256, (1, 30, 40, 20), np.uint8)
    options = {"preset": "paper", "descriptors": "lbp,phog"}
    clips = ddlearn.ingest(new, tmp_path / "clips.zarr", append=True)
    found = ddlearn.distances(clips, **options)
    assert (found.attrs["pairs_computed"], found.attrs["pairs_reused"]) == (8, 12)
    np.testing.assert_array_equal(found[:4, :4], np.array(expected["distances"])[..., :2])
    stored = xr.open_zarr(clips.url, consolidated=False)["frames"].values
    assert stored.sum(axis=(1, 2, 3)).tolist() == [*expected["frame_sums"], new.sum()]
    np.testing.assert_array_equal(stored[4], new[0])


def since(version):
    return pytest.mark.parametrize("expected", VERSIONS[version - 1 :], indirect=True)


@since(2)
def test_a_store_of_mixed_footage_opens_whole(tmp_path, expected):
    assert summary_of(ddlearn.open_store(tmp_path / "mixed.zarr")) == expected["mixed"]


@since(3)
def test_stills_and_corrections_are_kept_and_can_be_undone(tmp_path, expected):
    assert labels_and_colour(ddlearn.open_store(tmp_path / "mixed.zarr")) == expected["corrected"]
    ddlearn.label(tmp_path / "mixed.zarr", undo=True)
    assert ddlearn.open_store(tmp_path / "mixed.zarr").labels.tolist() == expected["labels"]


@since(3)
def test_an_index_opens_whole_and_detectors_find_what_they_did(tmp_path, expected):
    expected = expected["recordings"]
    assert recordings_in(tmp_path) == expected
    for kind in ("events", "normal"):
        from_files = ddlearn.load_model(tmp_path / f"{kind}.model").events(tmp_path / "recordings")
        # Tracking rounds differently on other processors, which can move an edge by a step.
        assert from_files["start"].tolist() == pytest.approx(
            [e["start"] for e in expected[kind]], abs=0.5
        )
    assert ddlearn.index(tmp_path / "recordings", tmp_path / "index.zarr").computed_seconds == 0


def test_the_current_formats_have_a_sample():
    assert VERSIONS[-1] == str(root.FORMAT) == str(archive.FORMAT)


def test_the_models_predict_as_they_did(tmp_path, expected):
    unseen = ddlearn.open_store(tmp_path / "clips.zarr").frames.values[:, ::-1, ::-1]
    for kind, confidences in expected["confidences"].items():
        model = ddlearn.load_model(tmp_path / f"{kind}.model")
        np.testing.assert_allclose(model.predict_proba(unseen), confidences, atol=1e-3)


def test_newer_formats_are_refused(tmp_path, expected, monkeypatch):
    monkeypatch.setattr(root, "FORMAT", 0)
    monkeypatch.setattr(archive, "FORMAT", 0)
    with pytest.raises(ddlearn.StoreError, match="Upgrade ddlearn"):
        ddlearn.open_store(tmp_path / "clips.zarr")
    with pytest.raises(ddlearn.InputError, match="Upgrade ddlearn"):
        ddlearn.load_model(tmp_path / "paper.model")
