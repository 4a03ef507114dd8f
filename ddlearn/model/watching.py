"""Running a model over a feed, through the stages of `scan`, and announcing each event."""

import itertools
import math
from collections.abc import Generator, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, NamedTuple, Protocol

import numpy as np

from ddlearn.cells.describing import describe
from ddlearn.cells.grid import Grid
from ddlearn.detection.alarms import Alarms
from ddlearn.detection.finding import OTHER_VIEW
from ddlearn.detection.scoring import FOREIGN, Scorer, allowed_cells, in_context
from ddlearn.errors import InputError
from ddlearn.events import Event, Zones
from ddlearn.events.merging import EventMerger
from ddlearn.events.tables import event_record
from ddlearn.model.places import Geometry
from ddlearn.model.scanner import Scanner
from ddlearn.recordings.footage import PREPARATION, timed
from ddlearn.recordings.recording import Log
from ddlearn.sources import Entry
from ddlearn.sources.entry import naming
from ddlearn.sources.feeds import Feed, FeedStretch
from ddlearn.sources.levels import choose_levels
from ddlearn.sources.reader import Reading

_VIEW_MEMORY = 600  # seconds of the known view, after which another is worth a new message


class Update(NamedTuple):
    """What is known once `seconds` of a stretch have been read."""

    seconds: float
    ended: list[Event]
    ongoing: list[Event]


class Follower(Protocol):
    """A model with its settings."""

    def follow(self, feed: Feed, stretch: FeedStretch, notes: list[str]) -> Iterator[Update]:
        """Yield an update for each step, and at the end one with nothing ongoing."""


@dataclass
class DetectorFollower:
    """Follows with a model of marked events or of normal footage."""

    scorer: Scorer
    zones: Zones
    threshold: float | None
    shortest: float
    _foreign_at: float = -math.inf

    def follow(self, feed: Feed, stretch: FeedStretch, notes: list[str]) -> Iterator[Update]:
        """Score each step as soon as its context is complete."""
        scorer, grid, log = self.scorer, Grid(*stretch.size()), Log()
        scorer.check(grid, feed.name)
        allowed = allowed_cells(self.zones, grid, feed.name)
        alarms, step, log.notes = Alarms(scorer, grid, self.threshold), 0, notes
        with naming(feed.name):
            preparation = replace(PREPARATION, levels=choose_levels([stretch], None))
            pictures = timed(stretch.pictures(Reading(preparation, notes=notes)), log)
            described = (one.cells for one in describe(pictures, grid, batch=1))
            blocks = ({name: cells[name] for name in scorer.names} for cells in described)
            for cells in in_context(blocks, scorer.reach):
                scores, seconds = scorer.score(cells, allowed), round(log.seconds, 3)
                if (scores.causes == FOREIGN).any():
                    self._note_other_view(feed, stretch.start + seconds)
                yield self._update(alarms, alarms.push(step, scores, seconds), seconds)
                step += len(scores.values)
        seconds = round(log.seconds, 3)
        yield self._update(alarms, alarms.close(seconds), seconds)

    def _update(
        self, alarms: Alarms, notices: Iterable[tuple[str, Event]], seconds: float
    ) -> Update:
        ended = [event for state, event in notices if state == "ended"]
        return Update(seconds, *map(self._long_enough, (ended, alarms.ongoing(seconds))))

    def _long_enough(self, events: list[Event]) -> list[Event]:
        return [event for event in events if event.end - event.start >= self.shortest - 1e-6]

    def _note_other_view(self, feed: Feed, time: float) -> None:
        if time - self._foreign_at > _VIEW_MEMORY:
            feed.say(
                f"{OTHER_VIEW} (at {time:.1f} s), and nothing is reported while that lasts. If "
                "the camera was moved, fit a model on this view."
            )
        self._foreign_at = time


@dataclass(frozen=True)
class ClipFollower:
    """Follows with a model of clips. `merging` goes to `EventMerger`."""

    scanner: Scanner
    classes: np.ndarray
    merging: Mapping[str, float]

    def follow(self, feed: Feed, stretch: FeedStretch, notes: list[str]) -> Iterator[Update]:
        """Score each window as soon as it is known to span no cut."""
        size, preparation = stretch.size(), self.scanner.preprocessing.preparation
        scan = self.scanner.plan(Geometry(feed.name, size, size, preparation), stretch.rate)
        notes += [f"Warning: {note}." for note in scan.notes]
        merger, seconds = EventMerger(self.classes, scan.places.boxes, **self.merging), 0.0
        frames = Entry(feed.name, stretch).timed(scan.places.preparation, notes=notes)
        try:
            for slab in scan.slabs(frames):
                ended = merger.add(scan.score(self.scanner.scorer, slab))
                seconds = max(stretch.reached, slab.end)
                yield Update(seconds, ended, merger.ongoing)
        except InputError:
            if seconds or not stretch.is_over:
                raise
            if not feed.stop.is_set():  # a feed may drop at once, and must be followed still
                notes.append("Footage that was shorter than the model's window was left out.")
        yield Update(max(stretch.reached, seconds), merger.finish(), [])


def notices(follower: Follower, feed: Feed) -> Generator[dict[str, Any], None, None]:
    """Yield a record when each event begins, and another when it ends."""
    numbers, said = itertools.count(1), set()
    for stretch in feed.stretches():
        notes: list[str] = []
        announced: dict[int, Event] = {}
        for seconds, ended, ongoing in follower.follow(feed, stretch, notes):
            for note in notes:
                if note not in said:
                    said.add(note)
                    feed.say(note)
            for event in [*ended, *ongoing]:
                number = next((n for n, one in announced.items() if _is_same(one, event)), None)
                if number is None:
                    announced[number := next(numbers)] = event
                    yield _record("began", number, event, feed.name, stretch.start, seconds)
                if event in ended:
                    del announced[number]
                    yield _record("ended", number, event, feed.name, stretch.start, seconds)


def _is_same(earlier: Event, later: Event) -> bool:
    is_alike = (earlier.label, earlier.unknown) == (later.label, later.unknown)
    return is_alike and earlier.start < later.end and later.start < earlier.end


def _record(
    state: str, number: int, event: Event, name: str, offset: float, seconds: float
) -> dict[str, Any]:
    if offset:
        start, end = (round(offset + time, 3) for time in (event.start, event.end))
        event = event._replace(start=start, end=end)
    clock = datetime.now().astimezone().isoformat(timespec="milliseconds")
    when = {"position": round(offset + seconds, 3), "clock": clock}
    return {"state": state, "id": number, "file": name} | event_record(event) | when
