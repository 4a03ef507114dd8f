import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import ddlearn
from ddlearn.errors import InputError, StoreError
from ddlearn.store import Lease
from tests.toys import ROOT, Rows, run_cli, toy_clips


@pytest.fixture
def clips(tmp_path):
    files = [tmp_path / "clips" / f"{name}.npy" for name in "abcdef"]
    files[0].parent.mkdir()
    for file, frames in zip(files, toy_clips(6)[0], strict=True):
        np.save(file, frames)
    return ddlearn.ingest(files[0].parent, tmp_path / "s.zarr")


def stored(clips):
    items = ddlearn.open_store(clips.url).items
    return {item.id[0]: (item.label, item.group) for item in items if item.label or item.group}


def test_each_form_adds_to_what_is_stored(clips, tmp_path):
    table = tmp_path / "labels.csv"
    table.write_text("id,label,group\na.npy,007,g\nb.npy,NA,\nc.npy,,h\nd.npy,,\n")
    ddlearn.label(clips.url, table)
    assert stored(clips) == {"a": ("007", "g"), "b": ("NA", None), "c": (None, "h")}
    ddlearn.label(
        clips, pd.DataFrame({"id": ["a.npy", "b.npy", "d.npy"], "label": ["x", None, "y"]})
    )
    after = ddlearn.label(clips, {"b.npy": None, "e.npy": np.str_("y")}, groups={"e.npy": 3})
    assert stored(clips) == {"a": ("x", "g"), "c": (None, "h"), "d": ("y", None), "e": ("y", "3")}
    assert after.classes == {"x": 1, "y": 2}
    assert xr.open_zarr(clips.url, consolidated=False)["label"].values[0] == "x"


def test_a_table_keeps_numbers_as_numbers_where_the_store_has_them(clips, tmp_path):
    ddlearn.label(clips, pd.DataFrame({"id": ["a.npy", "b.npy"], "label": [1, np.nan]}))
    (tmp_path / "labels.csv").write_text("id,label\nb.npy,1\nc.npy,2\n")
    assert ddlearn.label(clips.url, tmp_path / "labels.csv").classes == {1: 2, 2: 1}


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (None, "Give labels"),
        ({"b.npy": "y", "z.npy": "y"}, "no item 'z.npy'"),
        ({"b.npy": "y", "c.npy": 2}, "all text or all whole numbers"),
        ({"b.npy": 2}, "text"),
        (["y"] * 6, "by id"),
        ({"b.npy": "X "}, "'X ' differs from the store's 'x' only in letter case"),
        (
            pd.DataFrame({"id": ["b.npy", "b.npy"], "label": ["y", "z"]}),
            "several labels for 'b.npy'",
        ),
        (pd.DataFrame({"id": ["b.npy"], "kind": ["y"]}), "nothing in a column"),
        (pd.DataFrame({"label": ["y"]}), "file"),
        (pd.DataFrame({"id": ["a.npy"], "remove_label": ["maybe"]}), "yes or no"),
        (pd.DataFrame({"id": ["a.npy"], "label": ["y"], "remove_label": [True]}), "Clear one"),
        ({"b.npy": "sky", "c.npy": "Sky"}, "'Sky' differs from 'sky'"),
        ({"b.npy": " "}, "cannot be blank"),
    ],
)
def test_bad_labels_change_nothing(clips, labels, message):
    ddlearn.label(clips, {"a.npy": "x"})
    with pytest.raises(InputError, match=message):
        ddlearn.label(clips, labels)
    assert stored(clips) == {"a": ("x", None)}


def test_a_frame_may_name_files_as_a_table_does(clips):
    files = {"file": ["C:\\footage\\a.npy", "b"], "label": ["x", "y"], "group": ["g", None]}
    ddlearn.label(clips, pd.DataFrame(files))
    ddlearn.label(clips, pd.DataFrame({"id": [41], "file": ["c.npy"], "label": ["y"]}))
    assert stored(clips) == {"a": ("x", "g"), "b": ("y", None), "c": ("y", None)}


@pytest.mark.parametrize("rows", ["a.npy,,yes", "a.npy,,TRUE\nb.npy,,\nc.npy,y,no"])
@pytest.mark.parametrize("read", [Path, pd.read_csv])
def test_a_table_takes_a_label_away_only_where_it_says_so(clips, tmp_path, read, rows):
    ddlearn.label(clips, {"a.npy": "x", "b.npy": "x", "c.npy": "y"})
    (tmp_path / "labels.csv").write_text(f"id,label,remove_label\n{rows}\n")
    assert ddlearn.label(clips, read(tmp_path / "labels.csv")).metadata == {}
    assert stored(clips) == {"b": ("x", None), "c": ("y", None)}


