"""Merging the scored windows of a long video into events, as they stream past."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

import numpy as np

from ddlearn.checks import positive_number
from ddlearn.display import plain_list
from ddlearn.errors import InputError
from ddlearn.events.findings import Event
from ddlearn.events.zones import Box

THRESHOLD = 0.5
SURE = 0.9

# What a span of time shows is a class's index, or one of these.
_UNKNOWN, _NOTHING = -1, -2
# Frames' times are uneven, so one window's worth of time can be a little more than the window.
_SLACK = 1.1


class ScoredWindows(NamedTuple):
    """The windows that share one stretch of time: one for each place in the frame.

    Attributes
    ----------
    first : int
        The index of their first frame in the prepared video.
    start, end : float
        In seconds, or in frames if the video has no times.
    probabilities : ndarray, shape (n_places, n_classes)
    unknown : ndarray of bool, shape (n_places,)
    """

    first: int
    start: float
    end: float
    probabilities: np.ndarray
    unknown: np.ndarray


class EventMerger:
    """Takes windows one stretch at a time, and gives back each event when it has ended.

    With one place, the classes compete for each moment. With several, each class follows its own
    best place, so that events of different classes may overlap. Memory does not grow with time.

    Parameters
    ----------
    classes : sequence, shape (n_classes,)
    boxes : sequence of Box, shape (n_places,)
    threshold : float
        The least probability that starts an event, as the mean of the windows over a moment.
    shortest : float
        Events of fewer seconds are left out.
    sure : float
        A window more probable than this is reported even if its neighbours outvote it.
    """

    def __init__(
        self,
        classes: Sequence[str | int] | np.ndarray,
        boxes: Sequence[Box],
        *,
        threshold: float = THRESHOLD,
        shortest: float = 0.0,
        sure: float = SURE,
    ) -> None:
        threshold, self._shortest, sure = check_merging(threshold, shortest, sure).values()
        labels, self._boxes, self._everywhere = plain_list(classes), boxes, Box.around(boxes)
        if len(boxes) == 1:
            self._tracks = [_Track(labels, threshold, sure)]
        else:  # the last track has no class, and follows only what is unknown
            self._tracks = [_Track([label], threshold, sure) for label in labels]
            self._tracks.append(_Track([], inf, sure))

    def add(self, windows: ScoredWindows) -> list[Event]:
        """Take the next windows, in order of start, and return the events that are now over."""
        pairs = zip(self._tracks, self._by_track(windows), strict=True)
        return self._long_enough([event for track, one in pairs for event in track.add(one)])

    def finish(self) -> list[Event]:
        """Return the events that the end of the video ends."""
        return self._long_enough([event for track in self._tracks for event in track.finish()])

    @property
    def ongoing(self) -> list[Event]:
        """The events so far that have begun and are long enough. Their starts will not change."""
        return self._long_enough([event for track in self._tracks if (event := track.ongoing)])

    def _by_track(self, windows: ScoredWindows) -> Iterator["_Window"]:
        # Rounding makes an end and a start that differ by a float's error the same edge.
        times = round(float(windows.start), 6), round(float(windows.end), 6)
        if len(self._boxes) == 1:
            yield _Window(*times, windows.probabilities[0], windows.unknown[0], self._boxes[0])
            return
        for by_place in np.where(windows.unknown, -1, windows.probabilities.T):
            best = int(by_place.argmax())
            yield _Window(*times, by_place[[best]].clip(0), False, self._boxes[best])
        yield _Window(*times, np.zeros(1), windows.unknown.mean() > 0.5, self._everywhere)

    def _long_enough(self, events: list[Event]) -> list[Event]:
        return [event for event in events if round(event.end - event.start, 6) >= self._shortest]


def check_merging(threshold: float, shortest: float, sure: float) -> dict[str, float]:
    """Return the settings of `EventMerger` as numbers, or refuse them."""
    given = {"threshold": threshold, "shortest": shortest, "sure": sure}
    numbers = {name: positive_number(name, x) if x else 0.0 for name, x in given.items()}
    for name in ("threshold", "sure"):
        if (value := numbers[name]) > 1:
            raise InputError(f"{name} is a probability, such as 0.8, so it cannot be {value:g}")
    return numbers


class _Window(NamedTuple):
    start: float
    end: float
    probabilities: np.ndarray
    unknown: bool
    box: Box


class _Span(NamedTuple):
    """The time between two neighbouring edges of windows, scored by all that cover it."""

    start: float
    end: float
    shows: int
    confidence: float
    probabilities: np.ndarray
    window_length: float
    box: Box


@dataclass
class _Run:
    """Spans that show the same. Only sums are kept, so a run of any length is small."""

    start: float
    last: _Span
    peak: _Span
    seconds: float = 0
    confident_seconds: float = 0

    def add(self, span: _Span) -> None:
        self.last = span
        self.peak = max(self.peak, span, key=lambda one: one.confidence)
        self.seconds += span.end - span.start
        self.confident_seconds += (span.end - span.start) * span.confidence


class _Track:
    """One line of events among classes that exclude each other.

    Each moment takes the mean probabilities of the windows that cover it, and is unknown if most
    of them are. An event runs on through time that no window covers, and through one stray
    window, unless that outweighs both its neighbours.
    """

    def __init__(self, labels: list[str | int], threshold: float, sure: float) -> None:
        self._labels = dict(enumerate(labels)) | {_UNKNOWN: "unknown"}
        self._threshold, self._sure = threshold, sure
        self._now = -inf
        self._covering: list[_Window] = []
        self._undecided: deque[_Span] = deque()
        self._run: _Run | None = None
        self._unreported: list[Event] = []  # sure windows that no event of their class touches

    @property
    def ongoing(self) -> Event | None:
        if (run := self._run) is None:
            return None
        confidence, shows = min(run.confident_seconds / run.seconds, 1.0), run.last.shows
        label = self._labels[shows]
        return Event(label, run.start, run.last.end, confidence, run.peak.box, shows == _UNKNOWN)

    def add(self, window: _Window) -> list[Event]:
        if window.start < self._now:
            raise InputError(
                f"Windows must come in order of start, but {window.start} follows {self._now}."
            )
        self._advance(window.start)
        self._covering.append(window)
        self._note_if_sure(window)
        return self._decide(at_end=False)

    def finish(self) -> list[Event]:
        self._advance(inf)
        return self._decide(at_end=True)

    def _advance(self, time: float) -> None:
        """Score the spans before `time`, which no later window can cover."""
        while self._now < time:
            self._covering = [held for held in self._covering if held.end > self._now]
            until = min([time, *(held.end for held in self._covering)])
            if self._covering:
                self._undecided.append(_score(self._now, until, self._covering, self._threshold))
            self._now = until

    def _note_if_sure(self, window: _Window) -> None:
        confidence = min(float(window.probabilities.max()), 1.0)
        if window.unknown or confidence <= self._sure or confidence < self._threshold:
            return
        label = self._labels[int(window.probabilities.argmax())]
        self._unreported.append(Event(label, *window[:2], confidence, window.box, False))

    def _decide(self, *, at_end: bool) -> list[Event]:
        ended = []
        while self._undecided or (at_end and self._run):
            if self._run is None:
                if (first := self._undecided.popleft()).shows != _NOTHING:
                    self._run = _Run(first.start, first, first)
                    self._run.add(first)
            elif not (resumes := self._resume(self._run)):
                if resumes is None and not at_end:
                    break
                ended.append(self.ongoing)
                self._run = None
            if event := self.ongoing:
                self._unreported = [one for one in self._unreported if not _overlap(one, event)]
        return [*filter(None, ended), *self._take_outvoted()]

    def _take_outvoted(self) -> list[Event]:
        """Return, joined where they overlap, the sure windows that no event can touch any more."""
        decided = self._undecided[0].start if self._undecided else self._now
        stretches: list[list[Event]] = []
        for event in self._unreported:
            if joins := [one for one in stretches if _overlap(one[-1], event)]:
                joins[0].append(event)
            else:
                stretches.append([event])
        self._unreported = [event for one in stretches if one[-1].end > decided for event in one]
        return [
            max(one, key=lambda event: event.confidence)._replace(
                start=one[0].start, end=one[-1].end
            )
            for one in stretches
            if one[-1].end <= decided
        ]

    def _resume(self, run: _Run) -> bool | None:
        """Extend a run, if at most a stray window interrupts it. None means too soon to tell."""
        between: list[_Span] = []
        for span in self._undecided:
            if span.shows == run.last.shows:
                break
            between.append(span)
            if sum(one.end - one.start for one in between) > _SLACK * span.window_length:
                return False
        else:
            return None
        if _outweighs(between, run.last, span):
            return False
        for _ in between:
            self._undecided.popleft()
        run.add(self._undecided.popleft())
        return True


def _overlap(one: Event, other: Event) -> bool:
    is_alike = (one.label, one.unknown) == (other.label, other.unknown)
    return is_alike and one.start < other.end and other.start < one.end


def _score(start: float, end: float, covering: list[_Window], threshold: float) -> _Span:
    length = max(window.end - window.start for window in covering)
    known = [window for window in covering if not window.unknown]
    if (flagged := 1 - len(known) / len(covering)) > 0.5:
        nothing = np.zeros_like(covering[0].probabilities)
        return _Span(start, end, _UNKNOWN, flagged, nothing, length, covering[0].box)
    mean = np.mean([window.probabilities for window in known], axis=0)
    best = int(mean.argmax())
    box = max(known, key=lambda window: window.probabilities[best]).box
    shows = best if mean[best] >= threshold else _NOTHING
    return _Span(start, end, shows, float(mean[best]), mean, length, box)


def _outweighs(between: list[_Span], before: _Span, after: _Span) -> bool:
    """Say whether another class leads over the interruption and its two neighbours together."""
    if not between or before.shows == _UNKNOWN:
        return False
    lengths = [span.end - span.start for span in between]
    stray = np.average([span.probabilities for span in between], axis=0, weights=lengths)
    return bool((before.probabilities + stray + after.probabilities).argmax() != before.shows)
