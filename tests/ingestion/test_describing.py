"""Clips that are described as they are decoded."""

import subprocess
import sys

import numpy as np
import pytest

import ddlearn
from ddlearn import InputError
from ddlearn.api.stores import as_clips
from ddlearn.compute.description import already_described
from ddlearn.descriptors import Energy
from ddlearn.ingestion import describing
from ddlearn.ingestion.folder import ingest_folder
from ddlearn.methods.pegasos_settings import PRESETS
from ddlearn.parallel import Runner
from ddlearn.sources import list_source
from ddlearn.store import Location
from tests.sources.files import encode

BEST = PRESETS["best"].resolve(None)


def film(path, seed):
    path.parent.mkdir(parents=True, exist_ok=True)
    shape = (10 + seed, 6 + seed % 3, 9, 3)
    blocks = np.random.default_rng(seed).integers(0, 256, shape, np.uint8)
    encode(path, blocks.repeat(4, axis=1).repeat(4, axis=2), rate=15 + seed)


@pytest.fixture
def folder(tmp_path):
    for seed in range(4):
        film(tmp_path / "films" / "ab"[seed % 2] / f"{seed}.mp4", seed)
    return tmp_path / "films"


def ingest(folder, descriptors=BEST, client=None):
    store, listing = Location(folder.parent / "early.zarr"), list_source(folder)
    with Runner(client) as runner:
        return ingest_folder(
            listing, store, runner, skip_bad=False, folders=None, descriptors=descriptors
        )


def is_described(clips, descriptors=BEST):
    with Runner() as runner:
        return already_described(clips, descriptors, runner) is not None


def assert_equals_two_stages(clips, folder):
    later = as_clips(folder, store=folder.parent / "later.zarr")
    order = [clips.ids.tolist().index(name) for name in later.ids]
    np.testing.assert_array_equal(ddlearn.features(clips)[order], ddlearn.features(later))


def test_workers_describe_with_the_light_descriptors_only(folder, client):
    clips = ingest(folder, [Energy(), *BEST], client)
    assert is_described(clips)
    assert not is_described(clips, [Energy()])
    assert_equals_two_stages(clips, folder)


def test_new_and_edited_files_join_what_is_described(folder):
    ingest(folder)
    film(folder / "a" / "0.mp4", 7)
    film(folder / "b" / "new.mp4", 8)
    clips = ingest(folder)
    assert is_described(clips)
    assert_equals_two_stages(clips, folder)


def test_a_failed_ingest_leaves_no_description_of_frames_that_are_then_replaced(folder):
    (folder / "a" / "bad.mp4").write_bytes(b"no video")
    with pytest.raises(InputError, match=r"bad\.mp4"):
        ingest(folder)
    (folder / "a" / "bad.mp4").unlink()
    film(folder / "a" / "0.mp4", 7)
    assert_equals_two_stages(ingest(folder, []), folder)


def test_what_the_driver_cannot_hold_is_described_later(folder, monkeypatch):
    monkeypatch.setattr(describing, "MOST_DESCRIBED", 3)
    clips = ingest(folder)
    assert [is_described(clips[at : at + 1]) for at in range(4)] == [True, True, True, False]
    assert_equals_two_stages(clips, folder)


def test_evaluate_on_a_folder_reads_no_frames_back_and_needs_no_numba(folder):
    for seed in range(4, 8):
        film(folder / "ab"[seed % 2] / f"{seed}.mp4", seed % 3)
    (folder / "groups.csv").write_text(
        "file,label,group\n"
        + "".join(f"{'ab'[n % 2]}/{n}.mp4,{n % 2},{n // 2}\n" for n in range(8))
    )
    code = (
        "import sys, ddlearn.cli, ddlearn.store; ddlearn.store.Frames.read = None;"
        "ddlearn.cli.app(sys.argv[1:], standalone_mode=False); assert 'numba' not in sys.modules"
    )
    job = ["evaluate", folder, "--labels", folder / "groups.csv", "--splits", "folds:2"]
    subprocess.run([sys.executable, "-c", code, *job, "--store", folder.parent / "s"], check=True)
