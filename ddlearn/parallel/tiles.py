"""The tasks that check, compute and reduce tiles of distances."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ddlearn.descriptors.blocks import Block, compare
from ddlearn.errors import InputError
from ddlearn.parallel.runner import Runner
from ddlearn.store import Descriptions, Matrix, Patch, Rectangle, Tile
from ddlearn.store.chunks import by_chunk, power_of_two_below

# A symmetric block on the diagonal is halved down to this side, to leave out its lower triangle.
_SMALLEST_SQUARE = 32
_TILES_IN_SURVEY = 128
# References are read in pieces of this size, which the allocator reuses with no fresh pages.
_PIECE_BYTES = 16 << 20
# The driver holds this many patches in a second or two, and each worker should get a good few.
_MOST_PATCHES, _PATCHES_PER_THREAD = 20_000, 32


def most_patches(threads: int) -> int:
    """Return how many patches a matrix's work is best cut into."""
    return max(_MOST_PATCHES, _PATCHES_PER_THREAD * threads)


class Survey(NamedTuple):
    """What a patch holds and lacks.

    Attributes
    ----------
    held : ndarray, shape (span, span)
        The pairs that each tile holds, wanted or not; -1 for a tile of which none is wanted.
    missing : int
        The wanted pairs that it lacks.
    unsound : int
        The tiles that disagree with their mirror images.
    needs_writing : bool
    """

    held: np.ndarray
    missing: int
    unsound: int
    needs_writing: bool


def survey(stage: str, matrix: Matrix, patches: Sequence[Patch], runner: Runner) -> list[Survey]:
    """Read and count each patch, where `runner` works."""
    size = _TILES_IN_SURVEY // patches[0].span ** 2 if patches else 1
    answers = runner.map(stage, partial(_survey, matrix), runner.batches(patches, size))
    return [answer for batch in answers for answer in batch]


def _survey(matrix: Matrix, patches: Sequence[Patch]) -> list[Survey]:
    found = []
    for patch in patches:
        held = np.full((patch.span, patch.span), -1, np.int32)
        n_missing, unsound, has_gaps = 0, 0, False
        for tile in matrix.tiles(patch):
            values, is_sound = matrix.load(tile)
            blank = np.isnan(values)
            missing = matrix.wanted(tile) & blank
            held[tile.row % patch.span, tile.column % patch.span] = matrix.count(tile, ~blank)
            n_missing += matrix.count(tile, missing)
            unsound += not is_sound
            has_gaps |= bool(missing.any())
        found.append(Survey(held, n_missing, unsound, has_gaps or unsound > 0))
    return found


def shortfall(matrix: Matrix, patches: Sequence[Patch], found: Sequence[Survey]) -> tuple[int, int]:
    """Return how many of the pairs that runs asked for are lacking, and how many they asked for.

    Runs that planned in patches of different spans overlap, so the one that lacks most is given.
    """
    if not patches:
        return 0, 0
    span = patches[0].span
    held = np.full(span * (np.max([(p.row, p.column) for p in patches], axis=0) + 1), -1, np.int32)
    for patch, answer in zip(patches, found, strict=True):
        _square(held, *patch.place)[:] = answer.held
    totals: dict[int, tuple[int, int]] = {}
    for place, count in matrix.asked().items():
        tiles = _square(held, *place)
        lacking = max(count - int(tiles.sum(where=tiles > 0)), 0) if (tiles >= 0).any() else 0
        so_far = totals.get(place[0], (0, 0))
        totals[place[0]] = (so_far[0] + lacking, so_far[1] + count)
    return max(totals.values(), default=(0, 0))


def _square(tiles: np.ndarray, span: int, row: int, column: int) -> np.ndarray:
    return tiles[row * span : (row + 1) * span, column * span : (column + 1) * span]


