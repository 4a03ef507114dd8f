"""Event tables, matched to recordings that need not be at hand."""

from pathlib import Path

import pandas as pd
import pytest

from ddlearn.errors import InputError
from ddlearn.sources.entry import Entry
from ddlearn.sources.labels.events import EventRow, read_events
from ddlearn.sources.labels.options import Columns
from ddlearn.sources.video.file import VideoFile
from ddlearn.tables import write_table

ENTRIES = [Entry(id_, VideoFile(Path("/gone/day1", id_))) for id_ in ("a.mp4", "yard/007.mp4")]
SCANNED = [
    {"file": "../day1/a.mp4", "label": "=fall", "start": 0.0, "end": 1.125, "confidence": 0.9}
    | {"x": 4, "y": 0, "width": 10.5, "height": 20, "unknown": False, "distance": 0.25},
    {"file": "../day1/a.mp4", "label": "run", "start": 1.0, "end": 2.0, "confidence": 0.6},
    {"file": "/gone/day1/yard/007.mp4"},
]
ROWS = [
    ("a.mp4", "=fall", 0, 1.125, (4, 0, 10.5, 20)),
    ("a.mp4", "run", 1, 2, None),
    ("yard/007.mp4", None, None, None, None),
]


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "events.csv").write_text(text, encoding="utf-8")
        return read_events(tmp_path / "events.csv", ENTRIES, Columns(**options))

    return read


def test_a_row_holds_what_its_line_says(read):
    text = "Title\nfile,label,start,end,cam\nA,fall,,0:05,c1\n\n007.mp4,fall,2,,\n"
    assert read(text, group_column="cam")[0] == [
        EventRow("a.mp4", "fall", None, 5, None, "c1", "events.csv, line 3"),
        EventRow("yard/007.mp4", "fall", 2, None, None, None, "events.csv, line 5"),
    ]


@pytest.mark.parametrize("suffix", [".csv", ".parquet", None])
def test_what_scan_writes_is_an_event_table(tmp_path, suffix):
    if suffix:
        write_table(SCANNED, table := tmp_path / f"found{suffix}")
    rows, notes = read_events(table if suffix else pd.DataFrame(SCANNED), ENTRIES, Columns())
    assert ([row[:5] for row in rows], notes) == (ROWS, [])


def test_a_dataframe_may_hold_boxes_durations_and_its_files_as_the_index():
    row = {
        "label": 3,
        "start": pd.Timedelta("1.5s"),
        "end": pd.Timedelta("1min"),
        "box": [1, 2, 3, 4],
    }
    frame = pd.DataFrame([row], pd.Index(["a.mp4"], name="file"))
    ((event,), _) = read_events(frame, ENTRIES, Columns())
    assert event[:5] == ("a.mp4", "3", 1.5, 60, (1, 2, 3, 4))


@pytest.mark.parametrize(
    ("headings", "cells"),
    [
        ("X;Y;W;H", "1;2,5;3;4"),
        ("box", "[1, 2.5, 3, 4]"),
        ("Box", "1 2.5 3 4"),
        ("box", "1,2.5,3,4"),
    ],
)
def test_spellings_of_a_box(read, headings, cells):
    ((row,), _) = read(f"file;label;start;end;{headings}\na;fall;0;1;{cells}")
    assert row.box == (1, 2.5, 3, 4)


@pytest.mark.parametrize(("end", "x"), [("1,5", "1.200"), ("1.5", "1,200.0"), ("1.5", "1 200")])
def test_marks_between_thousands_in_a_box(read, end, x):
    ((row,), _) = read(f"file;label;start;end;x;y;width;height\na;fall;0;{end};{x};0;3;4")
    assert row.box == (1200, 0, 3, 4)


@pytest.mark.parametrize("line", ["a", "a,,,,", "a,NA,NA,NA,NA", "a,,-1,-1,"])
def test_a_row_with_only_a_file_says_that_nothing_happens(read, line):
    rows, notes = read(f"file,label,start,end,box\n{line}")
    assert ([row[:5] for row in rows], notes) == ([("a.mp4", None, None, None, None)], [])


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("file,label,start,end\na,calm,,", "mark all of their recording"),
        ("file,label,start,end\na,fall,NA,3", "lines with one time"),
        ("file,label,time\na,fall,12.5", "no times are taken from 'time'"),
        ("file,label,start,end,x1,y1,x2,y2\na,fall,0,1,1,1,9,9", "not used: x1, y1, x2, y2"),
        ("file,label,start,end,split\na,fall,0,1,test", "splits is not used"),
        ("file,label,start,end\n7,fall,0,1", "7 for yard/007.mp4"),
        ("file,label,start,end\nC:/x/a.mp4,p,0,1\nD:/y/a.mp4,q,0,1", "taken for one file"),
    ],
)
def test_what_is_not_used_or_is_assumed_is_said(read, text, note):
    assert note in "\n".join(read(text)[1])


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("a,fall,0,1,\nz.mp4,fall,0,1,", "line 3: 'z.mp4' names no recording"),
        ("day1/a.mp4,fall,0,1,\nday2/a.mp4,fall,2,3,", "line 3: 'day2/a.mp4' names no recording"),
        ("007,fall,0,1,\n7,fall,2,3,", "line 3: '7' names no recording"),
        ("a,,0,1,", "line 2 marks an event but has no label"),
        ("a,fall,2,1,", "line 2 starts at 2 s and ends at 1 s"),
        ("a,fall,0,1,1 2 3", r"line 2 has the box \(1, 2, 3\)"),
        ("a,fall,0,1,1 2 0 4", "line 2 has the box"),
        ("a,fall,0,1,1 nan 3 4", "line 2 has the box"),
        ("a,fall,0,1,\na,\uff46all,2,3,", "differ only in letter case, width"),
        ("a,fall,0,1,\na,Fall,2,3,", "differ only in letter case"),
    ],
)
def test_refusals_name_the_line(read, lines, message):
    with pytest.raises(InputError, match=rf"events\.csv: .*{message}"):
        read(f"file,label,start,end,box\n{lines}")


def test_frames_need_the_file(read):
    with pytest.raises(InputError, match=r"line 2 counts the frames of a\.mp4: cannot be opened"):
        read("file,label,start,end\na,fall,10,20", time_unit="frames")


def test_the_falls(data):
    entries = [Entry(path.name, VideoFile(path)) for path in (data / "falls").rglob("*.mp4")]
    rows, notes = read_events(data / "falls" / "events.csv", entries, Columns())
    assert (len(rows), rows[0][:4], notes) == (48, ("01.mp4", "fall", 1.88, 3.2), [])
