"""Scanning pieces of a file side by side, with the same result as in one pass.

Windows count from the start of their shot, which a piece cannot know until the one before it is
done. So each piece assumes that the windows keep in step, and is scanned again if a cut or an
uneven frame rate proves that wrong.
"""

import itertools
import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from ddlearn.descriptors import stills
from ddlearn.errors import InputError
from ddlearn.events.merging import ScoredWindows
from ddlearn.events.shots import LEAD_IN
from ddlearn.model.scanning import SlidingWindows
from ddlearn.model.scorer import ClipScorer
from ddlearn.parallel import Runner
from ddlearn.sources import Entry, Frame

# A piece also decodes the way from a key frame, and a window beyond its end.
_LEAST_WINDOWS = 8
_MOST_SECONDS = 60
_PIECES_FOR_THREAD = 4


class WindowRange(NamedTuple):
    """The windows of a file that start from `start` and before `stop` seconds.

    Attributes
    ----------
    origin : float
        The time of the file's first prepared frame.
    age : int
        How many frames of the shot are assumed to lie before the piece.
    """

    video: Entry
    scan: SlidingWindows
    origin: float
    start: float
    stop: float
    age: int = 0

    @property
    def is_first(self) -> bool:
        """Whether it begins its file."""
        return self.start == -math.inf


@dataclass
class ScannedPiece:
    """A piece's windows, with `first` counted from its start.

    Attributes
    ----------
    n_frames : int
    shot_start : int
        The index at which the shot began that is under way at the piece's end.
    is_last : bool
        Whether the file ended in it, which may be sooner than the header says.
    """

    windows: list[ScoredWindows] = field(default_factory=list)
    n_frames: int = 0
    shot_start: int = 0
    is_last: bool = True
    notes: list[str] = field(default_factory=list)
    problem: str | None = None


def divide(video: Entry, scan: SlidingWindows, threads: int) -> list[WindowRange]:
    """Cut a file into pieces of whole steps, enough for every thread if it is long enough."""
    origin = next(video.timed(scan.places.preparation)).time or 0.0
    seconds = video.reader.duration() or 0
    assert scan.rate, "only a video with times can be divided"
    length, step = scan.window[0], scan.steps[0]
    wanted = min(seconds / (_PIECES_FOR_THREAD * threads), _MOST_SECONDS) * scan.rate
    frames = step * math.ceil(max(wanted, _LEAST_WINDOWS * length) / step)
    # Edges lie between frames, so that no rounding moves a frame across one.
    firsts = range(frames, int((seconds - origin) * scan.rate) - length, frames)
    edges = [-math.inf, *(origin + (first - 0.5) / scan.rate for first in firsts), math.inf]
    return [WindowRange(video, scan, origin, *pair) for pair in itertools.pairwise(edges)]


def scan_pieces(
    pieces: Iterable[WindowRange], scorer: ClipScorer, runner: Runner
) -> Iterator[tuple[WindowRange, ScannedPiece]]:
    """Yield in order the pieces of any number of files, with `first` counted from each file's."""
    queue, task = _Queue(iter(pieces)), partial(_scan_piece, scorer)
    offset, is_over = 0, False
    while True:  # the last results may call for more work
        for result in runner.stream("scan", task, queue.due(), unit="pieces"):
            for piece, done in queue.settle(result):
                if piece.is_first:
                    offset, is_over = 0, False
                if not is_over:
                    done.windows = [one._replace(first=offset + one.first) for one in done.windows]
                    yield piece, done
                offset, is_over = offset + done.n_frames, is_over or done.is_last
        if not queue.open:
            return


@dataclass
class _Attempt:
    """A piece, with its latest result and the age under which it was last sent."""

    piece: WindowRange
    result: ScannedPiece | None = None
    sent_age: int | None = None
    is_running: bool = False