@dataclass(frozen=True)
class TileFiller:
    """Reads a tile's two blocks from the store, and writes its missing distances there."""

    descriptor: Any
    queries: Descriptions
    references: Descriptions
    matrix: Matrix

    def __call__(self, patches: Sequence[Patch]) -> float:
        """Fill `patches`, and return the seconds spent inside the descriptor's distance."""
        return sum(self._fill(tile) for patch in patches for tile in self.matrix.tiles(patch))

    def _fill(self, tile: Tile) -> float:
        values, is_sound = self.matrix.load(tile)
        missing = self.matrix.wanted(tile) & np.isnan(values)
        if is_sound and not missing.any():
            return 0.0
        on_diagonal = tile.row == tile.column and self.matrix.reference is None
        folded = on_diagonal and self.matrix.mirrored
        seconds = 0.0
        for rows, queries, columns, references in self._blocks(tile, missing, folded):
            needed = missing[np.ix_(rows, columns)]
            for top, side in cover_triangle(needed) if folded else cover(needed):
                left = queries.take(top)
                right = left if top is side else references.take(side)
                started = time.perf_counter()
                part = self._compare(left, right)
                seconds += time.perf_counter() - started
                values[np.ix_(rows[top], columns[side])] = part
                if folded:
                    values[np.ix_(columns[side], rows[top])] = part.T
        if on_diagonal:
            itself = np.flatnonzero(missing.diagonal())
            values[itself, itself] = 0
        self.matrix.save(tile, values)
        return seconds

    def _blocks(
        self, tile: Tile, missing: np.ndarray, folded: bool
    ) -> Iterator[tuple[np.ndarray, Block, np.ndarray, Block]]:
        """Yield the rows that lack a pair and their block, with each piece of such columns."""
        rows, columns = np.flatnonzero(missing.any(axis=1)), np.flatnonzero(missing.any(axis=0))
        if not len(rows):
            return
        queries = self.queries.block(tile.row * self.matrix.size + rows)
        if folded:
            yield rows, queries, rows, queries
            return
        slots, stored = tile.column * self.matrix.size + columns, self.references
        size = max(power_of_two_below(_PIECE_BYTES / stored.item_bytes), stored.chunk)
        for piece in by_chunk(slots, size).values():
            yield rows, queries, columns[piece], stored.block(slots[piece])

    def _compare(self, left: Block, right: Block) -> np.ndarray:
        part = compare(self.descriptor, left, right)
        if left is not right:
            return part
        upper = np.triu(part, 1)
        if not np.allclose(upper, np.tril(part, -1).T, rtol=0.01, atol=0.01 * part.max() + 1e-4):
            raise InputError(
                f"The descriptor {self.descriptor.name!r} says that it is symmetric, but its "
                "distances are not. Set symmetric = False."
            )
        return upper + upper.T


def cover(mask: np.ndarray) -> Iterator[Rectangle]:
    """Yield rectangles that hold each true entry of `mask` once, and no other."""
    for rows in _alike_rows(mask):
        yield rows, np.flatnonzero(mask[rows[0]])


def cover_triangle(mask: np.ndarray) -> Iterator[Rectangle]:
    """Cover one triangle of a symmetric mask. A square on the diagonal has one array twice."""
    remaining = np.ones(len(mask), bool)
    for rows in _alike_rows(mask):
        remaining[rows] = False
        if mask[rows[0], rows[0]]:
            yield from _halves(rows)
        if len(columns := np.flatnonzero(mask[rows[0]] & remaining)):
            yield rows, columns


def _alike_rows(mask: np.ndarray) -> list[np.ndarray]:
    alike: dict[bytes, list[int]] = {}
    for row in np.flatnonzero(mask.any(axis=1)).tolist():
        alike.setdefault(mask[row].tobytes(), []).append(row)
    return [np.array(rows) for rows in alike.values()]


def _halves(items: np.ndarray) -> Iterator[Rectangle]:
    if len(items) > _SMALLEST_SQUARE:
        first, second = np.array_split(items, 2)
        yield first, second
        yield from _halves(first)
        yield from _halves(second)
    elif len(items) > 1:
        yield items, items


@dataclass(frozen=True)
class NearestFinder:
    """Reduces stored tiles to each query's `k` nearest references, under each row of `weights`."""

    matrices: Sequence[Matrix]
    references: np.ndarray
    weights: np.ndarray
    k: int

    def __call__(self, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return positions in `references`, and distances, each (n_weights, n_queries, k)."""
        shape = (len(self.weights), len(queries), self.k)
        positions, distances = np.zeros(shape, np.int64), np.full(shape, np.inf)
        size = max(matrix.size for matrix in self.matrices)
        for columns in by_chunk(self.references, size).values():
            rectangle = (queries, self.references[columns])
            tiles = [matrix.read([rectangle])[0] for matrix in self.matrices]
            for held, best, weights in zip(positions, distances, self.weights, strict=True):
                combined = sum(w * tile for w, tile in zip(weights, tiles, strict=True) if w)
                _merge(held, best, columns, np.broadcast_to(combined, tiles[0].shape))
        return positions, distances


def _merge(held: np.ndarray, best: np.ndarray, columns: np.ndarray, tile: np.ndarray) -> None:
    """Update each row's nearest in place. Ties go to the earlier reference, whatever the tiling."""
    n, k = held.shape
    limit = best[:, -1:]
    if np.isinf(limit).any() and tile.shape[1] >= k:
        limit = np.partition(tile, k - 1, axis=1)[:, k - 1 : k]
    new_rows, new_columns = np.nonzero(tile <= limit)
    rows = np.concatenate([np.repeat(np.arange(n), k), new_rows])
    positions = np.concatenate([held.ravel(), columns[new_columns]])
    distances = np.concatenate([best.ravel(), tile[new_rows, new_columns]])
    order = np.lexsort((positions, distances, rows))
    kept = order[np.searchsorted(rows[order], np.arange(n))[:, None] + np.arange(k)]
    held[:], best[:] = positions[kept], distances[kept]
