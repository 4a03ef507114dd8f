"""Which label wins, and what becomes of it when files move, change or go."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import ddlearn
from ddlearn import InputError
from ddlearn.api.stores import as_clips
from ddlearn.api.trials import grouped
from tests.sources.files import encode, write_image
from tests.toys import Levels, Rows, chunk_files, toy_clips, write_clips

BY_FOLDER = {"0": "dark", "1": "grey", "2": "light", "3": "dark", "4": "grey", "5": "light"}


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The current folder. It holds src/ and its store, in which clip 0 is corrected to grey."""
    write_clips(tmp_path / "project" / "src", *toy_clips(6))
    monkeypatch.chdir(tmp_path / "project")
    ddlearn.label(as_clips("src"), {"dark/0.npy": "grey"})
    return tmp_path / "project"


def labels(source="src.zarr", **options):
    clips = as_clips(source, **options)
    found = {Path(id_).stem: label for id_, label in zip(clips.ids, clips.labels, strict=True)}
    assert len(found) == len(clips)
    return found


def table(rows, header="file,label"):
    Path("table.csv").write_text("\n".join([header, *rows]))
    return "table.csv"


CORRECTED = BY_FOLDER | {"0": "grey"}


@pytest.mark.parametrize("carry", [shutil.move, shutil.copytree])
def test_a_moved_or_copied_project_keeps_its_store(project, carry, monkeypatch):
    monkeypatch.chdir(carry(project, project.with_name("elsewhere")))
    Path("src/grey/1.npy").unlink()
    Path("src/dark/0.npy").rename("src/light/0.npy")
    expected = {name: label for name, label in CORRECTED.items() if name != "1"}
    assert labels("src") == labels("src.zarr") == expected
    assert [path.name for path in Path().glob("*.zarr")] == ["src.zarr"]


def test_the_store_is_found_from_another_folder_and_after_a_renaming(project, monkeypatch):
    monkeypatch.chdir(project.parent)
    assert labels("project/src") == CORRECTED
    assert labels((project / "src").rename(project / "footage")) == CORRECTED
    assert len(list(project.parent.rglob("*.zarr"))) == 1


def test_corrections_in_a_store_that_cannot_be_used_are_named(project, capsys):
    shutil.rmtree("src.zarr")
    ddlearn.label(ddlearn.ingest("src", "small.zarr", size=4), {"dark/0.npy": "grey"})
    assert labels("src") == BY_FOLDER
    assert "small.zarr has labels or groups for this footage" in capsys.readouterr().err


def test_other_footage_of_the_same_name_gets_a_store_of_its_own(project):
    shutil.rmtree("src")
    write_clips(project / "src2" / "src", *toy_clips(6, seed=1))
    assert Path(as_clips("src2/src").url).name == "src-2.zarr"
    assert labels("src.zarr") == CORRECTED


@pytest.mark.parametrize("route", ["folder", "ingest", "append"])
def test_a_moved_file_is_one_item_with_its_new_folders_name(project, route, capsys):
    frames = {path: path.stat().st_mtime_ns for path in chunk_files("src.zarr", "frames/c/**/*")}
    Path("src/grey/1.npy").rename("src/light/1.npy")
    Path("src/dark/0.npy").rename("src/light/renamed.npy")
    if route == "folder":
        as_clips("src")
    else:
        ddlearn.ingest("src", "src.zarr", append=route == "append")
    expected = BY_FOLDER | {"1": "light", "renamed": "grey"}
    assert labels() == {name: label for name, label in expected.items() if name != "0"}
    said = capsys.readouterr().err
    assert "grey/1.npy to light/1.npy" in said and "Corrected labels are used" in said
    assert frames == {p: p.stat().st_mtime_ns for p in chunk_files("src.zarr", "frames/c/**/*")}


def test_files_that_swap_names_take_their_corrections_along(project):
    for old, new in ("0x", "30", "x3"):
        Path(f"src/dark/{old}.npy").rename(f"src/dark/{new}.npy")
    assert labels("src") == labels() == BY_FOLDER | {"3": "grey"}


def test_a_file_that_is_moved_over_another_replaces_it(project, capsys):
    Path("src/dark/3.npy").replace("src/dark/0.npy")
    assert labels("src") == labels() == {k: v for k, v in BY_FOLDER.items() if k != "3"}
    assert "took their place: 1 ('dark/0.npy')" in capsys.readouterr().err


