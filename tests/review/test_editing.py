import errno
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest

import ddlearn
from ddlearn import InputError, StoreError
from ddlearn.recordings.annotations import FOLDER, TABLE_COLUMNS
from ddlearn.recordings.marks import Mark, read_marks
from ddlearn.reviewing.editing import Editor
from ddlearn.sources.labels.options import Columns
from ddlearn.tables import write_table

FIRST, SECOND, THIRD = (f"recordings/{number}" for number in range(3))


def editor_of(store):
    index = ddlearn.index(store)
    return Editor(index._store.location, {one.key: one for one in index._recordings})


def marked(editor, key=FIRST):
    return editor.read().marked(editor.recording(key))


def revision(editor):
    return editor.read().revision


def add_table(editor, table):
    recordings = [editor.recording(key) for key in (FIRST, SECOND, THIRD)]
    editor.add_table(read_marks(table, recordings, Columns())[0])


def test_only_watched_time_is_background(store):
    editor = editor_of(store)
    (fall,) = editor.add_classes(["fall"])
    editor.decide(FIRST, fall, 2, 4, watched=[(0.8, 4.8)])
    editor.decide(FIRST, None, 12, 14)
    steps = marked(editor).background().nonzero()[0].tolist()
    assert steps == [2, 3, 4, 10, 11, 30, 31, 32, 33, 34]
    assert not marked(editor, SECOND).background().any()


def test_undo_and_redo_outlast_the_server(store):
    editor = editor_of(store)
    (fall,) = editor.add_classes(["fall"])
    name = editor.decide(FIRST, fall, 2, 4)
    editor.adjust(FIRST, name, {"end": 3, "box": [100, 10, 99, 20]})
    editor.delete(FIRST, name)
    trimmed = [Mark("fall", 2, 3, (100, 10, 28, 20))]
    for action, marks in [
        ("undo", trimmed),
        ("undo", [Mark("fall", 2, 4)]),
        ("undo", []),
        ("redo", [Mark("fall", 2, 4)]),
        ("redo", trimmed),
    ]:
        editor = editor_of(store)
        getattr(editor, action)(revision(editor))
        assert marked(editor).marks == marks
    editor.decide(FIRST, None, 8, 9)
    with pytest.raises(InputError, match="nothing to redo"):
        editor.redo(revision(editor))


def test_two_servers_lose_nothing_and_undo_nothing_unseen(store):
    editors = [editor_of(store), editor_of(store)]
    with ThreadPoolExecutor(4) as pool:
        names = list(pool.map(lambda n: editors[n % 2].decide(FIRST, None, n, n + 0.5), range(16)))
    assert marked(editor_of(store)).watched == [(n, n + 0.5) for n in range(16)]
    seen = revision(editors[0])
    editors[1].adjust(FIRST, names[0], {"start": 0.25})
    with pytest.raises(InputError, match="Another tab"):
        editors[0].undo(seen)
    editors[0].adjust(FIRST, names[0], {"end": 0.75})
    assert marked(editors[1]).watched[0] == (0.25, 0.75)
    editors[1].delete(FIRST, names[0])
    with pytest.raises(InputError, match="removed meanwhile"):
        editors[0].adjust(FIRST, names[0], {"end": 0.5})


def test_a_full_disk_changes_nothing(store, monkeypatch):
    def write_half(path, data):
        path.write_text(data[:9].decode())
        raise OSError(errno.ENOSPC, "No space left on device")

    editor = editor_of(store)
    editor.decide(FIRST, None, 0, 1)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", write_half)
        with pytest.raises(StoreError, match="is full"):
            editor.decide(FIRST, None, 2, 3)
    assert marked(editor).watched == [(0, 1)]
    editor.decide(FIRST, None, 4, 5)
    assert marked(editor_of(store)).watched == [(0, 1), (4, 5)]


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(b"{")])
def test_a_damaged_step_is_counted_and_the_others_are_kept(store, damage):
    editor = editor_of(store)
    for start in (0, 2, 4):
        editor.decide(FIRST, None, start, start + 1)
    damage(store / FOLDER / "1")
    editor = editor_of(store)
    assert (marked(editor).watched, editor.history()["damaged"]) == ([(0, 1), (4, 5)], 1)