def test_a_class_can_be_respelled_as_a_whole(clips):
    ddlearn.label(clips, {"a.npy": "x", "b.npy": "x"})
    assert ddlearn.label(clips, {"a.npy": "X", "b.npy": "X"}).classes == {"X": 2}


def test_a_frame_keeps_its_other_columns_and_may_hold_ids_as_numbers(tmp_path):
    clips = ddlearn.ingest(toy_clips(3)[0], tmp_path / "s.zarr")
    table = pd.DataFrame({"id": [0, 1, 2], "label": list("xyx"), "patient": [7, 8, None]})
    after = ddlearn.label(clips, table)
    assert after.labels.tolist() == list("xyx")
    assert after.column("patient").tolist() == ["7", "8", None]


def test_a_class_of_one_waits_while_labelling_goes_on(clips, capsys):
    partly = ddlearn.label(clips, dict(zip(clips.ids, "xxyyz", strict=False)))
    assert ddlearn.fit(partly, descriptors=[Rows()]).classes.tolist() == ["x", "y"]
    assert "second labelled item: the classes 'z'" in capsys.readouterr().err
    with pytest.raises(InputError, match="'z' has one item"):
        ddlearn.fit(ddlearn.label(clips, {"f.npy": "x"}), descriptors=[Rows()])


def test_labelling_waits_its_turn(clips):
    with Lease(clips.store.location), pytest.raises(StoreError):
        ddlearn.label(clips, {"a.npy": "x"})
    assert stored(clips) == {}


def test_nothing_is_described_again_and_a_second_ingest_keeps_the_labels(clips, tmp_path):
    def written():
        files = [
            *Path(clips.url).glob("descriptors/*/**/*"),
            *Path(clips.url).glob("frames/c/**/*"),
        ]
        return {file: file.stat().st_mtime_ns for file in files}

    ddlearn.explore(clips, descriptors=Rows())
    before = written()
    ddlearn.label(clips, {"a.npy": "x", "b.npy": "y"}, groups={"a.npy": "g"})
    ddlearn.explore(tmp_path / "clips", store=clips.url, descriptors=Rows())
    assert before and written() == before
    assert stored(clips) == {"a": ("x", "g"), "b": ("y", None)}


KILLED_AT_A_WRITE = """
import itertools, os, signal, sys
from ddlearn import label
from ddlearn.store import Location

writes, write = itertools.count(), Location.write

def dying(self, key, *arguments, **options):
    if "lease" not in key and next(writes) == int(sys.argv[2]):
        os.kill(os.getpid(), signal.SIGKILL)
    return write(self, key, *arguments, **options)

Location.write = dying
label(sys.argv[1], {"a.npy": "x", "b.npy": "y"}, groups={"a.npy": "g"})
"""


@pytest.mark.slow
@pytest.mark.parametrize("write", [1, 2])
def test_a_kill_leaves_all_the_labels_or_none(clips, write):
    command = [sys.executable, "-c", KILLED_AT_A_WRITE, clips.url, str(write)]
    assert subprocess.run(command, cwd=ROOT).returncode == -signal.SIGKILL
    assert stored(clips) in ({}, {"a": ("x", "g"), "b": ("y", None)})
    assert ddlearn.label(clips.url, {"a.npy": "z", "b.npy": "z"}).classes == {"z": 2}


@pytest.mark.slow
def test_the_commands_from_a_folder_to_labels(clips, tmp_path):
    def printed(*arguments):
        done = run_cli(*arguments, "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    store, table, page = tmp_path / "new.zarr", tmp_path / "next.csv", tmp_path / "page.html"
    rows = ("--descriptors", "tests.toys:Rows")
    options = ("--store", store, "--clusters", 3, "--report", page, *rows)
    clusters = list(printed("explore", tmp_path / "clips", *options)["clusters"].values())
    assert clusters == [0, 1, 2, 0, 1, 2] and page.exists()
    chosen = printed("suggest", store, "-n", 3, "--output", table, *rows)
    assert list(pd.read_csv(table)["id"]) == [row["id"] for row in chosen]
    pd.read_csv(table).assign(label=["x", "y", None]).to_csv(table, index=False)
    counts = printed("label", store, table)
    assert (counts["labelled"], counts["added"], counts["replaced"]) == (2, 2, 0)