def test_the_stretches_of_a_renamed_video_stay_one_group(project, capsys):
    Path("long").mkdir()
    encode("long/a.mp4", toy_clips(1, (30, 16, 16))[0][0], rate=10)
    as_clips("long", labels=table(["a.mp4,x,0,1", "a.mp4,y,1,2"], "file,label,start,end"))
    Path("long/a.mp4").rename("long/b.mp4")
    rows = table(["b.mp4,x,0,1", "b.mp4,y,2,3"], "file,label,start,end")
    assert set(as_clips("long", labels=rows).groups) == {"b.mp4"}
    assert ddlearn.open_store("long.zarr").ids.tolist() == ["b.mp4@0s-1s", "b.mp4@2s-3s"]
    Path("table.csv").write_text("file,label,start,end\nb.mp4,x,0,1")
    as_clips("long", labels="table.csv")
    assert "not listed now ('b.mp4@2s-3s')" in capsys.readouterr().err


def test_a_deleted_file_is_left_out_until_it_returns(project, capsys):
    ddlearn.distances("src.zarr", descriptors=[Rows()])
    Path("src/dark/0.npy").rename("away.npy")
    assert len(ddlearn.ingest("src", "src.zarr", append=True)) == 6
    assert "--append only adds" in capsys.readouterr().err
    assert len(ddlearn.ingest("src", "src.zarr")) == 5 and "0" not in labels()
    assert "('dark/0.npy'). The corrections of 1 are kept" in capsys.readouterr().err
    assert ddlearn.info("src.zarr").unfinished == []
    Path("away.npy").rename("src/light/0.npy")
    assert labels("src") == labels() == CORRECTED
    assert ddlearn.distances("src.zarr", descriptors=[Rows()]).attrs["pairs_computed"] == 0


def test_files_of_other_sources_and_a_partial_copy_take_nothing_away(project):
    ddlearn.ingest(write_clips(project / "more", *toy_clips(1, seed=1), 6), "src.zarr", append=True)
    shutil.rmtree("more")
    shutil.copytree("src", "part", ignore=shutil.ignore_patterns("5.npy"))
    assert len(as_clips("part", store="src.zarr")) == 5 and len(as_clips("src")) == 6
    assert labels() == CORRECTED | {"6": "dark"}


def test_the_clips_of_a_moved_video_follow_it(project):
    options = {"per_video": 1, "clip_size": 4, "choose": "random", "scale": 1, "append": True}
    ddlearn.compile_clips("src", "cut.zarr", **options)
    Path("src/grey/1.npy").rename("src/light/1.npy")
    clips = ddlearn.compile_clips("src", "cut.zarr", **options)
    cut = [(x.label, x.group, x.video) for x in clips.items if "/1.npy@" in x.id]
    assert set(cut) == {("light", "light/1.npy", "light/1.npy")}


def test_a_correction_outranks_a_table_which_outranks_the_folders(project, capsys):
    ddlearn.label("src.zarr", table(["0.npy,g,north"], "file,group,site"))
    rows = table([f"{n}.npy,{'xy'[n % 2]},p{n},south" for n in range(6)], "file,label,group,site")
    expected = {str(n): "xy"[n % 2] for n in range(6)} | {"0": "grey"}
    assert labels("src", labels=rows) == labels("src") == labels() == expected
    first = ddlearn.open_store("src.zarr").items[0]
    assert (first.group, first.metadata) == ("g", {"site": "north"})
    said = capsys.readouterr().err
    assert "Corrected labels are used" in said and "Corrected groups are used" in said
    assert "the labels given replace 5" in said and "place of the folders' names: 5" in said

    ddlearn.label("src.zarr", undo=True)
    assert labels() == CORRECTED
    ddlearn.label("src.zarr", redo=True)
    ddlearn.label("src.zarr", reset=True)
    assert labels() == expected | {"0": "x"}
    assert labels("src", folders="labels") == BY_FOLDER


def test_a_label_that_was_removed_stays_away(project):
    ddlearn.label("src.zarr", remove=["grey/1.npy", "light"])
    expected = CORRECTED | dict.fromkeys("125")
    assert labels("src") == labels("src", labels=BY_FOLDER_IDS) == expected


BY_FOLDER_IDS = {f"{label}/{name}.npy": label for name, label in BY_FOLDER.items()}


def test_cutting_again_keeps_a_corrected_group(project):
    options = {"per_video": 1, "clip_size": 4, "choose": "random", "scale": 1}
    clips = ddlearn.compile_clips("src", "cut.zarr", **options)
    ddlearn.label(clips, groups={clips.ids[0]: "night"})
    assert ddlearn.compile_clips("src", "cut.zarr", **options).groups[0] == "night"


