"""What BORIS, ELAN, Label Studio and VIA export, as labels and as events."""

import csv
import json

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ddlearn.errors import InputError
from ddlearn.sources import Preparation, list_source
from ddlearn.sources.discover import open_entry
from ddlearn.sources.labels.events import read_events
from ddlearn.sources.labels.matching import labels_for
from ddlearn.sources.labels.options import Columns
from tests.sources.files import ramp, write_video

EXPECTED = [("a.avi", "walk", 1, 3), ("b é.avi", "rest", 2, 4)]
A, B = "D:/pen/a.avi", "D:/pen/b é.avi"


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """Videos of 3 and 6 seconds, at 10 frames a second."""
    root = tmp_path_factory.mktemp("pen")
    write_video(root / "a.avi", ramp(30), fps=10)
    write_video(root / "b é.avi", ramp(60), fps=10)
    return root


@pytest.fixture
def read(root, tmp_path):
    """Save rows, check that labels and events agree, and return the stretches and the notes."""

    def read(rows, name="export.csv", **options):
        path = save(tmp_path / name, rows)
        listing = list_source(root, labels=path, **options)
        found = [(e.id.partition("@")[0], e.label, *(e.segment or ())) for e in listing.entries]
        events, _ = read_events(path, recordings(root), Columns(**options))
        marked = [row[: 2 if row.end is None else 4] for row in events if row.label]
        assert sorted(set(marked)) == sorted(found)
        return found, "\n".join(listing.notes)

    return read


def recordings(root):
    return [open_entry(path, name=path.name) for path in sorted(root.iterdir())]


def save(path, *sheets):
    if path.suffix == ".json":
        path.write_text(json.dumps(sheets[0]))
    elif path.suffix == ".xlsx":
        workbook = openpyxl.Workbook(write_only=True)
        for rows in sheets:
            sheet = workbook.create_sheet()
            for row in rows:
                sheet.append(row)
        workbook.save(path)
    else:
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter="," if path.suffix == ".csv" else "\t").writerows(sheets[0])
    return path


def aggregated(*events, source=None, lengths="10.000", offset=0):
    header = ["Observation id", "Source", "Time offset (s)", "Media duration (s)", "Subject"]
    header += ["Behavior", "Behavioral category", "Behavior type", "Start (s)", "Stop (s)"]
    rows = [[*header, "Duration (s)", "Media file name", "Image index start", "Comment start"]]
    for file, label, start, end in events:
        observation = [source or file, f"player #1:{source or file}", offset, lengths, "hen"]
        kind, times = "POINT" if start == end else "STATE", [f"{start:.3f}", f"{end:.3f}"]
        rows.append([*observation, label, "calm", kind, *times, "NA", file, "NA", ""])
    return rows


def old_aggregated(*events, total):
    header = ["Observation id", "Media file", "Total length", "FPS", "Subject", "Behavior"]
    rows = [["o1", file, total, 10, "", label, "STATE", *times] for file, label, *times in events]
    return [[*header, "Behavior type", "Start (s)", "Stop (s)"], *rows]


def tabular(*events):
    header = ["Observation id", "Source", "Media duration (s)", "Subject", "Behavior"]
    rows = [[file, f"player #1:{file}", 10, *rest, file] for file, *rest in events]
    return [[*header, "Behavior type", "Time", "Media file name"], *rows]


def old_tabular(*events, files, offset=0):
    keys = [["Observation id", "o1"], [], ["Media file(s)"], *(["Player #1", f] for f in files)]
    keys += [["Time offset (s)", offset], [], ["independent variables"], ["variable", "value"]]
    header = ["Time", "Media file path", "Total length", "FPS", "Subject", "Behavior", "Status"]
    rows = [[time, file, 9, 10, "", label, kind] for file, label, kind, time in events]
    return [*keys, header, *rows]


