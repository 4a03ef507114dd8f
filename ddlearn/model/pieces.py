"""Scanning pieces of a file side by side, with the same result as in one pass.

Windows count from the start of their shot, which a piece cannot know until the one before it is
done. So each piece assumes that the windows keep in step, and is scanned again if a cut or an
uneven frame rate proves that wrong.
"""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from ddlearn.errors import InputError
from ddlearn.events.merging import ScoredWindows
from ddlearn.events.shots import LEAD_IN
from ddlearn.model.scanning import Scan
from ddlearn.model.scorer import ClipScorer
from ddlearn.parallel import Runner
from ddlearn.sources import Entry, Frame

# A piece also decodes the way from a key frame, and a window beyond its end.
_LEAST_WINDOWS = 8
_MOST_SECONDS = 60
# A wrong assumption wastes at most this many pieces for each thread.
_PIECES_AHEAD = 4


class Piece(NamedTuple):
    """The windows of a file that start from `start` and before `stop` seconds.

    Attributes
    ----------
    origin : float
        The time of the file's first prepared frame.
    age : int
        How many frames of the shot are assumed to lie before the piece.
    """

    video: Entry
    scan: Scan
    origin: float
    start: float
    stop: float
    age: int = 0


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


def divide(video: Entry, scan: Scan, threads: int) -> list[Piece]:
    """Cut a file into pieces of whole steps, enough for every thread if it is long enough."""
    origin = next(video.timed(scan.places.preparation)).time or 0.0
    seconds = video.reader.duration() or 0
    if not scan.rate:
        return [Piece(video, scan, origin, -math.inf, math.inf)]
    length, step = scan.window[0], scan.steps[0]
    wanted = min(seconds / (_PIECES_AHEAD * threads), _MOST_SECONDS) * scan.rate
    frames = step * math.ceil(max(wanted, _LEAST_WINDOWS * length) / step)
    # Edges lie between frames, so that no rounding moves a frame across one.
    firsts = range(frames, int((seconds - origin) * scan.rate) - length, frames)
    edges = [-math.inf, *(origin + (first - 0.5) / scan.rate for first in firsts), math.inf]
    return [Piece(video, scan, origin, *pair) for pair in itertools.pairwise(edges)]


def scan_pieces(
    pieces: Iterable[Piece], scorer: ClipScorer, runner: Runner
) -> Iterator[tuple[Piece, ScannedPiece]]:
    """Yield in order the pieces of any number of files, with `first` counted from each file's."""
    remaining, task = iter(pieces), partial(_scan_piece, scorer)
    waiting: list[Piece] = []
    scanned: list[ScannedPiece | None] = []
    age, offset, is_over = 0, 0, False
    while True:
        more = list(itertools.islice(remaining, _PIECES_AHEAD * runner.threads - len(waiting)))
        waiting, scanned = waiting + more, scanned + [None] * len(more)
        if not waiting:
            return
        _revise(waiting, scanned, age)
        due = [at for at, result in enumerate(scanned) if result is None]
        results = runner.map("scan", task, [waiting[at] for at in due], unit="pieces")
        for at, result in zip(due, results, strict=True):
            scanned[at] = result
        _revise(waiting, scanned, age)
        while scanned and (done := scanned[0]) is not None:
            piece, _ = waiting.pop(0), scanned.pop(0)
            if piece.start == -math.inf:
                offset, is_over = 0, False
            if not is_over:
                done.windows = [one._replace(first=offset + one.first) for one in done.windows]
                yield piece, done
            age, offset = done.n_frames - done.shot_start, offset + done.n_frames
            is_over = is_over or done.is_last


def _revise(pieces: list[Piece], scanned: list[ScannedPiece | None], age: int) -> None:
    """Give each piece the age that those before it imply, and drop results of another age."""
    for at, (piece, result) in enumerate(zip(pieces, scanned, strict=True)):
        age = 0 if piece.start == -math.inf else _equivalent_age(age, piece.scan)
        if age != piece.age:
            pieces[at], scanned[at] = piece._replace(age=age), None
        if result is None:  # assume a whole number of steps, and no cut
            age += _LEAST_WINDOWS * piece.scan.window[0] * piece.scan.steps[0]
        else:
            age = result.n_frames + (age if result.shot_start < 0 else -result.shot_start)


def _equivalent_age(age: int, scan: Scan) -> int:
    """Once a shot is longer than a window, only its place within a step matters."""
    length, step = scan.window[0], scan.steps[0]
    return min(age, length + (age - length) % step)


def _scan_piece(scorer: ClipScorer, piece: Piece) -> ScannedPiece:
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


def _open(piece: Piece, notes: list[str]) -> tuple[list[Frame], Iterator[Frame]]:
    """Return the frames before a piece that finding cuts needs, and those from its start on."""
    video, preparation = piece.video, piece.scan.places.preparation
    wanted = LEAD_IN if piece.scan.shortest_shot else 0
    margin = 2 * LEAD_IN / (piece.scan.rate or 1)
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
