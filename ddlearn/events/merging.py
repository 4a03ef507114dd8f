"""Merging the judged windows of a long video into events, as they stream past."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from math import inf
from typing import Any, NamedTuple

import numpy as np

from ddlearn.checks import positive_number
from ddlearn.display import plain_list
from ddlearn.errors import InputError

# What a span of time shows is a class's index, or one of these.
_UNKNOWN, _DOUBTFUL = -1, -2
# Frames' times are uneven, so one window's worth of time can be a little more than the window.
_SLACK = 1.1


class Window(NamedTuple):
    """Part of a video, in seconds, with each class's probability: shape (n_classes,)."""

    start: float
    end: float
    probabilities: np.ndarray
    unknown: bool = False


class Event(NamedTuple):
    """A stretch of one class, in seconds, with that class's mean probability.

    Footage unlike the training set has ``unknown`` set and the label ``"unknown"``. Its
    confidence is the share of its windows that were flagged.
    """

    label: Any
    start: float
    end: float
    confidence: float
    unknown: bool


class _Span(NamedTuple):
    """The time between two neighbouring edges of windows, judged by all that cover it."""

    start: float
    end: float
    shows: int
    confidence: float
    probabilities: np.ndarray
    window_length: float


@dataclass
class _Run:
    """Spans that show the same. Only sums are kept, so a run of any length is small."""

    start: float
    last: _Span
    seconds: float = 0
    confident_seconds: float = 0

    def add(self, span: _Span) -> None:
        self.last = span
        self.seconds += span.end - span.start
        self.confident_seconds += (span.end - span.start) * span.confidence


def find_events(
    windows: Iterable[Window], classes: Any, *, threshold: float = 0.5, shortest: float = 0.0
) -> Iterator[Event]:
    """Merge windows into events that do not overlap, holding only a few windows at a time.

    Each moment takes the mean probabilities of the windows that cover it, and is unknown if most
    of them are. An event runs on through time that no window covers, and through one stray
    window, unless that is sure enough to outweigh both its neighbours.

    Parameters
    ----------
    windows : iterable of Window
        In order of start. They may overlap, or share their times, as tiles of a frame do.
    classes : sequence, shape (n_classes,)
    threshold : float
        A moment whose likeliest class is less probable than this starts no event.
    shortest : float
        Events of fewer seconds are left out.

    Returns
    -------
    iterator of Event
        In order of time.
    """
    threshold = positive_number("threshold", threshold) if threshold else 0
    shortest = positive_number("shortest", shortest) if shortest else 0
    if threshold > 1:
        raise InputError(f"threshold is a probability, such as 0.8, so it cannot be {threshold:g}")
    labels = dict(enumerate(plain_list(classes))) | {_UNKNOWN: "unknown"}
    events = (
        Event(
            labels[run.last.shows],
            run.start,
            run.last.end,
            min(run.confident_seconds / run.seconds, 1.0),
            run.last.shows == _UNKNOWN,
        )
        for run in _runs(_spans(windows, threshold))
    )
    return (event for event in events if round(event.end - event.start, 6) >= shortest)


def _spans(windows: Iterable[Window], threshold: float) -> Iterator[_Span]:
    covering: list[Window] = []
    now = -inf
    for window in chain(windows, [Window(inf, inf, np.empty(0))]):
        # Rounding makes an end and a start that differ by a float's error the same edge.
        start, end = round(float(window.start), 6), round(float(window.end), 6)
        if start < now:
            raise InputError(f"Windows must come in order of start, but {start} follows {now}.")
        while now < start and (covering := [held for held in covering if held.end > now]):
            until = min(start, *(held.end for held in covering))
            yield _judged(now, until, covering, threshold)
            now = until
        covering.append(window._replace(start=start, end=end))
        now = start


def _judged(start: float, end: float, covering: list[Window], threshold: float) -> _Span:
    length = max(window.end - window.start for window in covering)
    known = [window.probabilities for window in covering if not window.unknown]
    if (flagged := 1 - len(known) / len(covering)) > 0.5:
        return _Span(start, end, _UNKNOWN, flagged, 0 * covering[0].probabilities, length)
    mean = np.mean(known, axis=0)
    shows = int(mean.argmax()) if mean.max() >= threshold else _DOUBTFUL
    return _Span(start, end, shows, float(mean.max()), mean, length)


def _runs(spans: Iterator[_Span]) -> Iterator[_Run]:
    ahead: deque[_Span] = deque()

    def peek(position: int) -> _Span | None:
        if position == len(ahead) and (span := next(spans, None)) is not None:
            ahead.append(span)
        return ahead[position] if position < len(ahead) else None

    def resumes(last: _Span) -> _Span | None:
        """Take the next span like ``last``, if at most a stray window lies before it."""
        between: list[_Span] = []
        while (span := peek(len(between))) is not None and span.shows != last.shows:
            between.append(span)
            if sum(one.end - one.start for one in between) > _SLACK * span.window_length:
                return None
        if span is None or _outweighs(between, last, span):
            return None
        for _ in between:
            ahead.popleft()
        return ahead.popleft()

    while peek(0) is not None:
        if (first := ahead.popleft()).shows != _DOUBTFUL:
            run = _Run(first.start, first)
            run.add(first)
            while (following := resumes(run.last)) is not None:
                run.add(following)
            yield run


def _outweighs(between: list[_Span], before: _Span, after: _Span) -> bool:
    """Say whether another class leads over the interruption and its two neighbours together."""
    if not between or before.shows == _UNKNOWN:
        return False
    lengths = [span.end - span.start for span in between]
    stray = np.average([span.probabilities for span in between], axis=0, weights=lengths)
    return bool((before.probabilities + stray + after.probabilities).argmax() != before.shows)