BORIS = {
    "aggregated": aggregated((A, "walk", 1, 3), (B, "rest", 2, 4)),
    "one clock": aggregated((A, "walk", 1, 3), (B, "rest", 5, 7), source=f"{A};{B}", lengths="3;6"),
    "two players": aggregated(
        (A, "walk", 1, 3), (B, "rest", 5, 7), source=f"{A};{B}|player #2:c.avi", lengths="3;6|9"
    ),
    "offset": aggregated((A, "walk", 101, 103), (B, "rest", 102, 104), offset=100),
    "old aggregated": old_aggregated((B, "rest", 5, 7), (A, "walk", 1, 3), total=9),
    "tabular": tabular(
        (A, "hen", "walk", "START", 1),
        (A, "hen", "walk", "STOP", 3),
        (B, "hen", "rest", "START", 2),
        (B, "hen", "rest", "STOP", 4),
    ),
    "old tabular": old_tabular(
        (A, "walk", "START", 1.25),
        (A, "walk", "STOP", 3.25),
        (B, "rest", "START", 5.25),
        (B, "rest", "STOP", 7.25),
        files=[A, B],
        offset=0.25,
    ),
}


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx"])
@pytest.mark.parametrize("layout", BORIS)
def test_boris(read, layout, suffix):
    assert read(BORIS[layout], f"export{suffix}")[0] == EXPECTED


def test_boris_takes_other_columns_for_labels_and_groups(root, tmp_path):
    path = save(tmp_path / "export.csv", BORIS["aggregated"])
    listing = list_source(
        root, labels=path, label_column="Behavioral category", group_column="Subject"
    )
    assert {(entry.label, entry.group) for entry in listing.entries} == {("calm", "hen")}
    assert listing.notes == []


def test_boris_points_are_left_out_but_their_file_was_watched(read, root, tmp_path):
    found, notes = read(aggregated((A, "walk", 1, 3), (A, "peck", 2, 2), (B, "peck", 1, 1)))
    assert found == EXPECTED[:1]
    assert "point events have no length, so they are left out: peck (line 3), peck" in notes
    events, _ = read_events(tmp_path / "export.csv", recordings(root), Columns())
    assert [row[:2] for row in events] == [("a.avi", "walk"), ("b é.avi", None)]


def test_boris_states_of_two_subjects_pair_apart(read):
    rows = [("hen", "START", 1), ("cock", "START", 2), ("cock", "STOP", 3), ("hen", "STOP", 5)]
    found, _ = read(tabular(*((B, who, "walk", kind, time) for who, kind, time in rows)))
    assert [times for _, _, *times in found] == [[1, 5], [2, 3]]


def test_a_state_that_runs_into_the_next_file_is_cut_there(read):
    found, notes = read(aggregated((A, "walk", 2, 4.5), source=f"{A}|{B}", lengths="3.000;6.000"))
    assert found == [("a.avi", "walk", 2, 3), ("b é.avi", "walk", 0, 1.5)]
    assert "run on into the next file" in notes


def test_a_boris_workbook_has_a_sheet_for_each_observation(root, tmp_path):
    sheets = aggregated((A, "walk", 1, 3)), aggregated((B, "rest", 2, 4))
    events, _ = read_events(save(tmp_path / "all.xlsx", *sheets), recordings(root), Columns())
    assert [row[:4] for row in events] == EXPECTED


def test_naming_the_times_reads_an_export_as_a_plain_table(read):
    columns = {"start_column": "Start (s)", "end_column": "Stop (s)", "label_column": "Behavior"}
    found, notes = read(old_aggregated((B, "rest", 2, 4), total=99), **columns)
    assert found == EXPECTED[1:] and "looks like an export of BORIS" in notes


def elan(*headings, tiers=("gesture",), file="File"):
    times = {
        "hh:mm:ss.ms": "00:00:0{}.000",
        "ss.msec": "{}.0",
        "msec": "{}000",
        "PAL": "00:00:0{}:00",
    }
    names, units = headings[0].split(","), headings[1:]
    rows = [[*(f"{name} - {unit}" for name in names for unit in units), *tiers, file]]
    for video, label, start, end in EXPECTED:
        values = [
            end - start if "Dura" in n else t for n, t in zip(names, (start, end, 2), strict=False)
        ]
        cells = [times[unit].format(value) for value in values for unit in units]
        rows.append([*cells, label, *["hello"] * (len(tiers) - 1), video.replace("avi", "eaf")])
    return rows


def media(url, offset=0):
    return [f"#file:///D:/pen/{url} -- offset: {offset}, duration: 00:00:06.000 / 6.000 / 6000"]


