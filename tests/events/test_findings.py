import csv
import json
from dataclasses import replace

import numpy as np
import pytest

from ddlearn import InputError
from ddlearn.events import Box, Event, Findings, StepScores, Zones
from ddlearn.events.excerpts import write_excerpt
from ddlearn.events.scanning import scan_for_events
from ddlearn.events.tables import event_records, events_frame, write_events
from ddlearn.sources import Preparation, open_entry
from tests.sources.files import ramp, write_video

FALL = Event(np.str_("fall"), 0.4, 1.0, np.float32(0.75), Box(1.2, 2, 30, 40))
FOUND = [Findings("a.mp4", None, 2, [FALL]), Findings("b.mp4", None, 3), Findings("c", problem="?")]


class Replay:
    def __init__(self, *findings):
        self.findings = findings

    def find(self, inputs, **options):
        return iter(self.findings)


def rows_of(path):
    return list(csv.reader(path.read_text().splitlines()))


@pytest.mark.parametrize("zone", ["10,0,20,9", (10, 0, 20, 9), [" 10, 0, 20, 9"], [[10, 0, 20, 9]]])
def test_a_zone_is_text_or_numbers_alone_or_listed(zone):
    assert Zones(zone).allows([9, 10, 30, 31], 5).tolist() == [False, True, True, False]
    assert Zones(ignore=zone).allows([9, 10, 30, 31], 5).tolist() == [True, False, False, True]


@pytest.mark.parametrize("zone", ["1,2,3", "1,2,0,4", "-1,2,3,4", "a,b,c,d", "1,2,nan,4", 7, ""])
def test_a_bad_zone_is_refused(zone):
    with pytest.raises(InputError, match="zone must be X,Y,W,H"):
        Zones(zone)


def test_a_box_must_touch_the_frame():
    Zones("60,40,100,100").check((48, 64), "a.mp4")
    with pytest.raises(InputError, match="ignored box 0,48,5,5 lies outside"):
        Zones(ignore="0,48,5,5").check((48, 64), "a.mp4")


def test_findings_become_json_a_frame_and_an_event_table(tmp_path):
    basics = {"label": "fall", "start": 0.4, "end": 1.0, "confidence": 0.75}
    assert json.loads(json.dumps(event_records(FOUND))) == [
        {"file": "a.mp4", **basics, "box": [1, 2, 30, 40]}
    ]
    frame = events_frame(FOUND)
    assert frame.values.tolist() == [[*basics.values(), "a.mp4", 1, 2, 30, 40]]
    assert frame.attrs == {"seconds": {"a.mp4": 2, "b.mp4": 3}, "skipped": {"c": "?"}}
    write_events(FOUND, tmp_path / "events.csv")
    assert rows_of(tmp_path / "events.csv") == [
        ["file", "label", "start", "end", "confidence", "x", "y", "width", "height"],
        ["a.mp4", "fall", "0.4", "1.0", "0.75", "1", "2", "30", "40"],
        ["b.mp4", *[""] * 8],
    ]


def test_scores_are_written_by_step_and_label(tmp_path):
    values = np.array([[0.25, 0.5]])
    scores = StepScores(np.array([1.5]), np.array(["a", "=b"]), values, values * 4, values * 8)
    scan_for_events(Replay(replace(FOUND[0], scores=scores)), [], scores=tmp_path / "s.csv")
    assert rows_of(tmp_path / "s.csv") == [
        ["file", "time", "label", "score", "x", "y"],
        ["a.mp4", "1.5", "a", "0.25", "1.0", "2.0"],
        ["a.mp4", "1.5", "'=b", "0.5", "2.0", "4.0"],
    ]


def test_events_are_cut_into_videos_of_safe_and_distinct_names(tmp_path, capsys):
    video = str(write_video(tmp_path / "a.avi", ramp(50)))
    found = Findings(video, video, 2, [FALL._replace(label="../up"), FALL._replace(label="UP")])
    scan_for_events(Replay(found, FOUND[0]), [], cut=tmp_path / "cuts")
    cuts = sorted((tmp_path / "cuts").iterdir())
    assert [path.name for path in cuts] == ["a_0.4-1.0_UP_2.mp4", "a_0.4-1.0_up.mp4"]
    clip = open_entry(cuts[0]).read(Preparation())
    np.testing.assert_allclose(clip.frames.mean(axis=(1, 2)), 4 * np.arange(10, 25), atol=2)
    assert clip.fps == 25
    assert "a.mp4 from 0.4 on were not cut" in capsys.readouterr().err


def test_an_excerpt_keeps_the_colours_and_pads_odd_sides(tmp_path):
    frames = np.full((6, 9, 11, 3), (200, 90, 30), np.uint8)
    np.save(tmp_path / "a.npy", frames)
    write_excerpt(str(tmp_path / "a.npy"), 2, 5, tmp_path / "cut.mp4")
    colour = open_entry(tmp_path / "cut.mp4").read(Preparation(colour=True)).colour
    assert colour.shape == (3, 10, 12, 3)
    np.testing.assert_allclose(colour.mean(axis=(0, 1, 2)), frames[0, 0, 0], atol=4)
