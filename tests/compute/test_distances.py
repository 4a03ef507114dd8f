import shutil

import dask
import numpy as np
import pytest
import xarray as xr

import ddlearn
from ddlearn import InputError
from ddlearn.compute.description import describe
from ddlearn.parallel import Runner
from ddlearn.parallel.progress import logging_progress
from ddlearn.parallel.tiles import cover, cover_triangle
from tests.toys import Excess, Flicker, Rows, naive_distances, toy_clips

pytestmark = pytest.mark.usefixtures("small_tiles")


def counts(found):
    return found.attrs["pairs_computed"], found.attrs["pairs_reused"]


def assert_exact(found, descriptors, query, reference):
    frames = [[view.read(i) for i in range(len(view))] for view in (query, reference)]
    expected = np.stack([naive_distances(d, *frames) for d in descriptors], axis=-1)
    np.testing.assert_allclose(found.values, expected, rtol=1e-6)


@pytest.mark.parametrize("tile", [3, 16, 128])
def test_tiles_match_a_naive_loop(tmp_path, tile):
    frames = [toy_clips(1, (2 + seed % 9, 8, 8), seed)[0][0] for seed in range(37)]
    clips = ddlearn.ingest(frames, tmp_path / "s.zarr")
    descriptors = [Rows(), Excess(), Flicker()]
    with dask.config.set({"ddlearn.tile-size": tile}):
        found = ddlearn.distances(clips, descriptors=descriptors)
    assert found.dims == ("query", "reference", "descriptor")
    assert counts(found) == (666 + 1332 + 666, 0)
    assert_exact(found, descriptors, clips, clips)
    np.testing.assert_array_equal(found[5, [9, 2], 1:], found.values[5, [9, 2], 1:])


def test_references_that_come_in_pieces(tmp_path, monkeypatch):
    monkeypatch.setattr("ddlearn.parallel.tiles._PIECE_BYTES", 1)  # so each is one chunk of 16
    frames = [toy_clips(1, (2 + seed % 9, 8, 8), seed)[0][0] for seed in range(75)]
    clips, both = ddlearn.ingest(frames, tmp_path / "s.zarr"), [Excess(), Flicker()]
    with dask.config.set({"ddlearn.tile-size": 40}):
        ddlearn.distances(clips[::3], clips[30:70], descriptors=both)
        assert_exact(ddlearn.distances(clips, descriptors=both), both, clips, clips)


def test_a_cluster_gives_the_same_and_xarray_reads_it(toy_store, client):
    found = ddlearn.distances(toy_store, descriptors=[Excess()], client=client)
    assert_exact(found, [Excess()], toy_store, toy_store)
    group = f"distances/{ddlearn.info(toy_store).distances[0]['key']}"
    stored = xr.open_zarr(toy_store.url, group=group, consolidated=False)["distance"]
    np.testing.assert_array_equal(stored, found[:, :, 0])
    stages = client.run_on_scheduler(lambda dask_scheduler: set(dask_scheduler.task_prefixes))
    assert {"describe_excess", "distance_excess"} <= {s.replace("-", "_") for s in stages}


def test_no_pair_is_computed_twice(tmp_path):
    frames, labels = toy_clips(13)
    store, both = tmp_path / "s.zarr", [Rows(), Excess()]
    clips = ddlearn.ingest(frames[:10], store, labels=labels[:10])
    query, reference = clips.select([7, 1, 4]), clips.select([4, 5, 9, 1])
    found = ddlearn.distances(query, reference, descriptors=[Rows()])
    assert counts(found) == (9, 0)
    assert_exact(found, [Rows()], query, reference)
    assert counts(ddlearn.distances(clips, descriptors=[Rows()])) == (36, 9)
    assert counts(ddlearn.distances(clips.relabel(range(10)), descriptors=both)) == (90, 45)

    clips = ddlearn.ingest(frames, store, labels=labels, append=True)
    found = ddlearn.distances(clips, descriptors=both)
    assert counts(found) == (3 * (78 - 45), 3 * 45)
    assert_exact(found, both, clips, clips)


def test_appending_a_longer_clip_keeps_the_old_pairs_and_descriptions(tmp_path, capsys):
    frames = [*toy_clips(5)[0], toy_clips(1, (20, 8, 8))[0][0]]
    ddlearn.distances(ddlearn.ingest(frames[:5], tmp_path / "s.zarr"), descriptors=[Flicker()])
    clips = ddlearn.ingest(frames, tmp_path / "s.zarr", append=True)
    with logging_progress(), Runner() as runner:
        (stored,) = describe(clips, [Flicker()], runner)
    assert "Describing 1 items" in capsys.readouterr().err
    plain = xr.open_zarr(clips.url, group=stored.path, consolidated=False)["_values"].values
    np.testing.assert_array_equal(plain[5], Flicker().describe(frames[5]))
    found = ddlearn.distances(clips, descriptors=[Flicker()])
    assert counts(found) == (5, 10)
    assert_exact(found, [Flicker()], clips, clips)


