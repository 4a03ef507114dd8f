import io
import tracemalloc
from itertools import count, islice, pairwise

import numpy as np
import pandas as pd
import pytest

from ddlearn.errors import InputError
from ddlearn.events import Box, Event
from ddlearn.events.merging import EventMerger, ScoredWindows
from ddlearn.tables import write_table
from ddlearn.viz.timeline import plot_timeline
from tests.toys import ROOT

CHANCE_OF_B = {"a": 0.1, "b": 0.9, "B": 0.999, "c": 0.4, "d": 0.6, "?": 0.99}


FRAME, LEFT, RIGHT = Box(0, 0, 20, 10), Box(0, 0, 10, 10), Box(10, 0, 10, 10)


def window(start, end, probabilities, unknown=False):
    return ScoredWindows(0, start, end, np.atleast_2d(probabilities), np.atleast_1d(unknown))


def find_events(windows, classes, boxes=(FRAME,), *, sure=1, **settings):
    merger = EventMerger(classes, boxes, sure=sure, **settings)
    for one in windows:
        yield from merger.add(one)
    yield from merger.finish()


def windows(story, *, length=2.0, step=2.0):
    """A window for each letter: c is a weak a, d a weak b, and ? is flagged."""
    for n, letter in enumerate(story):
        chance = CHANCE_OF_B[letter]
        yield window(n * step, n * step + length, np.array([1 - chance, chance]), letter == "?")


def told(found):
    return " ".join(f"{event.label}{event.start:g}-{event.end:g}" for event in found)


@pytest.mark.parametrize(
    ("story", "options", "expected"),
    [
        ("", {}, ""),
        ("b", {}, "b0-2"),
        ("aaabbaa", {}, "a0-6 b6-10 a10-14"),
        ("aaBaa?aa", {}, "a0-16"),
        ("acBca", {}, "a0-4 b4-6 a6-10"),
        ("bb??b??bb", {}, "b0-4 unknown4-14 b14-18"),
        ("bbdbbddbb", {"threshold": 0.8}, "b0-10 b14-18"),
        ("ddd??", {"threshold": 1}, "unknown6-10"),
        ("aaabb??aaa", {"shortest": 6}, "a0-6 a14-20"),
    ],
)
def test_windows_merge_into_events(story, options, expected):
    assert told(find_events(windows(story), ["a", "b"], **options)) == expected


@pytest.mark.parametrize("threshold", [0.5, 0.8])
@pytest.mark.parametrize("step", [0.1, 0.5, 1, 1.99, 2.01, 5])
@pytest.mark.parametrize("stray", "B?")
def test_one_stray_window_splits_nothing_at_any_stride(step, stray, threshold):
    story = windows("a" * 30 + stray + "a" * 30, step=step)
    (event,) = find_events(story, ["a", "b"], threshold=threshold)
    assert (event.label, event.start, event.end) == ("a", 0, pytest.approx(60 * step + 2))


@pytest.mark.parametrize("step", [0.5, 1, 2])
def test_edges_fall_within_a_window_of_the_truth(step):
    rng = np.random.default_rng(0)
    edges = np.cumsum([0, *rng.uniform(5, 20, 30)])

    def scored(start):
        codes = (np.searchsorted(edges, np.linspace(start, start + 2, 20), "right") - 1) % 3
        return window(start, start + 2, 0.9 * np.eye(3)[codes].mean(axis=0) + 0.1 / 3)

    found = list(find_events(map(scored, np.arange(0, edges[-1] - 2, step)), [7, 8, 9]))
    assert [event.label for event in found] == [7, 8, 9] * 10
    np.testing.assert_allclose([event[1:3] for event in found], list(pairwise(edges)), atol=2)
    assert all(one.end <= other.start for one, other in pairwise(found))


def test_tiles_of_one_moment_are_averaged():
    (event,) = find_events(windows("abb?", step=0), ["a", "b"])
    assert event == ("b", 0, 2, pytest.approx(1.9 / 3), FRAME, False, None)


