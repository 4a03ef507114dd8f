"""Undoing and redoing changes to labels."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import ddlearn
from ddlearn import InputError, StoreError
from ddlearn.cli import app
from ddlearn.ingestion import labelling
from ddlearn.parallel import Runner
from ddlearn.store import Store, history
from tests.toys import toy_clips


@pytest.fixture
def clips(tmp_path):
    return ddlearn.ingest(toy_clips(4)[0], tmp_path / "s.zarr", labels=list("xxyy"))


def state(clips):
    return [(x.label, x.group, x.metadata) for x in ddlearn.open_store(clips.url).items]


def test_any_walk_through_the_history_gives_the_states_that_were(clips):
    rng, states, at = np.random.default_rng(0), [state(clips)], 0
    with Runner() as runner:
        for number in range(30):
            move, id_ = rng.integers(5), str(rng.integers(4))
            if move < 2 and at > 0:
                labelling.undo(clips.store, runner)
                at -= 1
            elif move < 4 and at + 1 < len(states):
                labelling.redo(clips.store, runner)
                at += 1
            else:
                changes = {"groups": {id_: f"g{number}"}, "metadata": {id_: {"n": str(number)}}}
                labels = {id_: ["x", "z", None][rng.integers(3)]}
                labelling.apply_changes(clips.store, runner, labels=labels, **changes)
                states[(at := at + 1) :] = [state(clips)]
            assert state(clips) == states[at]


def test_a_stale_revision_changes_nothing(clips):
    seen = clips.catalog.history.revision
    with Runner() as runner:
        change = labelling.rename_class(clips.store, runner, "x", "X", revision=seen)
        assert (change.ids, change.clips.classes) == (["0", "1"], {"X": 2, "y": 2})
        back = labelling.undo(clips.store, runner, revision=change.revision)
        assert back.what == "the renaming of 'x' to 'X'"
        for stale in (seen, change.revision):
            with pytest.raises(labelling.StaleError):
                labelling.apply_changes(clips.store, runner, labels={"0": "y"}, revision=stale)
    assert ddlearn.open_store(clips.url).labels.tolist() == list("xxyy")


def test_a_repeated_command_is_one_step_and_the_last_step_is_always_kept(clips, monkeypatch):
    monkeypatch.setattr(history, "_MOST_ROWS", 1)
    ddlearn.label(clips, {"0": "z"})
    for _ in range(2):
        ddlearn.label(clips, {"2": "z", "3": "z"})
    assert ddlearn.label(clips, undo=True).labels.tolist() == list("zxyy")
    with pytest.raises(InputError, match="no change of labels to undo"):
        ddlearn.label(clips, undo=True)


@pytest.mark.parametrize(("failing", "first"), [("save_catalog", "x"), ("publish", "z")])
def test_an_error_means_that_nothing_was_saved(clips, monkeypatch, failing, first):
    def fail(*_):
        raise StoreError("full")

    monkeypatch.setattr(Store, failing, fail)
    try:
        reported = ddlearn.label(clips, {"0": "z"}).labels[0]
    except StoreError:
        reported = "x"
    assert reported == state(clips)[0][0] == first


def test_the_command_removes_and_undoes(clips, capsys):
    def counts(*flags):
        app(["label", clips.url, *flags, "--json"], standalone_mode=False)
        printed = json.loads(capsys.readouterr().out)
        return [printed[key] for key in ("added", "replaced", "removed", "labelled")]

    assert counts("--remove", "y", "--remove", "0") == [0, 0, 3, 1]
    assert counts("--undo") == [3, 0, 0, 4]
    assert counts("--redo") == [0, 0, 3, 1]
    assert counts("--reset") == [3, 0, 0, 4]
    with pytest.raises(InputError, match="go alone"):
        ddlearn.label(clips, {"0": "y"}, undo=True)
    with pytest.raises(InputError, match="'w': no such id or label"):
        ddlearn.label(clips, remove="w")


def test_a_store_of_an_earlier_release_takes_corrections(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "formats" / "1.zip", tmp_path)
    clips = ddlearn.open_store(tmp_path / "clips.zarr")
    assert ddlearn.label(clips, remove=clips.ids[0]).labels[0] is None
    assert ddlearn.label(clips, undo=True).labels.tolist() == clips.labels.tolist()
