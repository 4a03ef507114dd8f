import io
import json
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer.main

import ddlearn
from ddlearn.cli import app, main
from ddlearn.cli.help import PURPOSES
from ddlearn.cli.options import table_text
from tests.sources.files import write_video
from tests.toys import run_cli, toy_clips, write_clips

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
    assert "<figure" not in page.read_text()  # no footage without --pictures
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

    events = (
        "--events",
        "--stride",
        6,
        "--output",
        tmp_path / "e.csv",
        "--plot",
        tmp_path / "e.png",
    )
    _, found = cli(
        "scan", model, tmp_path / "long.npy", *events, "--false-alarms", 0, *ROWS, "--json"
    )
    assert [(e["label"], e["start"], e["end"]) for e in found][::2] == [
        ("dark", 0, 6),
        ("light", 12, 18),
    ]
    assert len(pd.read_csv(tmp_path / "e.csv")) == len(found)
    assert (tmp_path / "e.png").read_bytes().startswith(b"\x89PNG")

    cut = ("--per-video", 2, "--clip-size", 4, "--choose", "random", "--skip-bad", "--json")
    _, compiled = cli("compile", source, tmp_path / "c.zarr", *cut)
    assert (compiled["items"], len(compiled["skipped"])) == (24, 1)


def test_from_a_folder_to_tables(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frames, labels = toy_clips(12)
    source = write_clips(tmp_path / "pile", frames, ["=" + label for label in labels])
    rows = [f"{path.name},{path.parent.name},p{int(path.stem) // 3}" for path in source.glob("*/*")]
    Path("t.csv").write_text("\n".join(["file,label,patient", *rows]))
    table = ("--labels", "t.csv", "--group-column", "patient", *ROWS)

    saving = ("--splits", "folds:2", "--predictions", "held.csv", "--save", "a.json", "--json")
    _, result = cli("evaluate", "pile", *table, *saving)
    assert (result["groups"], result["pooled"]["accuracy"], len(pd.read_csv("held.csv"))) == (
        4,
        1,
        12,
    )
    assert cli("compare", "a.json", "a.json", "--json")[1]["difference"] == 0
    assert cli("info", "pile.zarr", "--json")[1]["groups"] == 4
    assert cli("features", "pile.zarr", "f.npy", *ROWS, "--json")[1]["features"] == 8

    assert cli("fit", "pile", "m.model", *table)[0] == 0
    (source / "broken.mp4").write_bytes(b"no video")
    assert "broken.mp4" in cli("predict", "m.model", "pile", *ROWS)[0]
    inputs = ("pile", "gone.mp4", "pile.zarr", "--skip-bad", "--neighbors", 1)
    _, answers = cli("predict", "m.model", *inputs, "--output", "p.csv", *ROWS, "--json")
    assert [a["label"] for a in answers] == [Path(a["file"]).parent.name for a in answers]
    assert all(a["file"].endswith(a["neighbors"][0]["id"]) for a in answers)
    written = pd.read_csv("p.csv")
    assert (len(written), set(written["label"])) == (24, {"'=dark", "'=grey", "'=light"})
    np.testing.assert_allclose(written["p_=grey"], [a["scores"]["=grey"] for a in answers])


def test_predicting_one_file_loads_no_heavy_library(toy_store, tmp_path):
    ddlearn.fit(toy_store).save(tmp_path / "m.model")
    file = write_video(tmp_path / "new.avi", toy_clips(1)[0][0])
    done = run_cli("predict", tmp_path / "m.model", file, PYTHONPROFILEIMPORTTIME="1")
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "\tdark\t" in done.stdout and "av" in loaded
    assert not loaded & {"dask", "distributed", "matplotlib", "pandas", "sklearn", "xarray", "zarr"}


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
        (("evaluate", "toy.zarr", "--labels", "t.csv"), "go with a folder"),
        (("features", "toy.zarr", "f.txt"), ".npy"),
        (("features", "toy.zarr", "f.csv", "--descriptors", "martin"), "no vector form"),
        (("scan", "m.model", "v.mp4", "--plot", "p.gif"), ".png"),
        (("predict", "m.model", "v.mp4", "--threshold", "a=1", "--threshold", "b=1"), "one class"),
        (("scan", "m.model", "v.mp4", "--output", "a.csv", "--scores", "./a.csv"), "its own file"),
        (("fit", "toy.zarr", "m.model", "--false-alarms", 5), "such as 0.05"),
        (("neighbors", "toy.zarr", "nobody"), "neither a file nor an id"),
    ],
)
def test_bad_input_exits_with_a_message(cli, toy_store, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    status, printed = cli(*arguments)
    assert message in status
    assert not printed


def test_tables_show_missing_labels_and_whole_numbers_as_they_are():
    table = pd.DataFrame({"label": pd.Series([2, None], dtype=object), "distance": [0.5, 1.0]})
    records = table.assign(group=["a", np.nan], box=[[0, 8, 16, 16], None]).to_dict("records")
    assert [line.split() for line in table_text(records).splitlines()] == [
        ["label", "distance", "group", "box"],
        ["2", "0.500", "a", "0,8,16,16"],
        ["-", "1.000", "-", "-"],
    ]
    assert table_text([]) == "Nothing to list."


def test_a_console_that_lacks_a_character_gets_its_escape(monkeypatch, toy_store):
    console = io.TextIOWrapper(io.BytesIO(), "cp1251")
    monkeypatch.setattr(sys, "stdout", console)
    monkeypatch.setattr(sys, "argv", ["ddlearn", "info", str(toy_store.store.location.url)])
    with pytest.raises(SystemExit) as stop:
        main()
    console.seek(0)
    assert not stop.value.code
    assert r"\xd7" in console.read()


def test_help_lists_every_command_and_flag_once_under_its_heading(cli):
    commands = typer.main.get_command(app).commands
    assert sorted(re.findall(r"^  (\w+)  ", cli("--help")[1], re.M)) == sorted(commands)
    offered = set()
    for name, command in commands.items():
        flags = [p.opts[0] for p in command.params if p.param_type_name == "option"]
        listed = re.findall(r"^  (--?[a-z-]+)", cli(name, "--help")[1], re.M)
        assert sorted(listed) == sorted([*flags, "--help"])
        offered |= set(flags)
    assert set(" ".join(PURPOSES.values()).split()) <= offered
    assert re.search(r"Cluster:\n  --scheduler", cli("evaluate", "--help")[1])
    assert "Cluster" not in cli("watch", "--help")[1]  # its --wait is for footage


def test_the_demo_overwrites_nothing(cli, tmp_path):
    (tmp_path / "events.csv").write_text("mine")
    assert "is not empty" in cli("demo", tmp_path)[0]
    assert "Cannot make the folder" in cli("demo", tmp_path / "events.csv")[0]
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]