ELAN = {
    "seconds": elan("Begin Time,End Time,Duration", "ss.msec"),
    "every unit": elan("Begin Time,End Time,Duration", "hh:mm:ss.ms", "ss.msec", "msec", "PAL"),
    "duration": elan("Begin Time,Duration", "msec"),
    "German": elan("Anfangszeit,Endzeit", "msec", file="Datei"),
    "Japanese": elan("開始時間,終了時間,時間長", "hh:mm:ss.ms", file="ファイル"),
    "no header": [
        ["gait", "", "00:00:01.000", "1.0", "00:00:03.000", "3.0", "walk", "a.eaf", "D:/a.eaf"],
        ["rest", "", "00:00:02.000", "2.0", "00:00:04.000", "4.0", "", "b é.eaf", "D:/b é.eaf"],
    ],
    "lines of media": [
        *(media("a.avi"), media("a.wav"), ["gait", "Ann", "1000", "3000", "2000", "walk [a1]"], []),
        *(media("b%20%C3%A9.avi"), ["gait", "Ann", "2000", "4000", "2000", "rest [a1]"]),
    ],
}


@pytest.mark.parametrize("suffix", [".txt", ".csv"])
@pytest.mark.parametrize("layout", ELAN)
def test_elan(read, layout, suffix):
    assert read(ELAN[layout], f"export{suffix}")[0] == EXPECTED


def test_elans_default_export_marks_the_video_of_its_own_name(read):
    rows = [
        ["default", "", "00:00:01.000", "1.0", "00:00:03.000", "3.0", "00:00:02.000", "2.0", "7"]
    ]
    assert read(rows, "a.txt")[0] == [("a.avi", "7", 1, 3)]
    with pytest.raises(InputError, match="comes from ELAN and names no video"):
        read(rows, "session.txt")


def test_elans_rows_of_one_tier_are_chosen_and_an_empty_one_is_no_class(read):
    def row(tier, start, value):
        return [tier, "", f"00:00:0{start}.000", f"00:00:0{start + 1}.000", value]

    rows = [row("gait", 0, "walk"), row("gait", 1, ""), row("remark", 2, "check this")]
    found, notes = read(rows, "a.txt", label_column="gait")
    assert found == [("a.avi", "walk", 0, 1)] and "left out, on the lines 2" in notes
    assert "choose one with --label-column" in read(rows, "a.txt")[1]


def test_one_of_elans_tiers_is_named(read):
    rows = elan("Begin Time,End Time", "ss.msec", tiers=("gesture", "speech"))
    with pytest.raises(InputError, match=r"tiers 'gesture', 'speech'; name .* --label-column"):
        read(rows)
    assert read(rows, label_column="gesture")[0] == EXPECTED


UPLOADS = "/data/upload/3/5f3a9c1e-a.avi", "/data/upload/3/07be44d2-b_%C3%A9.avi"
SECONDS = [[{"start": a, "end": b, "channel": 0, "labels": [c]}] for _, c, a, b in EXPECTED]
FRAMES = [
    [{"ranges": [{"start": 10 * a + 1, "end": 10 * b}], "timelinelabels": [c]}]
    for _, c, a, b in EXPECTED
]


def label_studio(files=UPLOADS, **controls):
    rows = [["annotation_id", "annotator", "created_at", "id", "lead_time", *controls, "video"]]
    for number, (file, *values) in enumerate(zip(files, *controls.values(), strict=True), start=1):
        cells = [value if isinstance(value, str) else json.dumps(value) for value in values]
        rows.append([number, 1, "2024-01-02T10:00:00Z", number, 4.5, *cells, file])
    return rows


@pytest.mark.parametrize(
    "files",
    [
        UPLOADS,
        ("/data/local-files/?d=a.avi", "/data/local-files/?d=pen%5Cb%20%C3%A9.avi"),
        ("s3://farm/pen/a.avi", "https://example.org/pen/b%20%C3%A9.avi?expires=1&key=a/b"),
    ],
)
@pytest.mark.parametrize("regions", [SECONDS, FRAMES])
def test_label_studio_regions(read, files, regions):
    found, notes = read(label_studio(files, tricks=regions, choice=["day", "night"]))
    assert found == EXPECTED
    assert ("frameRate" in notes) == (regions is FRAMES)


def test_label_studio_choices(read):
    assert read(label_studio(gait=["walk", "rest"])) == ([row[:2] for row in EXPECTED], "")


