"""Start and end times in label tables."""

import datetime
import shutil

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ddlearn.errors import InputError
from ddlearn.sources import Preparation, list_source
from ddlearn.sources.labels.segments import lineage, segment_id
from ddlearn.sources.labels.tables import read_table
from tests.sources.files import encode, ramp, write_tree, write_video


@pytest.fixture
def root(tmp_path):
    """Two videos of one second and 30 frames."""
    for name in ("a.avi", "b.avi"):
        write_video(tmp_path / "clips" / name, ramp(30), fps=30)
    return tmp_path / "clips"


def listed(root, text, **options):
    (root.parent / "labels.csv").write_text(text, encoding="utf-8")
    return list_source(root, labels=root.parent / "labels.csv", **options)


def segments(folder, headings, *times):
    lines = [f"file;label;{headings}", *(f"a.avi;fire;{pair}" for pair in times)]
    (folder / "times.csv").write_text("\n".join(lines), encoding="utf-8")
    return [row.segment for row in read_table(folder / "times.csv").rows()]


def test_each_stretch_is_a_clip_of_its_own_frames(root):
    listing = listed(root, "file,label,time_start,time_end\na.avi,fire,0.5,1.0\nb.avi,sea,0.0,0.2")
    indices = [(e.read(Preparation()).frames[:, 0, 0] // 4).tolist() for e in listing.entries]
    assert indices == [list(range(15, 30)), list(range(6))]


def test_stretches_of_one_video_form_a_group_in_order_of_time(root):
    listing = listed(root, "file,label,start,end\nb,sea,,\na,sea,00:00:00.50,\na,fire,0,0.5")
    assert [(e.id, e.label, e.group, e.segment) for e in listing.entries] == [
        ("a.avi@0s-0.5s", "fire", "a.avi", (0, 0.5)),
        ("a.avi@0.5s-end", "sea", "a.avi", (0.5, None)),
        ("b.avi", "sea", "b.avi", None),
    ]
    assert listing.notes == [
        "labels.csv: lines with no end time, read to the end of the video: 2, 3"
    ]


def test_the_tables_groups_come_first(root):
    listing = listed(root, "file,label,group,start,end\na,x,g,0,1\nb,x,,0,0.5\nb,y,,0.5,1")
    assert [entry.group for entry in listing.entries] == ["g", "b.avi", "b.avi"]


def test_splits_name_the_stretches(root, tmp_path):
    header = "label,youtube_id,time_start,time_end,split\n"
    listing = listed(root, header + "fire,a,0,1,train\nsea,b,0,0.5,test\nsea,b,0.5,1,train")
    assert listing.splits == [(["a.avi@0s-1s", "b.avi@0.5s-1s"], ["b.avi@0s-0.5s"])]
    assert listing.notes == ["labels.csv: on both sides of the official split: b.avi"]
    folders = write_tree(tmp_path / "sides", "train/x/a.avi", "test/x/b.avi")
    listing = listed(folders, "file,label,start,end\na,x,0,0.1\nb,x,0,0.1")
    assert listing.splits == [(["train/x/a.avi@0s-0.1s"], ["test/x/b.avi@0s-0.1s"])]


def test_files_that_are_already_cut_stay_whole(root):
    listing = listed(root, "file,label,start,end\na,fire,417,418\nb,sea,0,1")
    assert [(e.id, e.segment) for e in listing.entries] == [("a.avi", None), ("b.avi", None)]
    assert "already cut" in listing.notes[0]
    (root / "a.avi").rename(root / "-x_000417_000427.avi")
    (entry,) = listed(root, "label,youtube_id,time_start,time_end\nfire,-x,417,427").entries
    assert (entry.id, entry.segment, entry.group) == ("-x_000417_000427.avi", None, "-x")


@pytest.mark.parametrize(
    ("headings", "times"),
    [
        ("start;end", "1.5;90"),
        ("Start Time;End Time", "1,5;90,0"),
        ("tStart;tStop", "0:01.5;1:30"),
        ("begin;finish", "00:00:01,500;00:01:30,000"),
        ("from;to", "1.5 s;1m30s"),
        ("onset;offset", "1500ms;1.5 min"),
        ("start_offset;end_offset", "1.500;9.0E+01"),
        ("Start (ms);End (ms)", "1500;90 000"),
        ("start_min;end_min", "0.025;1.5"),
        ("fight_start_sec;fight_end_sec", "1.5;90"),
        ("start;duration", "1,500;88,5"),
        ("Début;Fin", "0 days 00:00:01.500000;0 days 00:01:30"),
        ("start_frame;stop_frame;start_timestamp;stop_timestamp", "45;2700;00:00:01.50;00:01:30"),
    ],
)
def test_spellings_of_one_stretch(tmp_path, headings, times):
    assert segments(tmp_path, headings, times) == [(1.5, 90)]


def test_other_times_tell_thousands_from_decimals(tmp_path):
    assert segments(tmp_path, "start;end", "0,5;1.500") == [(0.5, 1500)]
    assert segments(tmp_path, "start;end", "1,200.5;1,500") == [(1200.5, 1500)]
    assert segments(tmp_path, "start (hh:mm);end (hh:mm)", "0:30;1:00") == [(1800, 3600)]


@pytest.mark.parametrize(
    ("headings", "times"),
    [
        ("start (mm.ss);end (mm.ss)", "0.30;2.15"),
        ("Start [min.sec];End [min.sec]", "0,30;2,15"),
        ("start (m.s);end (m.s)", "0.30;2:15"),
        ("start (hh.mm.ss);end (hh.mm.ss)", "00.00.30;00.02.15"),
        ("start (mm:ss);end (mm:ss)", "30;2:15"),
    ],
)
def test_minutes_before_a_dot(tmp_path, headings, times):
    assert segments(tmp_path, headings, times) == [(30, 135)]


@pytest.mark.parametrize("blank", ["NA;NA", "n/a;", "NaN;None", "-;-", "-1;-1", "<NA>;null"])
def test_spellings_of_no_time(tmp_path, blank):
    assert segments(tmp_path, "start;end", "1;3", blank) == [(1, 3), None]


NAMED = {"start_column": "von", "end_column": 4}


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("file,label,von,bis\na,x,0.5,0.8", NAMED),
        ("file,label,von,bis\na,x,500,800", NAMED | {"time_unit": "ms"}),
        ("file,label,von,bis\na,x,15,24", NAMED | {"time_unit": "frames"}),
        ("file,label,start,end\na,x,16,24", {"time_unit": "frames-from-1"}),
        ("file,label,start,length\na,x,16,9", {"time_unit": "frames-from-1"}),
        ("file,label,start,end,first_frame,last_frame\na,x,0,1,15,24", {"time_unit": "frames"}),
        (
            "a.avi x 15 24 -1",
            {"label_column": 2, "start_column": 3, "end_column": 4, "time_unit": "frames"},
        ),
    ],
)
def test_flags_name_the_times_and_their_unit(root, text, options):
    listing = listed(root, text, **options)
    (entry,) = listing.entries
    assert (entry.read(Preparation()).frames[:, 0, 0] // 4).tolist() == list(range(15, 24))
    assert "no times" not in "".join(listing.notes)


def test_frames_of_an_uneven_video_are_counted(tmp_path):
    (root := tmp_path / "clips").mkdir()
    encode(root / "a.mp4", ramp(8), times=[0, 0.1, 0.2, 1.0, 1.1, 2.0, 2.1, 2.2])
    (entry,) = listed(root, "file,label,start,end\na,x,3,5", time_unit="frames").entries
    assert entry.segment == (1, 2)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("file,label\na,x", {"time_unit": "ms"}, "has no pair of times"),
        ("file,label,von\na,x,1", {"start_column": "von"}, "has no pair of times"),
        (
            "file,label,start,end\na,x,0,1",
            {"end_column": "bis"},
            "no column 'bis' for --end-column",
        ),
        ("file,label,start,end\na,x,0,1", {"time_unit": "days"}, "must be one of s, ms"),
        ("file,label,start,end\na,x,0,1.5", {"time_unit": "frames"}, "not the number of a frame"),
        ("file,label,start,end\na,x,0,5", {"time_unit": "frames-from-1"}, "starts at frame 0"),
    ],
)
def test_flags_that_do_not_fit_are_refused(root, text, options, message):
    with pytest.raises(InputError, match=message):
        listed(root, text, **options)


