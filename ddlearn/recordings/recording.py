"""What every recording offers, whether its cells are decoded now or were stored."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

from ddlearn.cells.grid import STEP_SECONDS, Cells, Grid

CHUNK = 150
"""Steps in a stored chunk: one minute."""

_USUAL_PIECE = 5  # chunks


class Recording(Protocol):
    """Footage as cells."""

    @property
    def id(self) -> str:
        """Its name in tables."""

    @property
    def path(self) -> str | None:
        """Where its file is, or was when it was indexed."""

    @property
    def grid(self) -> Grid:
        """Its displayed size and its cells."""

    @property
    def steps(self) -> int:
        """Its length. That of a file is what its header states, which may be wrong."""

    def blocks(self, start: int, stop: float, names: Sequence[str], log: "Log") -> Iterator[Cells]:
        """Yield the named descriptors of the steps from `start` to `stop` or the end, in runs."""


class Log:
    """What reading a recording brought to light.

    Attributes
    ----------
    seconds : float
        The latest time that was reached.
    notes : list of str
    incidents : list of (float, str)
        The times at which a note applies, for those that have any.
    """

    def __init__(self) -> None:
        self.seconds = 0.0
        self.notes: list[str] = []
        self.incidents: list[tuple[float, str]] = []

    def add(self, other: "Log") -> None:
        """Take in the log of another piece of the same recording."""
        self.seconds = max(self.seconds, other.seconds)
        self.notes = list(dict.fromkeys([*self.notes, *other.notes]))
        self.incidents = sorted({*self.incidents, *other.incidents})

    def sentences(self) -> list[str]:
        """Return the notes, each with the first few times at which it applies."""
        said = []
        for note in self.notes:
            seconds = sorted({int(time) for time, text in self.incidents if text == note})
            starts = [
                at for before, at in zip([-9, *seconds], seconds, strict=False) if at > before + 2
            ]
            times = ", ".join(f"{at} s" for at in starts[:5])
            more = f" and {len(starts) - 5:,} more times" if len(starts) > 5 else ""
            said.append(f"At {times}{more}: {note}" if starts else note)
        return said


class Piece(NamedTuple):
    """The steps from `start` up to `stop` of the recording at `position` in some list."""

    position: int
    start: int
    stop: int

    @property
    def seconds(self) -> int:
        """Its length, for the progress line."""
        return math.ceil((self.stop - self.start) * STEP_SECONDS)


def cut(stretches: Sequence[Piece], threads: int = 1) -> list[Piece]:
    """Cut stretches at the edges of chunks, into pieces that share out evenly among the threads.

    Decoding has to begin some seconds before each piece, so pieces are no shorter than need be.
    """
    steps = sum(stop - start for _, start, stop in stretches)
    rounds = max(math.ceil(round(steps / CHUNK) / (threads * _USUAL_PIECE)), 1)
    length = max(steps / (threads * rounds), CHUNK / 2)
    pieces = []
    for position, start, stop in stretches:
        count = round((stop - start) / length)
        even = (start + (stop - start) * number / count for number in range(1, count))
        inner = {CHUNK * round(edge / CHUNK) for edge in even}
        edges = [start, *sorted(edge for edge in inner if start < edge < stop), stop]
        pieces += [Piece(position, *ends) for ends in itertools.pairwise(edges)]
    return pieces
