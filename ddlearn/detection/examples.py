"""One label's training footage: parts in folds, with their bags of windows and their background."""

from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ddlearn.cells.grid import STEP_SECONDS
from ddlearn.errors import InputError
from ddlearn.recordings.marks import Mark, Marked
from ddlearn.recordings.recording import CHUNK, Piece, cut
from ddlearn.recordings.stored import IndexedRecording

FOLDS = 4

_SHORTEST_WINDOW, _LONGEST_WINDOW = 5, 25  # steps
_BAGS_IN_EVENT, _MOST_BAGS = 4, 400
_MOST_SHIFTS = 5
_MARGIN = 0.4  # of a window: background lies at least this far from an event
_LEAST_BACKGROUND = 5  # steps


class Bag(NamedTuple):
    """Windows of which at least one shows the event, in some region.

    Attributes
    ----------
    number : int
    middles : ndarray of int
        The windows' middle steps.
    box : ndarray, shape (4,), optional
        Where the event is, in cells.
    share : float
        How much of its event the bag stands for.
    """

    number: int
    middles: np.ndarray
    box: np.ndarray | None
    share: float


class Part(NamedTuple):
    """The steps from `start` up to `stop` of a recording, with a flag for each one's background."""

    position: int
    recording: IndexedRecording
    start: int
    stop: int
    fold: int
    background: np.ndarray
    bags: list[Bag]


class Examples(NamedTuple):
    """All that training one label needs. `is_split_in_time` if no recording can be held out."""

    label: str
    window: int
    parts: list[Part]
    is_split_in_time: bool


def examples_of(label: str, marked: Sequence[Marked], rng: np.random.Generator) -> Examples:
    """Cut the watched footage into parts, and deal them into folds that share the events."""
    marks = [[mark for mark in one.marks if mark.label == label] for one in marked]
    lengths = [mark.end - mark.start for own in marks for mark in own]
    half = int(float(np.median(lengths)) / STEP_SECONDS / 2 + 0.01)
    window = min(max(2 * half + 1, _SHORTEST_WINDOW), _LONGEST_WINDOW)
    clear = [one.background(label, margin=_MARGIN * window * STEP_SECONDS) for one in marked]
    if sum(map(np.count_nonzero, clear)) < _LEAST_BACKGROUND:
        raise InputError(
            f"{label!r} is marked nearly all the time, so there is no background to tell it from. "
            "Mark only when it happens, or add a row with only the name of a recording without it."
        )
    groups = [group_of(one) for one in marked]
    with_events = {group for group, own in zip(groups, marks, strict=True) if own}
    in_time = len(with_events) == 1
    kept = set(rng.permutation(len(lengths))[:_MOST_BAGS].tolist())
    parts, owners, counter = [], [], iter(range(len(lengths)))
    for position, one in enumerate(marked):
        numbered = [(next(counter), mark) for mark in marks[position]]
        bags = [b for n, mark in numbered if n in kept for b in _bags(n, mark, one, window)]
        edges = _between(marks[position], one.recording.steps) if in_time else []
        wanted = one.is_watched() | one.is_marked(label, margin=STEP_SECONDS)
        for _, start, stop in cut([Piece(position, *run) for run in runs_of(wanted, edges)]):
            own = [bag for bag in bags if bag.middles[0] < stop and start <= bag.middles[-1]]
            background = clear[position][start:stop]
            parts.append(Part(position, one.recording, start, stop, 0, background, own))
            stretch = (position, int(np.searchsorted(edges, start, "right")))
            owners.append(stretch if in_time and marks[position] else groups[position])
    folds = deal(owners, [(len(part.bags), part.stop - part.start) for part in parts], FOLDS)
    parts = [part._replace(fold=fold) for part, fold in zip(parts, folds, strict=True)]
    return Examples(label, window, parts, in_time)


def group_of(marked: Marked) -> tuple[str, str]:
    """Name what a split keeps together: the recording's group, or else the recording."""
    return ("group", marked.group) if marked.group else ("file", marked.recording.id)