@pytest.fixture
def cameras(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_clips(tmp_path / "footage", toy_clips(4)[0], ["cam1", "cam2"] * 2)


def test_explore_says_that_folders_became_labels_and_can_be_told_otherwise(cameras, capsys):
    ddlearn.explore(cameras, descriptors=Levels())
    assert "taken for labels ('cam1', 'cam2')" in capsys.readouterr().err
    found = ddlearn.explore(cameras, folders="groups", descriptors=Levels())
    assert found.items["label"].isna().all()
    write_clips(cameras, toy_clips(1, seed=1)[0], ["cam3"], start=4)
    np.save(cameras / "loose.npy", toy_clips(1, seed=2)[0][0])
    clips = as_clips(cameras)
    assert clips.classes == {} and len(clips) == 6
    assert list(filter(None, clips.groups)) == ["cam1", "cam1", "cam2", "cam2", "cam3"]
    with pytest.raises(InputError, match="'labels', 'groups' or 'ignore'"):
        as_clips(cameras, folders="cameras")


def test_a_new_file_brings_back_no_folder_name_that_was_replaced(cameras, capsys):
    ddlearn.label(as_clips(cameras), {"cam1/0.npy": "smoke", "cam2/1.npy": "clear"})
    assert "still have their folders' names" in capsys.readouterr().err
    ddlearn.label("footage.zarr", remove=["cam1", "cam2"])
    write_clips(cameras, toy_clips(2, seed=1)[0], ["cam1", "cam3"], start=4)
    for _ in range(2):
        assert labels(cameras) == {"0": "smoke", "1": "clear"} | dict.fromkeys("2345")
    assert "No label for 2 ('cam1/4.npy', 'cam3/5.npy')" in capsys.readouterr().err


def test_a_new_file_in_a_class_takes_its_name_in_spite_of_corrections(project):
    write_clips(project / "src", toy_clips(2, seed=1)[0], ["dark", "new"], start=6)
    assert labels("src") == CORRECTED | {"6": "dark", "7": "new"}


def test_an_edited_file_is_stored_anew_and_keeps_its_label_and_history(project, capsys):
    np.save("src/dark/0.npy", edited := toy_clips(1, seed=1)[0][0])
    assert labels("src") == labels() == CORRECTED
    np.testing.assert_array_equal(ddlearn.open_store("src.zarr").read("dark/0.npy"), edited)
    said = capsys.readouterr().err
    assert "Stored anew" in said and "--append" not in said
    ddlearn.label("src.zarr", undo=True)
    assert labels() == BY_FOLDER


@pytest.mark.parametrize("kind", ["frames", "array"])
def test_an_edit_that_keeps_a_large_files_size_is_noticed(tmp_path, kind):
    def write(frames):
        if kind == "array":
            np.save(clip.with_suffix(".npy"), frames)
        for n, frame in enumerate(frames if kind == "frames" else ()):
            write_image(clip / f"{n}.bmp", frame)

    source, frames = tmp_path / "src", np.zeros((2, 500 if kind == "frames" else 6000, 600), "u1")
    (clip := source / "a" / "clip").parent.mkdir(parents=True)
    write(frames)
    before = as_clips(source, store=tmp_path / "s.zarr")
    for file in source.rglob("*.*"):
        os.utime(file, (0, 0))
    assert as_clips(source, store=before.url).slots.tolist() == [0]

    frames[0, slice(200, 300) if kind == "frames" else slice(120, 180)] = 255
    write(frames)
    with pytest.raises(InputError, match="changed after"):
        ddlearn.ingest(source, before.url)
    after = as_clips(source, store=before.url)
    assert after.items[0].fingerprint == before.items[0].fingerprint
    assert after.read(0).max() == 255 and len(ddlearn.open_store(before.url)) == 1


def test_a_reset_reaches_a_file_that_is_away(project):
    Path("src/dark/0.npy").rename("0.npy")
    ddlearn.label(as_clips("src"), reset=True)
    Path("0.npy").rename("src/dark/0.npy")
    assert labels("src") == BY_FOLDER


def test_new_rows_without_the_earlier_group_column_are_named(project, capsys):
    rows = [f"{name}.npy,{label},p{name}" for name, label in BY_FOLDER.items()]
    as_clips("src", labels=table(rows[:5], "file,label,person"), group_column="person")
    assert "no group" not in capsys.readouterr().err
    as_clips("src", labels=table(rows, "file,label,person"))
    assert "Warning: no group for 'light/5.npy'" in capsys.readouterr().err


def test_label_says_that_it_takes_no_splits(project, capsys):
    ddlearn.label("src.zarr", table(["1.npy,grey,test"], "file,label,split"))
    assert "splits is not used" in capsys.readouterr().err


def test_a_whole_video_is_on_the_side_of_its_cuts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("src/sea").mkdir(parents=True)
    for seed, name in enumerate("ab"):
        frames = np.random.default_rng(seed).integers(256, size=(20, 16, 16), dtype=np.uint8)
        encode(Path(f"src/sea/{name}.mp4"), frames, rate=10)
    as_clips("src", labels=table(["a.mp4,sea,0,1,ann"], "file,label,start,end,group"))
    as_clips("src")
    clips = grouped(as_clips("src.zarr"), None)
    expected = {"sea/a.mp4@0s-1s": "ann", "sea/a.mp4": "ann", "sea/b.mp4": None}
    assert dict(zip(clips.ids, clips.groups, strict=True)) == expected
