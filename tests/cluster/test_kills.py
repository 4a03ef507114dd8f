"""The driver or a worker dies in mid-command. The answers are the same, and nothing is lost."""

import json
import shutil
import signal

import pytest

import ddlearn
from tests.toys import Fatal, run_cli, toy_clips, write_clips

pytestmark = pytest.mark.slow
LATER = pytest.mark.before_release


@pytest.mark.parametrize(
    "command",
    ["features", pytest.param("predict", marks=LATER), pytest.param("explore", marks=LATER)],
)
def test_a_killed_driver_or_worker(tmp_path, command):
    frames, labels = toy_clips(96)
    frames[92, 0, 0, 0] = 255
    source = write_clips(tmp_path / "clips", frames, labels)
    clean = ddlearn.ingest(source, tmp_path / "clean.zarr")
    store, model, table, fuse = (tmp_path / n for n in ("s.zarr", "m.model", "out.csv", "fuse"))
    seen = ddlearn.ingest(frames[:9], tmp_path / "seen.zarr", labels=labels[:9])
    ddlearn.fit(seen, descriptors=[Fatal()]).save(model)
    arguments = {
        "features": (store, table),
        "predict": (model, source, "--output", table),
        "explore": (store,),
    }[command]

    def run(*options, afresh=True, lit=False):
        if afresh:
            shutil.rmtree(store, ignore_errors=True)
            shutil.copytree(clean.url, store)
        if lit:
            fuse.touch()
        fatal = ("--descriptors", "tests.toys:Fatal", "--json")
        done = run_cli(command, *arguments, *fatal, *options, FUSE=str(fuse))
        assert not fuse.exists()
        return done

    def answer(done):
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout), table.exists() and table.read_text()

    expected = answer(run())
    assert run(lit=True).returncode == -signal.SIGKILL
    assert (table.exists() and table.read_text()) == expected[1]
    if command != "predict":
        assert 0 < ddlearn.info(store).descriptors[-1]["done"] < 96
    assert answer(run(afresh=False)) == expected
    assert not ddlearn.info(store).unfinished
    assert answer(run("--workers", 2, lit=True)) == expected
