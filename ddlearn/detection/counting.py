"""Holding alarms against marked events: what was found, what was false, and how sure that is."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ddlearn.cells.grid import STEP_SECONDS
from ddlearn.detection.alarms import SHORTEST_ALARM, runs_above
from ddlearn.detection.examples import group_of
from ddlearn.detection.scoring import LOWEST
from ddlearn.detection.thresholds import level_for_fewest_errors, peaks_of
from ddlearn.evaluation.intervals import rate_interval, share_interval
from ddlearn.recordings.marks import Marked

OVERLAP = 0.3
"""For average precision: the least intersection over union, in time, of an alarm and its event."""

_PROPOSAL_LEVELS = (0, -0.5, -1, -2, -3, -5, -8)
_LEAST_ACTIVITY, _MOTION_SPREAD = 1e-4, 0.1


class Track(NamedTuple):
    """One label in one recording: its score at each step, and its marks (n, 2) in seconds."""

    marked: Marked
    label: str
    values: np.ndarray
    marks: np.ndarray
    is_marked: np.ndarray
    is_background: np.ndarray

    def alarms(self, level: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the times (n, 2) and scores (n,) of the alarms that can be judged."""
        runs = runs_above(self.values, level)
        times = runs.seconds(self.marked.recording.seconds)
        known = self.is_background[runs.peaks] | self.matches(times)[0]
        return times[known], self.values[runs.peaks[known]]

    def matches(self, alarms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Tell which of one level's alarms (n, 2) overlap a mark, and which marks an alarm."""
        is_true, was_found = np.zeros(len(alarms), bool), np.zeros(len(self.marks), bool)
        own, theirs = _overlapping(alarms, self.marks)
        is_true[own], was_found[theirs] = True, True
        return is_true, was_found


def tracks_of(
    marked: Sequence[Marked], labels: Sequence[str], scores: Sequence[np.ndarray]
) -> list[Track]:
    """Pair each recording's scores (steps, labels) with its marks."""
    tracks = []
    for one, values in zip(marked, scores, strict=True):
        for label, column in zip(labels, values.T, strict=True):
            marks = np.reshape([m[1:3] for m in one.marks if m.label == label], (-1, 2))
            tracks.append(
                Track(one, label, column, marks, one.is_marked(label), one.background(label))
            )
    return tracks


def count_events(
    tracks: Sequence[Track], level: float = 0.0, *, intervals: bool = True
) -> dict[str, Any]:
    """Return the figures at one threshold, with 95% intervals over recordings or their groups.

    An event is found when an alarm of its label overlaps it, and an alarm is false when it
    overlaps none.
    """
    by_group: dict[tuple[str, str], np.ndarray] = defaultdict(lambda: np.zeros(7))
    labels = len({track.label for track in tracks})
    for track in tracks:
        times, _ = track.alarms(level)
        is_true, was_found = track.matches(times)
        under = np.zeros(len(track.values), bool)
        for start, stop in np.rint(times / STEP_SECONDS).astype(int):
            under[start:stop] = True
        watched = (track.is_marked | track.is_background).sum() * STEP_SECONDS
        by_group[group_of(track.marked)] += [
            *(len(track.marks), was_found.sum(), len(times), is_true.sum()),
            *((under & track.is_background).sum(), track.is_background.sum()),
            min(watched, track.marked.recording.seconds) / 3600 / labels,
        ]
    marks, found, alarms, true, under, clear, hours = np.array(list(by_group.values())).T
    precision, recall = _share(true, alarms), _share(found, marks)
    figures: dict[str, Any] = {
        "marked": int(marks.sum()),
        "found": int(found.sum()),
        "missed": int((marks - found).sum()),
        "false_alarms": int((alarms - true).sum()),
        "false_alarms_per_hour": _share(alarms - true, hours),
        "precision": precision,
        "recall": recall,
        "f1": 2 * precision * recall / (precision + recall) if precision and recall else 0.0,
        "time_under_alarm": _share(under, clear),
    }
    if intervals:
        figures["intervals"] = {
            "recall": share_interval(found, marks),
            "precision": share_interval(true, alarms),
            "false_alarms_per_hour": rate_interval(alarms - true, hours),
            "time_under_alarm": share_interval(under, clear),
        }
    return figures


def average_precision(tracks: Sequence[Track]) -> float | None:
    """Return the mean over labels. Each event can be claimed by one alarm, the surest first."""
    precisions = []
    for own in _by_label(tracks):
        if total := sum(len(track.marks) for track in own):
            scores, is_true = map(np.concatenate, zip(*map(_claims, own), strict=True))
            is_true = is_true[np.lexsort((is_true, -scores))]  # ties count against the model
            ranks = np.flatnonzero(is_true) + 1
            precisions.append(np.sum(np.arange(1, len(ranks) + 1) / ranks) / total)
    return float(np.mean(precisions)) if precisions else None


def too_brief(track: Track) -> int:
    """Count the marks that not even the shortest alarm can claim."""
    return int((np.diff(track.marks) < OVERLAP * SHORTEST_ALARM - 1e-6).sum())


def frame_auc(tracks: Sequence[Track]) -> float | None:
    """Return the chance that a marked step outscores an unmarked one, as the mean over labels."""
    areas = []
    for own in _by_label(tracks):
        inside = np.concatenate([track.values[track.is_marked] for track in own])
        outside = np.sort(np.concatenate([track.values[track.is_background] for track in own]))
        if len(inside) and len(outside):
            ranks = [np.searchsorted(outside, inside, side) for side in ("left", "right")]
            areas.append(np.mean(ranks) / len(outside))
    return float(np.mean(areas)) if areas else None


def motion_baseline(tracks: Sequence[Track]) -> list[Track]:
    """Score by how much of the frame changes, with each label's best threshold in hindsight."""
    baseline = []
    for own in _by_label(tracks):
        own = [track._replace(values=_motion(track.marked)) for track in own]
        events = [highest(track.values, *mark) for track in own for mark in track.marks]
        rivals = np.concatenate([peaks_of(track.values, track.is_background) for track in own])
        level = level_for_fewest_errors(np.array(events), rivals, _MOTION_SPREAD) if events else 0
        baseline += [
            track._replace(values=np.maximum((track.values - level) / _MOTION_SPREAD / 2, LOWEST))
            for track in own
        ]
    return baseline


def highest(values: np.ndarray, start: float, end: float) -> float:
    """Return the highest score (steps,) between two times."""
    first, last = int(start / STEP_SECONDS), int(end / STEP_SECONDS)
    return float(values[min(first, len(values) - 1) : last + 1].max())


def _overlapping(alarms: np.ndarray, marks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions of each alarm and mark that overlap. The alarms are in order, apart.

    A table of all pairs would take gigabytes for days of footage.
    """
    firsts = np.searchsorted(alarms[:, 1], marks[:, 0], "right")
    counts = np.maximum(np.searchsorted(alarms[:, 0], marks[:, 1]) - firsts, 0)
    offsets = np.repeat(firsts + counts - np.cumsum(counts), counts)
    return offsets + np.arange(counts.sum()), np.repeat(np.arange(len(marks)), counts)


def _claims(track: Track) -> tuple[np.ndarray, np.ndarray]:
    """Rank the alarms, and below them those that only lower thresholds would raise."""
    scores = np.zeros(0)
    pairs: list[tuple[float, int, float, int]] = []
    for above, level in itertools.pairwise((np.inf, *_PROPOSAL_LEVELS)):
        times, own = track.alarms(level)
        times, own = times[own < above], own[own < above]
        alarms, marks = _overlapping(times, track.marks)
        edges = np.sort(np.hstack([times[alarms], track.marks[marks]]))
        overlaps = (edges[:, 2] - edges[:, 1]) / (edges[:, 3] - edges[:, 0])
        pairs += zip(-own[alarms], len(scores) + alarms, -overlaps, marks, strict=True)
        scores = np.append(scores, own)
    is_true, is_claimed = np.zeros(len(scores), bool), np.zeros(len(track.marks), bool)
    for _, alarm, less_overlap, mark in sorted(pairs):
        if -less_overlap >= OVERLAP and not (is_true[alarm] or is_claimed[mark]):
            is_true[alarm] = is_claimed[mark] = True
    return scores, is_true


def _motion(marked: Marked) -> np.ndarray:
    activity = np.pad(marked.recording.series("activity"), 1, "edge")
    return np.log(np.convolve(activity, np.ones(3) / 3, "valid") + _LEAST_ACTIVITY)


def _by_label(tracks: Sequence[Track]) -> list[list[Track]]:
    labels = dict.fromkeys(track.label for track in tracks)
    return [[track for track in tracks if track.label == label] for label in labels]


def _share(parts: np.ndarray, wholes: np.ndarray) -> float | None:
    return float(parts.sum() / wholes.sum()) if wholes.sum() else None
