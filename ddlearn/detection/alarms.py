"""From scores to alarms. A live feed and a whole file give the same ones."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ddlearn.cells.grid import STEP_SECONDS, Grid
from ddlearn.detection.scoring import Scorer, Scores
from ddlearn.errors import InputError
from ddlearn.events import Box, Event

GAP = 3
"""An alarm goes on through this many steps below the threshold."""

SHORTEST_ALARM = 3 * STEP_SECONDS
"""A peak and the steps beside it, unless the recording ends first."""


class Runs(NamedTuple):
    """The first step, the step after the last, and the highest step of each alarm: (n,) each."""

    starts: np.ndarray
    stops: np.ndarray
    peaks: np.ndarray

    def seconds(self, length: float) -> np.ndarray:
        """Return starts and ends (n, 2). An alarm holds at least the steps beside its peak."""
        steps = np.minimum(self.starts, self.peaks - 1), np.maximum(self.stops, self.peaks + 2)
        return np.clip(np.column_stack(steps) * STEP_SECONDS, 0, length).round(3)


def runs_above(values: np.ndarray, level: float) -> Runs:
    """Find the alarms in one label's scores (steps,)."""
    above = np.flatnonzero(values >= level)
    opens = np.diff(above, prepend=-2 * GAP) > GAP + 1
    firsts, run = np.flatnonzero(opens), np.cumsum(opens)
    peaks = above[np.lexsort((-values[above], run))[firsts]]
    return Runs(above[firsts], np.append(above[firsts[1:] - 1], above[-1:]) + 1, peaks)


def level_of(threshold: float | None) -> float:
    """Turn a least confidence into a least score."""
    if threshold is None:
        return 0.0
    if not 0 < threshold < 1:
        raise InputError(f"threshold is a confidence between 0 and 1, such as 0.8, not {threshold}")
    return float(np.log(threshold / (1 - threshold)))


def confidence_of(scores: np.ndarray) -> np.ndarray:
    """Undo `level_of`."""
    return np.exp(-np.logaddexp(0, -np.asarray(scores, float)))


class _Open(NamedTuple):
    start: int
    stop: int
    peak: int
    value: float
    box: np.ndarray
    cause: int


class Alarms:
    """Takes a recording's scores in order, and tells when each event begins and ends."""

    def __init__(self, scorer: Scorer, grid: Grid, threshold: float | None = None) -> None:
        self._scorer, self._grid, self._level = scorer, grid, level_of(threshold)
        self._open: dict[int, _Open] = {}

    def push(
        self, first: int, scores: Scores, length: float = np.inf
    ) -> Iterator[tuple[str, Event]]:
        """Yield "began" or "ended", with the event, for the steps from `first` on."""
        for label, values in enumerate(scores.values.T):
            for start, stop, peak in zip(*runs_above(values, self._level), strict=True):
                where = scores.boxes[peak, label], int(scores.causes[peak, label])
                run = _Open(first + start, first + stop, first + peak, values[peak], *where)
                yield from self._end_before(label, run.start, length)
                if held := self._open.get(label):
                    higher = run if run.value > held.value else held
                    self._open[label] = higher._replace(start=held.start, stop=run.stop)
                else:
                    self._open[label] = run
                    yield "began", self._event(label, run, length)
            yield from self._end_before(label, first + len(values), length)

    def ongoing(self, length: float) -> list[Event]:
        """Return the events that have begun and not ended, as they stand after `length` seconds."""
        return [self._event(label, run, length) for label, run in self._open.items()]

    def close(self, length: float) -> Iterator[tuple[str, Event]]:
        """End the events that are still going on, in footage that lasted `length` seconds."""
        for label in list(self._open):
            yield "ended", self._event(label, self._open.pop(label), length)

    def _end_before(self, label: int, step: int, length: float) -> Iterator[tuple[str, Event]]:
        if label in self._open and step - self._open[label].stop > GAP:
            yield "ended", self._event(label, self._open.pop(label), length)

    def _event(self, label: int, run: _Open, length: float) -> Event:
        start, end = Runs(*np.array(run[:3])[:, None]).seconds(length)[0].tolist()
        return Event(
            self._scorer.labels[label],
            start,
            end,
            round(float(confidence_of(np.array(run.value))), 4),
            Box(*self._grid.to_pixels(run.box).tolist()),
            distance=self._scorer.causes[run.cause] if self._scorer.causes else None,
        )