def test_info_misses_only_what_was_asked_for(toy_store):
    ddlearn.distances(toy_store[:3], toy_store[7:12], descriptors=[Rows()])
    inventory = ddlearn.info(toy_store)
    assert (inventory.distances[0]["done"], inventory.descriptors[0]["done"]) == (15, 8)
    assert inventory.unfinished == []


@pytest.mark.parametrize("seed", range(20))
def test_rectangles_cover_each_missing_pair_once(seed):
    rng = np.random.default_rng(seed)
    mask = np.zeros((97, 97), bool)
    for _ in range(3):
        mask[np.ix_(rng.random(97) < 0.7, rng.random(97) < 0.7)] = True
    plain, folded = np.zeros((2, 97, 97), int)
    for rows, columns in cover(mask):
        plain[np.ix_(rows, columns)] += 1
    for rows, columns in cover_triangle(mask | mask.T):
        folded[np.ix_(rows, columns)] += 1
        folded[np.ix_(columns, rows)] += rows is not columns
    np.testing.assert_array_equal(plain, mask)
    off_diagonal = ~np.eye(97, dtype=bool)
    np.testing.assert_array_equal(folded[off_diagonal], (mask | mask.T)[off_diagonal])


def test_all_zero_tiles_count_as_done(tmp_path):
    clips = ddlearn.ingest(np.zeros((9, 6, 8, 8), np.uint8), tmp_path / "s.zarr")
    assert not ddlearn.distances(clips, descriptors=[Rows()]).values.any()
    assert counts(ddlearn.distances(clips, descriptors=[Rows()])) == (0, 36)


def test_copies_of_a_reference_store_that_grew_apart_are_not_confused(tmp_path, toy_store):
    frames, _ = toy_clips(6, seed=1)
    ddlearn.ingest(frames[:4], tmp_path / "a.zarr")
    shutil.copytree(tmp_path / "a.zarr", tmp_path / "b.zarr")
    for name, clip in (("a.zarr", 4), ("b.zarr", 5)):
        reference = ddlearn.ingest(frames[[clip]], tmp_path / name, append=True)
        found = ddlearn.distances(toy_store, reference, descriptors=[Rows()])
        assert_exact(found, [Rows()], toy_store, reference)
    reference = ddlearn.ingest(frames[[4]], tmp_path / "b.zarr", append=True)
    assert counts(ddlearn.distances(toy_store, reference, descriptors=[Rows()])) == (30, 150)


CELL = """
import numpy as np
GAIN = {gain}
def level(frames):
    return frames.{statistic}() * GAIN
class Mine:
    name, symmetric = "mine", True
    def __init__(self, power):
        self._power = power
    def describe(self, frames):
        return np.array([level(frames)])
    def distance(self, a, b):
        return np.abs(a - b.T) ** self._power
mine = Mine({power})
"""


def test_editing_a_notebook_cell_recomputes(toy_store):
    def computed(**changes):
        notebook = {"__name__": "__main__"}
        exec(CELL.format(**{"gain": 1, "statistic": "mean", "power": 1} | changes), notebook)
        return counts(ddlearn.distances(toy_store, descriptors=[notebook["mine"]]))[0]

    runs = [computed(), computed(), computed(gain=2), computed(statistic="std"), computed(power=2)]
    assert runs == [435, 0, 435, 435, 435]


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"describe": lambda self, frames: 1 / 0}, "'rows' failed to describe .*ZeroDivision"),
        ({"describe": lambda self, frames: np.array([np.nan])}, "NaN"),
        ({"describe": lambda self, frames: np.ones(1 + frames[0, 0, 0])}, "per_frame"),
        ({"distance": lambda self, a, b: np.ones(len(a))}, "gave shape"),
        ({"distance": lambda self, a, b: -np.ones((len(a), len(b)))}, "not negative"),
        ({"distance": lambda self, a, b: a[:, :1] + 0 * b[:, 0]}, "symmetric = False"),
    ],
)
def test_a_faulty_descriptor_is_named(toy_store, members, message):
    with pytest.raises(InputError, match=message):
        ddlearn.distances(toy_store, descriptors=[type("Faulty", (Rows,), members)()])


def test_short_clips_are_refused_before_any_pair_is_computed(toy_store):
    with pytest.raises(InputError, match=r"dark/0\.npy.*lds_order"):
        ddlearn.distances(toy_store, preset="paper")
    assert ddlearn.info(toy_store).distances == []
