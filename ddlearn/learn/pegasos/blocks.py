"""Training pairs from a set too large for its matrix, read block by block."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from ddlearn.learn.pegasos.checks import check_distances
from ddlearn.learn.pegasos.constraints import ListedSets, NearestSets, Sets
from ddlearn.learn.pegasos.nearest import shortlist
from ddlearn.learn.pegasos.pairs import SHORTLIST, normaliser

Request = tuple[np.ndarray, np.ndarray]
Reader = Callable[[list[Request]], Iterable[np.ndarray]]

_RUN = 16  # short runs reach many classes, even where the items lie class by class
_SAMPLED_PAIRS = (2**17, 2**19)
_SAMPLED_CLASSMATES = 32


class BlockPairs:
    """A seeded sample of rectangles, and the classmates of the items in their rows.

    Only those items are anchors, so memory is bounded by the sample and not by the set.

    Parameters
    ----------
    read : callable
        Called twice: for the rectangles, then for the within-class blocks.
    codes, units : ndarray of int, shape (n,)
    k : ndarray of int, shape (n_classes,)
        The size of the representative sets.
    n_pairs : int
        How many pairs training will draw.
    block : int
        The longest side of a request.
    rng : Generator
    """

    def __init__(
        self,
        read: Reader,
        codes: np.ndarray,
        units: np.ndarray,
        *,
        k: np.ndarray,
        n_pairs: int,
        block: int,
        rng: np.random.Generator,
    ) -> None:
        requests = _rectangles(codes, int(np.clip(n_pairs, *_SAMPLED_PAIRS)), min(_RUN, block), rng)
        rows, columns, table = _flatten(requests, _checked(read, requests))
        self.scales = normaliser([table[rows != columns]])

        # Anchors are numbered class by class, which is the order their classmates are read in.
        keys = codes[rows] * len(codes) + rows
        between = np.flatnonzero(codes[rows] != codes[columns])
        between = between[np.argsort(keys[between], kind="stable")]
        anchor_keys, counts = np.unique(keys[between], return_counts=True)
        self.codes, anchors = np.divmod(anchor_keys, len(codes))
        self._others = ListedSets(table[between], counts)

        strips = [
            (rows, np.flatnonzero(codes == code))
            for code in np.unique(self.codes)
            for rows in _split(anchors[self.codes == code], block)
        ]
        requests = [(rows, part) for rows, members in strips for part in _split(members, block)]
        blocks = _checked(read, requests)
        candidates, samples = [], []
        for rows, members in strips:
            chosen = rng.permutation(members)[:_SAMPLED_CLASSMATES]
            parts = (
                (next(blocks), units[rows, None] != units[part], np.isin(part, chosen))
                for part in _split(members, block)
            )
            nearest, sample = _reduce_strip(parts, 1 / self.scales, int(k[codes[rows[0]]]))
            candidates.append(nearest)
            samples.append(sample)
        next(blocks, None)  # lets the reader finish
        self._candidates, self._classmates = ListedSets.join(candidates), ListedSets.join(samples)

    def classmates(self) -> Sets:  # noqa: D102
        return self._classmates

    def nearest_classmates(self, k: np.ndarray, active: np.ndarray) -> Sets:  # noqa: D102
        return NearestSets(self._candidates, k[self.codes])

    def others(self) -> Sets:  # noqa: D102
        return self._others


def _rectangles(
    codes: np.ndarray, n_pairs: int, side: int, rng: np.random.Generator
) -> list[Request]:
    runs = _split(np.arange(len(codes)), side)
    n_cells = len(runs) ** 2
    cells = set(rng.choice(n_cells, min(n_cells, -(-n_pairs // side**2)), replace=False).tolist())
    for code in np.unique(codes):  # however rare a class is, it gets an anchor
        row, column = (rng.choice(np.flatnonzero(at)) for at in (codes == code, codes != code))
        cells.add(row // side * len(runs) + column // side)
    return [(runs[cell // len(runs)], runs[cell % len(runs)]) for cell in sorted(cells)]


def _split(items: np.ndarray, size: int) -> list[np.ndarray]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def _checked(read: Reader, requests: list[Request]) -> Iterator[np.ndarray]:
    for (rows, columns), block in zip(requests, read(requests), strict=True):
        yield check_distances(block, n_query=len(rows), n_reference=len(columns))


def _flatten(
    requests: list[Request], blocks: Iterable[np.ndarray]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return (
        np.concatenate([np.repeat(rows, len(columns)) for rows, columns in requests]),
        np.concatenate([np.tile(columns, len(rows)) for rows, columns in requests]),
        np.concatenate([block.reshape(-1, block.shape[2]) for block in blocks]),
    )


def _reduce_strip(
    parts: Iterable[tuple[np.ndarray, np.ndarray, np.ndarray]], factors: np.ndarray, k: int
) -> tuple[ListedSets, ListedSets]:
    """Reduce (distances, eligible pairs, sampled columns) to a shortlist and a sample per row."""
    held: list[tuple[np.ndarray, np.ndarray]] = []
    sampled = []
    for block, eligible, chosen in parts:
        sampled.append((block[:, chosen], eligible[:, chosen]))
        block, eligible = _side_by_side([*held, (block, eligible)])
        kept = shortlist(block, eligible, factors, k=k, limit=k + SHORTLIST)
        front = np.argsort(~kept, axis=1, kind="stable")[:, : kept.sum(axis=1).max()]
        rows = np.arange(len(block))[:, None]
        held = [(block[rows, front], kept[rows, front])]
    return ListedSets.where(*held[0]), ListedSets.where(*_side_by_side(sampled))


def _side_by_side(parts: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    blocks, masks = zip(*parts, strict=True)
    return np.concatenate(blocks, axis=1), np.concatenate(masks, axis=1)