def test_events_stream_in_constant_memory():
    # Only our own memory counts: a cluster's threads may be allocating meanwhile.
    ours, held = tracemalloc.Filter(True, f"{ROOT}/*"), []

    def letters():
        for n in count():
            if n % 3000 == 2999:
                traces = tracemalloc.take_snapshot().filter_traces([ours]).traces
                held.append(sum(trace.size for trace in traces))
                del traces
            yield "ab"[n // 3000 % 2]

    tracemalloc.start()
    try:
        found = list(islice(find_events(windows(letters(), step=1), ["a", "b"]), 2))
    finally:
        tracemalloc.stop()
    assert told(found) == "a0-3001 b3001-6000"
    assert 0 < max(held) < 100_000


@pytest.mark.parametrize(
    "wrong", [{"threshold": 80}, {"shortest": -1}, {"threshold": "high"}, {"sure": 2}]
)
def test_bad_settings_are_refused_before_any_window_is_read(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        EventMerger(["a", "b"], [FRAME], **wrong)


def test_numbered_classes_and_unknown_stretches_share_a_table(tmp_path):
    found = find_events(windows("aa??"), [3, 4])
    write_table(map(Event._asdict, found), tmp_path / "events.parquet")
    assert pd.read_parquet(tmp_path / "events.parquet")["label"].tolist() == ["3", "unknown"]


@pytest.mark.filterwarnings("error")
def test_the_timeline_keeps_unknown_footage_apart_from_a_class_of_that_name():
    classes = [r"$\bad{$", "unknown"]
    axes = plot_timeline(
        map(Event._asdict, find_events(windows("aabb??aa"), classes)), classes
    ).axes[0]
    assert [label.get_text() for label in axes.get_yticklabels()] == [*classes, "(unknown)"]
    bars = [[tuple(p.get_extents().intervalx) for p in row.get_paths()] for row in axes.collections]
    assert bars == [[(0, 4), (12, 16)], [(4, 8)], [(8, 12)]]
    for figure in (axes.figure, plot_timeline([], classes)):
        figure.savefig(io.BytesIO())


def test_a_timeline_for_each_file_ends_with_its_video():
    event = {"file": "a.mp4", "label": "b", "start": 1, "end": 2, "confidence": 0.9}
    one, other, _ = plot_timeline([event], ["a", "b"], {"a.mp4": 30, "$b^$.mp4": 50}).axes
    assert (one.get_xlim(), other.get_xlim()) == ((0, 30), (0, 50))
    assert other.get_title("left") == "$b^$.mp4  No events"
    one.figure.savefig(io.BytesIO())


@pytest.mark.parametrize("step", [0.1, 1, 2, 3])
def test_every_sure_window_is_in_an_event_and_no_other_event_changes(step):
    rng = np.random.default_rng(0)
    for _ in range(20):
        story = list(windows(rng.choice([*"aaaaabBcd?"], 40), step=step))
        smoothed, found = (list(find_events(story, [0, 1], sure=sure)) for sure in (1, 0.95))
        assert set(smoothed) <= set(found)
        assert all(event.confidence == 0.999 for event in set(found) - set(smoothed))
        for one in story:
            if one.probabilities[0, 1] == 0.999:
                assert any(e.label == 1 and e.start < one.end and one.start < e.end for e in found)


def test_each_class_follows_its_own_best_place():
    calm, fire, flagged = [0.9, 0.1], [0.2, 0.8], [False, True]
    story = [([calm, fire], False), *[([calm, calm], False)] * 2, ([fire, calm], False)]
    story += [([calm, fire], flagged)] * 2 + [([fire, fire], True)]
    steps = (window(n, n + 1, p, np.broadcast_to(flag, 2)) for n, (p, flag) in enumerate(story))
    found = sorted(find_events(steps, ["calm", "fire"], [LEFT, RIGHT]))
    assert told(found) == "calm0-6 fire0-1 fire3-4 unknown6-7"
    assert [event.box for event in found[1:]] == [RIGHT, LEFT, FRAME]


def test_an_event_is_ongoing_once_it_is_long_enough():
    merger, ongoing = EventMerger(["a", "b"], [FRAME], shortest=3), []
    for one in windows("bbbaaaa"):
        merger.add(one)
        ongoing.append(told(merger.ongoing))
    assert ongoing == ["", "", "b0-4", "b0-6", "b0-6", "a6-10", "a6-12"]