def test_label_studios_answers_win_over_a_tasks_data(read):
    expected = [row[:2] for row in EXPECTED]
    found, notes = read(label_studio(category=["in", "out"], choice=["walk", "rest"]))
    assert found == expected and "if the answers are in 'category'" in notes
    assert "are in 'gait'" in read(label_studio(label=["x", "y"], gait=["walk", "rest"]))[1]
    tasks = [
        {"data": {"video": file, "label": "old"}, "annotations": [{"id": 1, "result": [result]}]}
        for file, (_, label) in zip(UPLOADS, expected, strict=True)
        for result in [{"from_name": "gait", "value": {"choices": [label]}}]
    ]
    assert read(tasks, "full.json") == (expected, "")


def test_boris_points_are_events_once_their_columns_are_named(root, tmp_path):
    path = save(tmp_path / "export.csv", aggregated((A, "peck", 2, 2)))
    times = {"start_column": "Start (s)", "end_column": "Stop (s)"}
    columns = Columns(file_column="Media file name", label_column="Behavior", **times)
    events, _ = read_events(path, recordings(root), columns)
    assert [row[:4] for row in events] == [("a.avi", "peck", 1.5, 2.5)]


def test_label_studio_json(read):
    tasks = [
        {"data": {"video": file}, "annotations": [{"id": 1, "result": [result]}]}
        for file, (region,) in zip(UPLOADS, FRAMES, strict=True)
        for result in [{"from_name": "videoLabels", "type": "timelinelabels", "value": region}]
    ]
    assert read(tasks, "full.json")[0] == EXPECTED
    flat = [{"video": f, "annotation_id": 1, "x": r} for f, r in zip(UPLOADS, SECONDS, strict=True)]
    assert read(flat, "min.json")[0] == EXPECTED


def test_an_empty_annotation_says_that_nothing_happens_and_an_open_task_nothing(root, tmp_path):
    rows = [*label_studio(label=[SECONDS[0], ""]), ["", "", "", 3, "", "", "/data/c.avi"]]
    events, _ = read_events(save(tmp_path / "export.csv", rows), recordings(root), Columns())
    assert [row[:4] for row in events] == [EXPECTED[0], ("b é.avi", None, None, None)]


def test_a_store_is_labelled_in_frames_through_its_files(root, tmp_path):
    path, ids = save(tmp_path / "export.csv", label_studio(label=FRAMES)), ["a.avi@1s-3s"]
    assert labels_for(ids, path, paths=[root / "a.avi"])[0][ids[0]].label == "walk"
    with pytest.raises(InputError, match=r"frames of a\.avi: its file is not at hand"):
        labels_for(ids, path)


def via(*attributes):
    header = ["# CSV_HEADER = metadata_id", "file_list", "temporal_segment_start"]
    rows = [["# Exported using VGG Image Annotator"], [*header, "temporal_segment_end", "metadata"]]
    for file, label, start, end in EXPECTED:
        values = dict(zip(attributes, [label, "day"], strict=False))
        rows.append(["1_k3", json.dumps([file]), start, end, json.dumps(values)])
    return rows


def test_via(read):
    assert read(via("Activity")) == (EXPECTED, "")
    assert read(via("Activity", "Light"), label_column="Activity")[0] == EXPECTED


TRACK = [{"sequence": [{"frame": 1, "x": 5}], "labels": ["hen"]}]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (tabular((A, "hen", "walk", "START", 1)), "line 2 is not one of a pair of START and STOP"),
        (tabular((A, "hen", "walk", "STOP", 1)), "line 2 is not one of a pair"),
        (aggregated(("NA", "walk", 1, 3)), "line 2 has no media file"),
        (aggregated((A, "peck", 1, 1)), "holds no labelled stretch.*point events"),
        (old_aggregated((B, "rest", 5, 6), total=9), "observation lasts 9 s, but .* last 6 s"),
        (old_aggregated((A, "walk", 1, 3), (B, "rest", 2, 4), total=9), "2 s does not fall in"),
        (elan("Begin Time,End Time", "PAL"), "lacks begin and end times in hh:mm:ss.ms"),
        ([media("a.avi", 500), ["t", "", "1.0", "2.0", "x"]], "line 1 gives the video an offset"),
        (label_studio(box=[TRACK, TRACK]), "line 2: of Label Studio's controls, only"),
        (label_studio(a=["x", "y"], b=["x", "y"]), "any of 'a', 'b'; name it with --label-column"),
        (label_studio(choice=[{"choices": ["x", "y"]}, "z"]), "line 2 gives two labels to a.avi"),
        (label_studio(label=['[{"start": 1', ""]), "line 2 holds damaged JSON"),
        (via("Activity", "Light"), "attributes 'Activity', 'Light'; name the one"),
        ([["file_list", "temporal_coordinates", "metadata"], [1, 2, 3]], "VGG Image Annotator"),
    ],
)
def test_exports_that_cannot_be_read_name_the_cause(read, rows, message):
    with pytest.raises(InputError, match=message):
        read(rows)


