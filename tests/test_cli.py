import json
import sys

import numpy as np
import pytest

from ddlearn.cli import main
from tests.toys import toy_clips, write_clips

ROWS = ("--descriptors", "tests.toys:Rows")


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run a command in this process, and return its exit status and what it printed."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["ddlearn", *map(str, arguments)])
        monkeypatch.setattr(sys, "path", list(sys.path))
        with pytest.raises(SystemExit) as exited:
            main()
        printed = capsys.readouterr().out
        return exited.value.code, json.loads(printed) if "--json" in arguments else printed

    return run


def test_every_command_prints_its_json(cli, tmp_path):
    source = write_clips(tmp_path / "Mes vidéos", *toy_clips(12))
    store, model, page = tmp_path / "s.zarr", tmp_path / "m.model", tmp_path / "r.html"
    (source / "dark" / "empty.MP4").touch()
    (source / ".DS_Store").touch()

    _, ingested = cli("ingest", source, store, "--skip-bad", "--json")
    assert (ingested["items"], ingested["skipped"][0]["file"]) == (12, "dark/empty.MP4")
    _, computed = cli("distances", store, *ROWS, "--json")
    assert (computed["pairs_computed"], computed["pairs_reused"]) == (66, 0)
    options = ("--splits", "folds:2", "--set", "screen=False", "--report", page)
    _, result = cli("evaluate", store, *ROWS, *options, "--json")
    assert (result["accuracy"], result["balanced_accuracy"], len(result["trials"])) == (1, 1, 2)
    assert "data:image/png" in page.read_text()
    assert cli("info", store, "--json")[1]["classes"] == {"dark": 4, "grey": 4, "light": 4}
    assert len(cli("neighbors", store, "grey/1.npy", "-n", 3, *ROWS, "--json")[1]) == 3

    assert cli("fit", store, model, *ROWS)[0] == 0
    file = source / "light" / "2.npy"
    _, (answer,) = cli("predict", model, file, "--neighbors", 1, *ROWS, "--json")
    assert (answer["file"], answer["label"]) == (str(file), "light")
    assert answer["neighbors"][0]["id"] == "light/2.npy"
    np.save(tmp_path / "long.npy", np.concatenate(toy_clips(3)[0]))
    _, windows = cli("scan", model, tmp_path / "long.npy", *ROWS, "--json")
    assert [(w["time"], w["label"]) for w in windows] == [(0, "dark"), (6, "grey"), (12, "light")]

    cut = ("--per-video", 2, "--clip-size", 4, "--choose", "random", "--skip-bad", "--json")
    _, compiled = cli("compile", source, tmp_path / "c.zarr", *cut)
    assert (compiled["items"], len(compiled["skipped"])) == (24, 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("ingest", "nowhere", "new.zarr"), "nowhere"),
        (("ingest", "clips", "new.zarr", "--crop", "1,2"), "crop"),
        (("info", "clips"), "not a ddlearn store"),
        (("evaluate", "nothing.zarr"), "no store at"),
        (("evaluate", "toy.zarr", "--set", "order"), "NAME=VALUE"),
        (("evaluate", "toy.zarr", "--splits", "thirds"), "thirds"),
        (("evaluate", "toy.zarr", "--report", "no/r.html"), "no/r.html"),
        (("evaluate", "toy.zarr", "--report", "labels.csv"), ".html"),
        (("distances", "toy.zarr", "--workers", 1, "--scheduler", "x"), "not both"),
        (("fit", "toy.zarr", "clips"), "not a ddlearn model"),
        (("predict", "nothing.model", "clips"), "nothing.model"),
        (("neighbors", "toy.zarr", "nobody"), "neither a file nor an id"),
    ],
)
def test_bad_input_exits_with_a_message(cli, toy_store, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    status, printed = cli(*arguments)
    assert message in status
    assert not printed