def test_a_second_pair_of_times_is_named(root):
    text = "file,label,start1,end1,start2,end2\na,x,0,0.2,0.5,1"
    listing = listed(root, text, start_column="start1", end_column="end1")
    assert "no times are taken from 'start2', 'end2'" in listing.notes[0]


def test_spreadsheet_time_cells(tmp_path):
    workbook = openpyxl.Workbook()
    sheet = workbook.active
    sheet.append(["file", "label", "start", "end"])
    sheet.append(["a", "x", datetime.time(0, 0, 1, 500_000), datetime.timedelta(hours=25)])
    sheet.append(["a", "x", datetime.time(0, 10), datetime.time(1, 30)])  # typed as 0:10 and 1:30
    sheet["C3"].number_format = sheet["D3"].number_format = "h:mm"
    workbook.save(tmp_path / "times.xlsx")
    table = read_table(tmp_path / "times.xlsx")
    assert [row.segment for row in table.rows()] == [(1.5, 90_000), (10, 90)]
    assert table.notes == ["times.xlsx: times with one colon are read as minutes:seconds"]


@pytest.mark.parametrize(
    ("headings", "times", "message"),
    [
        ("start_frame;end_frame", "0;15", "'start_frame' counts frames"),
        ("first_frame;last_frame", "0;1", "counts frames"),
        ("event_frame_start;event_frame_end", "0;1", "counts frames"),
        ("start;end", "0;15", r"line 2 reaches 15 s, but a\.avi lasts 1 s.*frame numbers"),
        ("start;end", "500;1000", "line 2 reaches 1000 s.*start_ms"),
        ("start;end", "0;1,500", "line 2: the time '1,500' could be 1.5 or 1500"),
        ("start;end", "00:00:00:00;00:00:00:12", "'00:00:00:00' is not a time"),
        ("start (mm:ss);end (mm:ss)", "0;2.15", "'2.15' is not written as mm:ss"),
        ("start (mm.ss);end (mm.ss)", "0;2.75", "'2.75' is not written as mm.ss"),
        ("start (mm:ss);end (mm:ss)", "23:50;24:10:00", "line 2: '24:10:00' may be 24:10"),
        ("start;end", "0;0:75", "'0:75' is not a time"),
        ("start;end", "-1;1", "'-1' is not a time"),
        ("start;end", "0;0.1.2", "is not a time"),
        ("start;end", "1;0.5", "line 2 starts at 1 s and ends at 0.5 s"),
        ("start;end", ";0.5", "line 2 has no start time"),
        ("start;begin;end", "0;0;1", "'start' and 'begin' give the same time"),
        ("start;end", "0;1\na;sea;0.0;0:01", "lines 2 and 3 disagree about a.avi@0s-1s"),
    ],
)
def test_ambiguous_times_are_refused(root, headings, times, message):
    with pytest.raises(InputError, match=message):
        listed(root, f"file;label;{headings}\na;fire;{times}")