def deal(owners: Sequence[Hashable], amounts: Sequence[tuple[int, int]], count: int) -> list[int]:
    """Give each item its owner's fold, given its number of events and of steps.

    Owners that follow each other share a fold, since recordings in a row tend to look alike.
    Those with events and those without are dealt apart, so every fold gets its share of both.
    """
    events: Counter[Hashable] = Counter()
    steps: Counter[Hashable] = Counter()
    for owner, (event_count, step_count) in zip(owners, amounts, strict=True):
        events[owner] += event_count
        steps[owner] += step_count
    folds = {}
    for sizes in (+events, {owner: steps[owner] for owner in steps if not events[owner]}):
        done, total, fold = 0, sum(sizes.values()), -1
        for rank, (owner, size) in enumerate(sizes.items()):
            due = int(count * (done + size / 2) / max(total, 1))
            # No fold is passed over, and none is left empty while owners remain.
            fold = min(max(due, fold, count - len(sizes) + rank), fold + 1, count - 1)
            folds[owner], done = fold, done + size
    return [folds[owner] for owner in owners]


def runs_of(flags: np.ndarray, edges: Sequence[int] = ()) -> list[tuple[int, int]]:
    """Return the start and stop of each run of true flags, cut at `edges`."""
    runs = np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2).tolist()
    ends = [[start, *(edge for edge in edges if start < edge < stop), stop] for start, stop in runs]
    return [pair for run in ends for pair in pairwise(run)]


def sample_of(parts: Sequence[Part], most: int, rng: np.random.Generator) -> list[Part]:
    """Keep the minutes that hold events, and `most` others: half of them the busiest."""
    if sum(part.stop - part.start for part in parts) <= most * CHUNK:
        return list(parts)
    recordings = {part.position: part.recording for part in parts}
    activity = {position: one.series("activity") for position, one in recordings.items()}
    minutes = [
        _narrowed(part, max(edge, part.start), min(edge + CHUNK, part.stop))
        for part in parts
        for edge in range(part.start - part.start % CHUNK, part.stop, CHUNK)
    ]
    others = [one for one in minutes if not one.bags]
    busy = np.argsort([-activity[one.position][one.start : one.stop].sum() for one in others])
    chosen = [*busy[: most // 2], *rng.permutation(busy[most // 2 :])[: most // 2]]
    return [one for one in minutes if one.bags] + [others[index] for index in sorted(chosen)]


def _narrowed(part: Part, start: int, stop: int) -> Part:
    bags = [bag for bag in part.bags if bag.middles[0] < stop and start <= bag.middles[-1]]
    background = part.background[start - part.start : stop - part.start]
    return part._replace(start=start, stop=stop, background=background, bags=bags)


def _bags(number: int, mark: Mark, marked: Marked, window: int) -> list[Bag]:
    """Split a long event into several bags, so that the template must find more than its climax."""
    first, last = mark.start / STEP_SECONDS, mark.end / STEP_SECONDS
    count = min(max(round((last - first) / window), 1), _BAGS_IN_EVENT)
    box = None if mark.box is None else marked.recording.grid.to_cells(np.array(mark.box))
    edges, bags = np.linspace(first, last, count + 1), []
    for index in range(count):
        middle, room = edges[index : index + 2].mean(), max(edges[1] - edges[0] - window, 0) / 2
        shifts = np.linspace(-room - 0.5, room + 0.5, _MOST_SHIFTS)
        middles = np.unique(np.clip(middle + shifts, 0, marked.recording.steps - 1).astype(int))
        bags.append(Bag(number * _BAGS_IN_EVENT + index, middles, box, 1 / count))
    return bags


def _between(marks: Sequence[Mark], steps: int) -> list[int]:
    """Return steps that part a recording's events; around a lone event, its quarters."""
    if len(marks) == 1:
        quarters = np.arange(1, FOLDS) * steps // FOLDS
        seconds = quarters * STEP_SECONDS
        return quarters[(seconds < marks[0].start - 1) | (seconds > marks[0].end + 1)].tolist()
    pairs = pairwise(marks)
    return sorted({round((a.end + b.start) / 2 / STEP_SECONDS) for a, b in pairs})