class _Queue:
    """Hands out pieces, and hands one out again when the age that it assumed proves wrong."""

    def __init__(self, pieces: Iterator[WindowRange]) -> None:
        self.open: deque[_Attempt] = deque()
        self._pieces = pieces
        self._running: deque[_Attempt] = deque()
        self._age = 0  # at the start of the first open piece

    def due(self) -> Iterator[WindowRange]:
        while True:
            idle = (one for one in self.open if not one.is_running)
            if attempt := next((one for one in idle if one.sent_age != one.piece.age), None):
                attempt.sent_age, attempt.is_running = attempt.piece.age, True
                self._running.append(attempt)
                yield attempt.piece
            elif piece := next(self._pieces, None):
                self.open.append(_Attempt(piece))
                self._revise()
            else:
                return

    def settle(self, result: ScannedPiece) -> Iterator[tuple[WindowRange, ScannedPiece]]:
        """Take the result of the piece sent longest ago, and yield those that are now final."""
        attempt = self._running.popleft()
        attempt.result, attempt.is_running = result, False
        self._revise()
        while self.open and (first := self.open[0]).result is not None:
            if first.is_running or first.sent_age != first.piece.age:
                return
            self._age = first.result.n_frames - first.result.shot_start
            yield self.open.popleft().piece, first.result

    def _revise(self) -> None:
        """Give each open piece the age that the latest results before it imply."""
        age = self._age
        for attempt in self.open:
            piece, result = attempt.piece, attempt.result
            age = 0 if piece.is_first else _equivalent_age(age, piece.scan)
            attempt.piece = piece._replace(age=age)
            if result is None:  # assume many whole steps, and no cut
                age += piece.scan.window[0] * piece.scan.steps[0]
            else:
                age = result.n_frames + (age if result.shot_start < 0 else -result.shot_start)


def _equivalent_age(age: int, scan: SlidingWindows) -> int:
    """Once a shot is longer than a window, only its place within a step matters."""
    length, step = scan.window[0], scan.steps[0]
    return min(age, length + (age - length) % step)


def _scan_piece(scorer: ClipScorer, piece: WindowRange) -> ScannedPiece:
    scan, found = piece.scan, ScannedPiece(shot_start=-piece.age)

    def counted(frames: Iterator[Frame]) -> Iterator[Frame]:
        for frame in frames:
            found.is_last = frame.time is None or frame.time < piece.stop
            found.n_frames += found.is_last
            yield frame

    try:
        lead_in, own = _open(piece, found.notes)
        frames = itertools.chain(lead_in, counted(own))
        for shot_start, slab in scan.slabs_by_shot(frames, lead_in=len(lead_in), age=piece.age):
            if shot_start <= found.n_frames:
                found.shot_start = shot_start
            if slab.first >= found.n_frames:
                break
            found.windows.append(scan.score(scorer, slab))
    except InputError as error:
        found.problem, found.is_last = str(error), True
    return found


def _open(piece: WindowRange, notes: list[str]) -> tuple[list[Frame], Iterator[Frame]]:
    """Return the frames before a piece that finding cuts needs, and those from its start on."""
    video, preparation = piece.video, piece.scan.places.preparation
    wanted = LEAD_IN if piece.scan.shortest_shot else 0
    margin = 2 * LEAD_IN / (piece.scan.rate or 1)
    if preparation.stills:  # the first frames share a still that was taken before them
        margin += stills.SECONDS_APART
    while True:
        from_top = piece.start - margin <= piece.origin
        if from_top:
            frames = video.timed(preparation, notes=notes)
        else:
            rest = replace(video, segment=(piece.start - margin, None))
            frames = rest.timed(preparation, notes=notes, origin=piece.origin)
        before: list[Frame] = []
        for frame in frames:
            if frame.time is None or frame.time >= piece.start:
                frames = itertools.chain([frame], frames)
                break
            before = [*before, frame][-LEAD_IN:]
        if from_top or len(before) == LEAD_IN:
            return before[:wanted], frames
        margin *= 4  # the recorder paused
