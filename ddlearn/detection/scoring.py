"""Running any scorer over cells: in context, within zones, and with a box for each step."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from ddlearn.cells.descriptors import activity
from ddlearn.cells.grid import Cells, Grid, joined, length_of, sliced
from ddlearn.cells.pooling import Regions
from ddlearn.errors import InputError
from ddlearn.events import Zones
from ddlearn.recordings.recording import Log, Recording

LOWEST = np.float32(-30)
"""The score of a step that cannot raise an alarm. A score is the logit of a confidence."""

FOREIGN = 255
"""The cause of a step whose view is not the one that the model knows."""

_LIVELY = 0.15  # of the liveliest cell's activity
_SAMPLES = 8  # along each side of a cell


class Scores(NamedTuple):
    """Each label's best region at each step.

    Attributes
    ----------
    values : ndarray, shape (steps, labels)
    boxes : ndarray, shape (steps, labels, 4)
        In cells.
    causes : ndarray, shape (steps, labels)
        A position in the scorer's `causes`, or `FOREIGN`.
    """

    values: np.ndarray
    boxes: np.ndarray
    causes: np.ndarray

    @classmethod
    def blank(cls, steps: int, labels: int) -> "Scores":
        """Return scores that raise no alarm."""
        shape = (steps, labels)
        return cls(
            np.full(shape, LOWEST), np.zeros((*shape, 4), np.uint8), np.zeros(shape, np.uint8)
        )

    @classmethod
    def joined(cls, parts: Sequence["Scores"]) -> "Scores":
        """Put consecutive runs of steps together."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Scorer(Protocol):
    """All that a worker needs of a detector."""

    @property
    def labels(self) -> Sequence[str]:
        """One for each column of the scores."""

    @property
    def causes(self) -> Sequence[str]:
        """The names of the distances that can raise an event, if it has such."""

    @property
    def names(self) -> Sequence[str]:
        """The cell descriptors that it reads."""

    @property
    def reach(self) -> int:
        """How many steps it looks back, and ahead."""

    def check(self, grid: Grid, name: str) -> None:
        """Raise if it cannot score footage of this size."""

    def score(self, cells: Cells, allowed: np.ndarray) -> Scores:
        """Score all steps but the `reach` at each end, within the allowed cells (rows, columns)."""


def in_context(blocks: Iterable[Cells], reach: int) -> Iterator[Cells]:
    """Regroup runs of steps so that each step comes once with `reach` steps on both sides.

    The first and the last step stand in for what lies beyond them.
    """
    held: Cells | None = None
    for block in blocks:
        held = joined([sliced(block, np.zeros(reach, int)) if held is None else held, block])
        if (length := length_of(held)) > 2 * reach:
            yield held
            held = sliced(held, slice(length - 2 * reach, None))
    if held is not None and reach:
        yield joined([held, sliced(held, np.full(reach, -1))])


def read_in_context(
    recording: Recording, start: int, stop: float, names: Sequence[str], reach: int, log: Log
) -> Iterator[tuple[int, Cells]]:
    """Do as `in_context` for part of a recording, and give each run's first step proper."""
    first = max(start - reach, 0)
    for block in in_context(recording.blocks(first, stop + reach, names, log), reach):
        end = first + length_of(block) - 2 * reach
        low, high = max(first, start), int(min(end, stop))
        if low < high:
            yield low, sliced(block, slice(low - first, high - first + 2 * reach))
        first = end


def score_piece(
    scorer: Scorer, recording: Recording, start: int, stop: float, zones: Zones, log: Log
) -> Scores:
    """Score the steps from `start` up to `stop`, or to the recording's end."""
    allowed = allowed_cells(zones, recording.grid, recording.id)
    blocks = read_in_context(recording, start, stop, scorer.names, scorer.reach, log)
    scored = [scorer.score(cells, allowed) for _, cells in blocks]
    return Scores.joined([Scores.blank(0, len(scorer.labels)), *scored])


def allowed_cells(zones: Zones, grid: Grid, name: str) -> np.ndarray:
    """Return the cells (rows, columns) that lie mostly in a zone, and clear of what is ignored."""
    zones.check((grid.height, grid.width), name)
    rows, columns = grid.shape
    y = (np.arange(rows * _SAMPLES)[:, None] + 0.5) * grid.height / (rows * _SAMPLES)
    x = (np.arange(columns * _SAMPLES) + 0.5) * grid.width / (columns * _SAMPLES)
    inside, clear = (
        part.allows(x, y).reshape(rows, _SAMPLES, columns, _SAMPLES).mean(axis=(1, 3))
        for part in (Zones(zones.zones), Zones(ignore=zones.ignore))
    )
    allowed = (inside > 0) & (inside >= min(0.5, inside.max())) & (clear > 0.9)
    if not allowed.any():
        raise InputError(f"{name}: the zones leave nothing to look at; draw larger ones")
    return allowed


def masked(cells: Cells, allowed: np.ndarray) -> Cells:
    """Make the cells that are not allowed still. How they look stays, as context."""
    if allowed.all():
        return cells
    mask = allowed[..., None]
    return {name: x if name == "appearance" else x * mask for name, x in cells.items()}


def best_regions(
    scores: np.ndarray, regions: Regions, flow: np.ndarray, allowed: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each step's best region, and its box (steps, 4) shrunk to the cells that move.

    Parameters
    ----------
    scores : ndarray, shape (steps, regions)
    regions : Regions
    flow : ndarray, shape (steps + 2 * reach, rows, columns, bins)
    allowed : ndarray, shape (rows, columns)
    """
    members = regions.members & allowed
    best = np.where(members.any(axis=(1, 2)), scores, -np.inf).argmax(axis=1)
    reach = (len(flow) - len(scores)) // 2
    near = min(reach, 1)
    moving = activity(flow[reach - near : len(flow) - reach + near])
    moving = sum(moving[lag : lag + len(scores)] for lag in range(2 * near + 1)) * members[best]
    lively = members[best] & (moving >= _LIVELY * moving.max(axis=(1, 2), keepdims=True))
    (left, right), (top, bottom) = (_extent(lively.any(axis=axis)) for axis in (1, 2))
    return best, np.stack([left, top, right - left, bottom - top], axis=1).astype(np.uint8)


def _extent(flags: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return flags.argmax(axis=1), flags.shape[1] - flags[:, ::-1].argmax(axis=1)