def test_a_renamed_class_keeps_its_key_and_marks(store):
    editor = editor_of(store)
    zebra, mole = editor.add_classes(["zebra", "mole"])
    editor.decide(FIRST, zebra, 2, 4)
    editor.rename_class(zebra, " ant ")
    assert editor.read().classes[zebra] == {"name": "ant", "key": "1"}
    assert marked(editor).marks == [Mark("ant", 2, 4)]
    with pytest.raises(InputError, match="already"):
        editor.rename_class(mole, "ant")


@pytest.mark.parametrize(
    "action",
    [
        lambda editor: editor.decide(FIRST, None, 3, 3),
        lambda editor: editor.decide(FIRST, None, 20, 30),
        lambda editor: editor.decide(FIRST, None, 0, float("nan")),
        lambda editor: editor.decide(FIRST, "class/none", 0, 1),
        lambda editor: editor.decide("recordings/9", None, 0, 1),
        lambda editor: editor.add_classes([" "]),
        lambda editor: editor.add_classes(["(watched)"]),
        lambda editor: editor.add_zone(FIRST, [500, 0, 9, 9], False),
        lambda editor: editor.add_zone(FIRST, [0, 0, 128, 96], True),
    ],
)
def test_a_bad_change_is_refused(store, action):
    editor = editor_of(store)
    with pytest.raises(InputError):
        action(editor)
    assert revision(editor) == 0


def test_the_saved_table_reads_back_the_same(store, tmp_path):
    editor = editor_of(store)
    labels = editor.add_classes(["=1+1", 'a, "b"', "水", "NA", "007"])
    for number, label in enumerate(labels):
        editor.decide(FIRST, label, number, number + 0.5, [1, 2, 30, 40] if number else None)
    editor.decide(FIRST, None, 3.25, 9)
    editor.decide(SECOND, None, 0, 16)
    recordings = [editor.recording(key) for key in (FIRST, SECOND, THIRD)]
    write_table(editor.read().table(recordings), tmp_path / "t.csv", columns=TABLE_COLUMNS)
    (first, second), _ = read_marks(tmp_path / "t.csv", recordings, Columns())
    assert first == marked(editor)
    assert second.background().all()
    before = revision(editor)
    add_table(editor, tmp_path / "t.csv")
    assert revision(editor) == before


def test_a_table_given_again_reverts_no_correction(store, yard):
    editor, table = editor_of(store), yard[1].assign(group="north")
    add_table(editor, table)
    assert (marked(editor).watched, marked(editor).group) == ([(0, 16)], "north")
    stretches = editor.read().stretches(editor.recording(FIRST))
    early, late = (name for name, one in stretches.items() if one.label)
    editor.delete(FIRST, early)
    editor.adjust(FIRST, late, {"start": 9, "end": 10})
    editor.rename_class(stretches[late].label, "tumble")
    editor.decide(FIRST, stretches[late].label, 0, 1)
    new = pd.DataFrame([{"file": "00.mp4", "label": "fire", "start": 14, "end": 15}])
    add_table(editor, pd.concat([table, new]))
    marks = [mark[:3] for mark in marked(editor).marks]
    assert marks == [("tumble", 0, 1), ("tumble", 9, 10), ("fire", 14, 15)]


def test_marks_do_not_pass_to_footage_that_replaces_theirs(yard, tmp_path):
    video, store = shutil.copy(yard[0] / "00.mp4", tmp_path / "a.mp4"), tmp_path / "a.zarr"
    ddlearn.index(video, store)
    editor_of(store).decide(FIRST, None, 0, 1)
    ddlearn.index(shutil.copy(yard[0] / "01.mp4", video), store)
    editor = editor_of(store)
    assert marked(editor).watched == []
    assert editor.read().is_outdated(editor.recording(FIRST))


def test_an_event_is_not_marked_twice(store):
    editor = editor_of(store)
    fall, fire = editor.add_classes(["fall", "fire"])
    editor.decide(FIRST, fall, 2, 4)
    with pytest.raises(InputError, match="already"):
        editor.decide(FIRST, fall, 3, 5)
    editor.decide(FIRST, fall, 3, 5, [0, 0, 9, 9])
    editor.decide(FIRST, fire, 3, 5)
    assert len(marked(editor).marks) == 3