@pytest.mark.parametrize(
    ("headings", "values", "noted"),
    [
        ("start,end", "2024-03-01 12:00,2024-03-01 12:05", True),
        ("eventStart,eventEnd", "2024-01-02T10:00:00Z,2024-01-02T10:00:10Z", True),
        ("start,end", "2 Jan 2024 10:00,20240102T100010Z", True),
        ("von,bis", "0:12,0:18", True),
        ("timestamp,score", "12.5,3", True),
        ("start_x,end_x", "10,20", True),
        ("start_time,weather", "14:32:00,rain", True),
        ("when,who", "0:12-0:18,ann", True),
        ("from,to", "north,south", False),
        ("duration,frames", "1.0,30", False),
    ],
)
def test_columns_that_only_look_like_times_are_metadata(root, headings, values, noted):
    listing = listed(root, f"file,label,{headings}\na,fire,{values}\nb,sea,{values}")
    entry = listing.entries[0]
    assert (entry.id, entry.segment, entry.group) == ("a.avi", None, None)
    assert entry.metadata == dict(zip(headings.split(","), values.split(","), strict=True))
    assert ["no times are taken" in note for note in listing.notes] == [True] * noted


SPELLINGS = [
    lambda ms: f"{ms / 1000:.4f}",
    lambda ms: f"{ms / 1000:.4f}".replace(".", ","),
    lambda ms: f"{ms // 60_000}:{ms % 60_000 / 1000:06.3f}",
    lambda ms: f"{ms // 3_600_000:02}:{ms // 60_000 % 60:02}:{ms // 1000 % 60:02},{ms % 1000:03}",
    lambda ms: str(datetime.timedelta(milliseconds=ms)),
    lambda ms: f"{ms} ms",
]


@settings(derandomize=True, deadline=None, database=None)
@given(start=st.integers(0, 10**8), length=st.integers(1, 10**7))
def test_every_spelling_gives_one_stretch_and_one_id(tmp_path_factory, start, length):
    pairs = [f"{spell(start)};{spell(start + length)}" for spell in SPELLINGS]
    (segment,) = set(segments(tmp_path_factory.getbasetemp(), "start;end", *pairs))
    assert segment == (start / 1000, (start + length) / 1000)
    id_ = segment_id("a@b.avi", segment)
    assert lineage(f"{id_}@t1y2x3") == [f"{id_}@t1y2x3", id_, "a@b.avi"]


WHOLE = [("fire", 30, None), ("water", 30, None)]


@pytest.mark.parametrize(
    ("name", "expected"),
    {
        "start_end_times.csv": [("fire", 15, "a.mp4"), ("water", 6, "b.mp4")],
        "two_segments.csv": [("fire", 15, "a.mp4"), ("water", 15, "a.mp4"), ("water", 30, "b.mp4")],
        "kinetics_style.csv": [("fire", 30, "a.mp4"), ("water", 30, "b.mp4")],
        "video_id_header.csv": WHOLE,
        "no_header.csv": WHOLE,
        "path_label_list.txt": [("0", 30, None), ("1", 30, None)],
        "excel_windows_1252.csv": [("fumée", 30, None), ("eau", 30, None)],
        "excel_unicode_text.txt": [("fumée", 30, None), ("eau", 30, None)],
    }.items(),
)
def test_awkward_tables(data, tmp_path, name, expected):
    for copy in ("a.mp4", "b.mp4"):
        shutil.copy(data / "awkward" / "plain.mp4", tmp_path / copy)
    entries = list_source(tmp_path, labels=data / "awkward" / name).entries
    assert [(e.label, len(e.read(Preparation()).frames), e.group) for e in entries] == expected
