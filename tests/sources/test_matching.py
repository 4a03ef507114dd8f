"""Labelling items that are already stored."""

import pytest

from ddlearn.errors import InputError
from ddlearn.sources.labels.matching import labels_for
from ddlearn.tables import write_table

STRETCHES = ["x/a.mp4@0s-1.5s", "x/a.mp4@1.5s-end"]
CUTS = ["b.avi@t0y4x4", "b.avi@t9y0x0"]
IDS = [*STRETCHES, *CUTS, "=c.mp4"]


@pytest.fixture
def read(tmp_path):
    def read(text, ids=IDS, **options):
        (tmp_path / "labels.csv").write_text(text, encoding="utf-8")
        rows, notes = labels_for(ids, tmp_path / "labels.csv", **options)
        return {id_: (row.label, row.group) for id_, row in rows.items()}, notes

    return read


def test_blank_labels_and_missing_rows_are_skipped_in_silence(read):
    assert read("id,label\nb.avi@t0y4x4,fire\nb.avi@t9y0x0,\n") == ({CUTS[0]: ("fire", "")}, [])


def test_a_stretch_is_named_by_its_id_or_its_times(read):
    expected = {STRETCHES[0]: ("fire", "")}
    assert read("id,label,start,end\nx/a.mp4@0s-1.5s,fire,0,1.5")[0] == expected
    assert read("file,label,start,end\na,fire,0,0:00:01.50\na,sea,7,8\nz,sea,0,1") == (
        expected,
        ["labels.csv: rows without an item: z (line 4), x/a.mp4@7s-8s (line 3)"],
    )


def test_a_videos_row_fills_in_for_its_clips(read):
    rows, _ = read("file,label,group\nb.avi@t9y0x0,smoke,\nB,fire,cam 1\na.mp4,,cam 2")
    assert rows == {
        **dict.fromkeys(STRETCHES, ("", "cam 2")),
        CUTS[0]: ("fire", "cam 1"),
        CUTS[1]: ("smoke", "cam 1"),
    }


def test_groups_alone(read):
    expected = dict.fromkeys(CUTS, ("", "p1"))
    assert read("file,group\nb.avi,p1") == (expected, [])
    assert read("file,patient\nb.avi,p1", group_column="patient") == (expected, [])
    assert read("b.avi,p1", group_column=2) == (expected, [])
    (note,) = read("file,group,verdict\nb.avi,p1,ill")[1]
    assert "if one of verdict holds them, give --label-column" in note
    with pytest.raises(InputError, match=r"1 'file', 2 'patient'.*--group-column"):
        read("file,patient\nb.avi,p1")


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_a_table_that_we_wrote(tmp_path, suffix):
    labels = dict(zip(IDS, ["=1+1", "-1", "@home", None, "'quoted"], strict=True))
    rows = [{"id": id_, "path": "/x/a.mp4", "label": label} for id_, label in labels.items()]
    write_table(rows, tmp_path / f"next{suffix}")
    found, notes = labels_for(IDS, tmp_path / f"next{suffix}")
    assert {id_: row.label for id_, row in found.items()} == {i: v or "" for i, v in labels.items()}
    assert notes == []


def test_ids_are_preferred_to_other_columns_that_name_files(read):
    text = "group,id,nearest,label\nb.avi,b.avi@t0y4x4,b.avi@t9y0x0,fire\nz.avi,z.avi,b.avi,sea"
    assert read(text)[0] == {CUTS[0]: ("fire", "b.avi")}


def test_row_numbers_are_not_taken_for_ids(read):
    assert read("id,file,label\n0,1,fire", ids=["0", "1"])[0] == {"1": ("fire", "")}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,label\nz.mp4,fire", "no row names an item"),
        ("file,label,start,end\nb.avi,fire,0,1", "no row names an item.*b.avi@0s-1s"),
        ("file,label,start,end\na,x,0,1.5\na.mp4@0s-1.5s,y,,", "lines 2 and 3 disagree"),
    ],
)
def test_refusals(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)
