from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from ddlearn.cells.grid import Grid, joined, sliced
from ddlearn.detection import counting
from ddlearn.detection.alarms import GAP, Alarms, runs_above
from ddlearn.detection.examples import deal
from ddlearn.detection.scoring import LOWEST, Scores, in_context
from ddlearn.detection.templates import FEATURE_SETS, Template, cosines
from ddlearn.detection.thresholds import level_for_fewest_errors, level_for_rate
from ddlearn.recordings.marks import Mark, Marked
from tests.naive import cells as naive


@pytest.mark.parametrize("seed", range(5))
def test_alarms_equal_their_naive_twin_however_the_scores_arrive(seed):
    rng = np.random.default_rng(seed)
    scores = Scores.blank(200, 2)._replace(values=rng.normal(-1, 1, (200, 2)).round(1))
    expected = naive.runs(scores.values[:, 0], 0, GAP)
    assert np.transpose(runs_above(scores.values[:, 0], 0)).tolist() == expected

    def notices(edges):
        alarms = Alarms(SimpleNamespace(labels=["a", "b"], causes=()), Grid(64, 64))
        parts = zip([0, *edges], *(np.split(array, edges) for array in scores), strict=True)
        said = [one for first, *part in parts for one in alarms.push(first, Scores(*part), 80)]
        return [*said, *alarms.close(80)]

    whole, live = notices([]), notices(list(range(1, 200)))
    ended = sorted(event for state, event in whole if state == "ended")
    assert sorted(event for state, event in live if state == "ended") == ended
    assert [state for state, e in live if e.label == "a"] == ["began", "ended"] * len(expected)


@pytest.mark.parametrize("sizes", [[1], [2, 1], [9], [1] * 9, [4, 1, 4]])
def test_every_step_comes_once_in_its_context(sizes):
    cells, edges = {"n": np.arange(sum(sizes))}, np.cumsum([0, *sizes])
    blocks = in_context((sliced(cells, slice(*edges[at : at + 2])) for at in range(len(sizes))), 2)
    windows = joined([{"n": np.lib.stride_tricks.sliding_window_view(b["n"], 5)} for b in blocks])
    expected = np.clip(cells["n"][:, None] + np.arange(-2, 3), 0, sum(sizes) - 1)
    np.testing.assert_array_equal(windows["n"], expected)


def test_a_template_scores_each_window_as_training_does():
    rng = np.random.default_rng(0)
    features, weights = rng.random((12, 4, 6), np.float32), rng.random((3, 6), np.float32)
    expected = [
        [np.vdot(weights, cosines(5) @ features[at : at + 5, region]) - 1 for region in range(4)]
        for at in range(8)
    ]
    scores = Template("a", FEATURE_SETS[0], 5, weights, -1).respond(features)
    np.testing.assert_allclose(scores, expected, atol=1e-5)


def track(alarms, marks, *, watched=None, group=None, name="a"):
    """A recording of 100 s, with alarms of (start, end, score)."""
    values = np.full((250, 1), LOWEST)
    for start, end, score in alarms:
        values[round(start / 0.4) : round(end / 0.4)] = score - 0.01
        values[round((start + end) / 0.8)] = score
    recording = SimpleNamespace(id=name, steps=250, seconds=100.0)
    marked = Marked(recording, [Mark("x", *mark) for mark in marks], group, watched)
    return counting.tracks_of([marked], ["x"], [values])


def test_events_are_counted_as_defined():
    alarms = [(10, 14, 3), (20, 22, 2), (24, 26, 1.5), (60, 62, 1), (80, 82, -0.7)]
    tracks = track(alarms, [(12, 14), (20, 26), (40, 42), (80, 82)]) + track([], [], name="b")
    figures = counting.count_events(tracks)
    assert [figures[key] for key in ("marked", "found", "missed", "false_alarms")] == [4, 2, 2, 1]
    assert (figures["precision"], figures["recall"], figures["f1"]) == (0.75, 0.5, 0.6)
    assert figures["false_alarms_per_hour"] == pytest.approx(18)
    assert figures["time_under_alarm"] == pytest.approx(4 / 188)
    assert counting.count_events(tracks, -1)["found"] == 3
    # In order of score: right, right, a second alarm for that event, false, right.
    assert counting.average_precision(tracks) == pytest.approx((1 + 1 + 3 / 5) / 4)
    truth, values = (
        np.concatenate([getattr(t, n) for t in tracks]) for n in ("is_marked", "values")
    )
    assert counting.frame_auc(tracks) == pytest.approx(roc_auc_score(truth, values))


def test_one_endless_alarm_finds_everything_and_is_shown_up():
    tracks = track([(0, 100, 1)], [(12, 14), (40, 42)])
    figures = counting.count_events(tracks)
    assert (figures["recall"], figures["false_alarms"], figures["time_under_alarm"]) == (1, 0, 1)
    assert counting.average_precision(tracks) == 0


def test_time_that_nobody_watched_is_not_judged():
    figures = counting.count_events(track([(10, 12, 1), (60, 62, 1)], [], watched=[(0, 36)]))
    assert (figures["false_alarms"], figures["false_alarms_per_hour"]) == (1, pytest.approx(100))


def test_a_threshold_for_a_rate_gives_about_that_rate_on_new_footage():
    rng = np.random.default_rng(0)
    for allowed in (0.2, 1, 10):
        levels = [level_for_rate(rng.exponential(size=500), allowed, 0) for _ in range(400)]
        assert 500 * np.exp(-np.array(levels)).mean() == pytest.approx(allowed, rel=0.3)


def test_the_default_threshold_keeps_its_distance_and_never_gives_up():
    events, background = np.array([2.0, 2.2, 3]), np.array([-2.0, -2.2, -3])
    assert level_for_fewest_errors(events, background, 0.3) == pytest.approx(0, abs=0.1)
    assert level_for_fewest_errors(events, np.linspace(2, 4, 20), 0.3) < 2.5


def test_folds_are_blocks_that_share_the_events():
    assert deal(range(48), [(1, 30)] * 48, 4) == sorted([0, 1, 2, 3] * 12)
    assert deal("aabc", [(50, 9), (50, 9), (1, 9), (1, 9)], 3) == [0, 0, 1, 2]
    folds = deal(range(8), [(0, 9)] * 6 + [(1, 9)] * 2, 4)
    assert folds[6] != folds[7] and len(set(folds)) == 4
