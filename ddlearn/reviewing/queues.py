"""What to look at next."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from ddlearn.cells.grid import STEP_SECONDS
from ddlearn.detection.alarms import GAP, Runs, confidence_of, runs_above
from ddlearn.detection.scoring import LOWEST
from ddlearn.recordings.marks import Marked
from ddlearn.recordings.stored import IndexedRecording
from ddlearn.reviewing.scanning import Scan

LENGTH = 30
CONTEXT = 2.0
"""The seconds that the page plays on each side of a candidate."""

_REACH = 40  # steps on each side of a peak that its candidate can span
_DROP = 1.0  # below the threshold, a candidate lasts while its score is this near to its peak
_BUSY_STEPS = 5
_MOST_TRIED = 50 * LENGTH


class QueueEntry(NamedTuple):
    """A stretch that is worth a look, with the `reason` why and the class that it may be of."""

    recording: str
    start: float
    end: float
    reason: str
    label: str | None = None
    confidence: float | None = None
    box: list[int] | None = None


def alarms_in(scan: Scan, recording: IndexedRecording, level: float) -> list[QueueEntry]:
    """Return what `scan` would report of one recording, as far as it has been scored."""
    found = []
    for column, values in enumerate(scan.scores[recording.key].values.T):
        runs = runs_above(values, level)
        for times, peak in zip(runs.seconds(recording.seconds).tolist(), runs.peaks, strict=True):
            found.append(_candidate(scan, recording, times, peak, column, "found"))
    return found


def most_doubtful(scan: Scan, marked: Sequence[Marked], level: float) -> list[QueueEntry]:
    """Return the unwatched peaks that lie nearest to the threshold, on either side."""
    return _ranked(scan, marked, level, "doubtful", lambda values: abs(values - level))


def highest(
    scan: Scan, marked: Sequence[Marked], level: float, *, only_alarms: bool
) -> list[QueueEntry]:
    """Return the highest unwatched peaks."""
    reason, least = ("found", level) if only_alarms else ("unusual", LOWEST)
    return _ranked(scan, marked, level, reason, lambda x: np.where(x >= least, -x, np.inf))


def busiest(marked: Sequence[Marked], activity: Mapping[str, np.ndarray]) -> list[QueueEntry]:
    """Return the unwatched moments in which most of the frame changes. This needs no model."""
    peaks = []
    for one in marked:
        if (key := one.recording.key) in activity:
            change = uniform_filter1d(activity[key], _BUSY_STEPS)
            steps = np.flatnonzero(_is_peak(change) & (change > 1e-6) & ~one.is_watched())
            for step in steps[np.argsort(-change[steps])[:LENGTH]]:
                times = (step + 0.5 + np.array([-0.5, 0.5]) * _BUSY_STEPS) * STEP_SECONDS
                start, end = np.clip(times, 0, one.recording.seconds).round(3).tolist()
                peaks.append((-change[step], QueueEntry(key, start, end, "busy")))
    return apart(candidate for _, candidate in sorted(peaks, key=lambda peak: peak[0]))


def is_open(candidate: QueueEntry, marked: Marked) -> bool:
    """Tell whether a candidate awaits a decision: it touches no mark, and is not all watched."""
    start, end = candidate.start, candidate.end
    is_seen = any(a <= start + 0.01 and end - 0.01 <= b for a, b in marked.watched or ())
    touched = (mark for mark in marked.marks if mark.start < end and start < mark.end)
    return not is_seen and not any(touched)


def apart(candidates: Iterable[QueueEntry]) -> list[QueueEntry]:
    """Take the first candidates, less those that would be seen along with an earlier one."""
    kept: list[QueueEntry] = []
    for one in candidates:
        rivals = (other for other in kept if other.recording == one.recording)
        if not any(one.start < r.end + CONTEXT and r.start - CONTEXT < one.end for r in rivals):
            kept.append(one)
        if len(kept) == LENGTH:
            break
    return kept


def _ranked(
    scan: Scan,
    marked: Sequence[Marked],
    level: float,
    reason: str,
    cost: Callable[[np.ndarray], np.ndarray],
) -> list[QueueEntry]:
    costs, places = [np.zeros(0)], [np.zeros((0, 3), int)]
    for position, one in enumerate(marked):
        if scores := scan.scores.get(one.recording.key):
            values = scores.values
            steps, columns = np.nonzero(_is_peak(values) & ~one.is_watched()[:, None])
            costs.append(cost(values[steps, columns]))
            places.append(np.column_stack([np.full(len(steps), position), steps, columns]))
    all_costs, all_places = np.concatenate(costs), np.concatenate(places)
    order = np.argsort(all_costs, kind="stable")[:_MOST_TRIED]
    pairs = (
        (_around(scan, marked[at].recording, step, column, level, reason), marked[at])
        for at, step, column in all_places[order[np.isfinite(all_costs[order])]].tolist()
    )
    return apart(candidate for candidate, one in pairs if is_open(candidate, one))


def _is_peak(values: np.ndarray) -> np.ndarray:
    """Tell which steps rise to top their neighbours. A level score, as of stillness, has none."""
    rises = np.diff(values, axis=0, prepend=values[1:2] if len(values) > 1 else LOWEST) > 1e-5
    return rises & (values == maximum_filter1d(values, 2 * GAP + 3, axis=0))


def _around(
    scan: Scan, recording: IndexedRecording, step: int, column: int, level: float, reason: str
) -> QueueEntry:
    first = max(step - _REACH, 0)
    values = scan.scores[recording.key].values[first : step + _REACH + 1, column]
    peak = values[step - first]
    if peak < level:  # footage at rest may score just below the peak, and is no part of it
        level = max(peak - _DROP, min((peak + np.median(values)) / 2, peak))
    runs = runs_above(values, level)
    own = np.searchsorted(runs.stops, step - first, "right")
    shifted = Runs(*(steps + first for steps in runs))
    times = shifted.seconds(recording.seconds)[own].tolist()
    return _candidate(scan, recording, times, shifted.peaks[own], column, reason)


def _candidate(
    scan: Scan, recording: IndexedRecording, times: list[float], peak: int, column: int, reason: str
) -> QueueEntry:
    scores = scan.scores[recording.key]
    confidence = round(float(confidence_of(scores.values[peak, column])), 3)
    box = recording.grid.to_pixels(scores.boxes[peak, column]).round().astype(int).tolist()
    label = scan.finder.labels[column]
    return QueueEntry(recording.key, times[0], times[1], reason, label, confidence, box)