LAYOUTS = [*BORIS.values(), *ELAN.values(), label_studio(label=FRAMES), via("Activity")]
DAMAGE = ["", "NA", "-1", "inf", "1e999", "x", "a.eaf", "player #1:", "[{}]", "[[]]", "{}", "STOP"]


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(rows=st.sampled_from(LAYOUTS), random=st.randoms(use_true_random=False))
def test_a_damaged_export_gives_rows_or_a_message(root, tmp_path_factory, rows, random):
    rows = [list(row) for row in rows if row and random.random() < 0.95]
    for row in random.choices(rows, k=2) if rows else ():
        at = random.randrange(len(row) or 1)
        row[at : at + random.choice([1, 1, 1, 20])] = random.choices(DAMAGE, k=random.randrange(3))
    path = save(tmp_path_factory.getbasetemp() / "damaged.csv", rows)
    try:
        events, _ = read_events(path, recordings(root), Columns())
    except InputError as error:
        assert str(error).startswith(f"{path}: ")
    else:
        assert all(0 <= (row.start or 0) < (row.end or 1e9) for row in events)


def frame_numbers(entry):
    """Read the number that ten bars spell in the top half of the first and the last frame."""
    frames = entry.read(Preparation()).frames[[0, -1]]
    bars = frames[:, frames.shape[1] // 4, [(2 * n + 1) * frames.shape[2] // 20 for n in range(10)]]
    return tuple((bars > 127) @ [2**n for n in range(10)])


STRETCHES, WHOLE = [(10, 29), (520, 539)], [(0, 99), (500, 599)]
NUMBERED = {"file_column": 1, "label_column": 2}


@pytest.mark.parametrize(
    ("name", "folder", "options", "expected", "note"),
    [
        ("boris_aggregated.csv", "footage", {}, STRETCHES, ""),
        ("boris_start_stop_rows.csv", "footage", {"label_column": "Behavior"}, STRETCHES, ""),
        ("boris_point_event.csv", "footage", {}, STRETCHES, "peck (line 3)"),
        ("boris_running_clock.csv", "two_parts", {}, [(10, 19), (520, 539)], ""),
        ("elan_seconds.txt", "footage", {}, STRETCHES, ""),
        ("label_studio_ranges.csv", "footage", {}, STRETCHES, ""),
        ("label_studio_upload_prefix.csv", "footage", {"label_column": "choice"}, WHOLE, ""),
        ("via_segments.csv", "footage", {}, STRETCHES, ""),
        ("headerless_frame_ranges.txt", "footage", NUMBERED, WHOLE, "from column 3, column 4"),
        (
            "headerless_frame_ranges.txt",
            "footage",
            NUMBERED | {"start_column": 3, "end_column": 4, "time_unit": "frames"},
            [(10, 29), (500, 599)],
            "",
        ),
        ("upper_case_time_format.xlsx", "long", {}, [(60, 89)], ""),
        ("minutes_dot_seconds.csv", "long", {}, [(30, 134)], ""),
        ("iso_dates.csv", "footage", {}, WHOLE, "no times are taken from 'eventStart'"),
        ("no_times_as_NA.csv", "footage", {}, [(10, 29), (500, 599)], ""),
    ],
)
def test_awkward_exports_pick_the_right_frames(data, name, folder, options, expected, note):
    events = data / "awkward" / "events"
    listing = list_source(events / folder, labels=events / name, **options)
    assert [frame_numbers(entry) for entry in listing.entries] == expected
    assert note in "".join(listing.notes)
