"""The stretches and places that are most like one example."""

import functools
import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ddlearn.cells.descriptors import COLOUR, FLOW, PEAKS, activity
from ddlearn.cells.grid import STEP_SECONDS, Cells, Grid, joined, length_of, sliced
from ddlearn.cells.pooling import Regions, overlaps, pool
from ddlearn.detection.scoring import allowed_cells, best_regions, masked
from ddlearn.detection.templates import cosines
from ddlearn.errors import InputError
from ddlearn.events import Box, Zones
from ddlearn.parallel import Runner
from ddlearn.recordings.footage import FootageFile
from ddlearn.recordings.recording import Log
from ddlearn.recordings.stored import IndexedRecording

LONGEST_EXAMPLE = 60.0
"""Seconds."""

_NAMES = ("flow", "peaks", "colour")
_SIZES = (0.2, 0.3, 0.4, 0.6, 1.0)
_SHORTEST_WINDOW, _LONGEST_WINDOW = 3, 25
_SMALLER_COPIES = (0.55, 0.3)
_STEPS_IN_TASK, _CELLS_AT_ONCE, _WINDOWS_AT_ONCE = 9000, 2_000_000, 32
_LEAST_SHARE = 0.25  # of the example's change: footage with less is not read
_MOMENT_WEIGHTS = np.array([1, 2, 2], np.float32)[:, None]  # the order of things tells most
_FAINT = 0.1  # in cells that change fully
_PEAKS, _HUES = 1.0, 2.0


class Query(NamedTuple):
    """An example at one or more scales.

    Attributes
    ----------
    window : int
        Its length in steps.
    moments : ndarray, shape (scales, 3, features)
    changes : ndarray, shape (scales,)
        The share of a frame that it changes.
    grid : Grid
        That of its file.
    """

    window: int
    moments: np.ndarray
    changes: np.ndarray
    grid: Grid


class Hit(NamedTuple):
    """A stretch and a place, with a likeness to the example of up to 1."""

    file: str
    start: float
    end: float
    box: Box
    score: float


def query_of(
    example: FootageFile | IndexedRecording, start: float, end: float | None, box: Box | None
) -> Query:
    """Describe part of a file. What fills its frame is also described as if further away."""
    if start < 0 or (end is not None and end <= start):
        raise InputError(
            f"The example must end after it starts, at 0 s or later: not {start:g} to {end}."
        )
    if (example.steps * STEP_SECONDS if end is None else end) - start > LONGEST_EXAMPLE:
        raise InputError(
            f"{example.id}: an example can last up to {LONGEST_EXAMPLE:g} s. Pick a few seconds "
            "with --start and --end."
        )
    first = round(start / STEP_SECONDS)
    steps_asked = round((end or start + LONGEST_EXAMPLE) / STEP_SECONDS) - first
    first = max(first - (steps_asked < 2), 0)  # a moment is widened on both sides
    stop = first + max(steps_asked, _SHORTEST_WINDOW)
    if not (blocks := list(example.blocks(first, stop, _NAMES, Log()))):
        raise InputError(f"{example.id} ends before {start:g} s, where the example starts.")
    cells = masked(joined(blocks), allowed_cells(Zones(box), example.grid, example.id))
    steps = _liveliest_window(cells)
    if not cells["flow"][steps].any():
        raise InputError(
            f"Nothing moves in the example from {example.id}, and search compares motion."
        )
    copies = [sliced(cells, steps)]
    if isinstance(example, FootageFile) and box is None and _is_large(copies[0]):
        for scale in _SMALLER_COPIES:
            smaller = example.describe(first, stop, Log(), scale=scale)
            copies.append(sliced(joined([part.cells for part in smaller]), steps))
    copies = [copy for copy in copies if copy["flow"].any()]
    changes = np.array([activity(copy["flow"]).mean() for copy in copies])
    return Query(
        len(steps), np.array([_moments_of(copy) for copy in copies]), changes, example.grid
    )


def search_recordings(
    query: Query, recordings: Sequence[IndexedRecording], count: int, runner: Runner
) -> list[Hit]:
    """Return the best `count` hits, of which no two overlap in time."""
    tasks = [
        (one, start, min(start + _STEPS_IN_TASK, one.steps))
        for one in recordings
        for start in range(0, one.steps, _STEPS_IN_TASK)
    ]
    sizes = [round((stop - start) * STEP_SECONDS) for _, start, stop in tasks]
    search = partial(_search, query, count)
    found = runner.map("search footage", search, tasks, sizes=sizes, unit="seconds")
    return _apart([hit for hits in found for hit in hits], count)


def _search(query: Query, count: int, task: tuple[IndexedRecording, int, int]) -> list[Hit]:
    recording, start, stop = task
    grid, reach = recording.grid, query.window // 2
    scales = 1 if grid == query.grid else None  # in its own camera, an example keeps its size
    moments, least = query.moments[:scales], _LEAST_SHARE * query.changes[:scales].min()
    change = np.pad(recording.series("activity"), reach, "edge")[start : stop + 2 * reach]
    means = np.convolve(change, np.ones(query.window) / query.window, "valid")
    middles = start + np.flatnonzero(means >= least)
    if not len(middles):
        return []
    windows = np.clip(middles[:, None] + np.arange(-reach, reach + 1), 0, recording.steps - 1)
    regions, parts = _regions(grid.shape), []
    size = _CELLS_AT_ONCE // (math.prod(grid.shape) * query.window)
    for batch in np.split(windows, range(size, len(windows), size)):
        steps, places = np.unique(batch, return_inverse=True)
        cells, places = recording.take(steps, _NAMES), places.reshape(batch.shape)
        for some in np.split(places, range(_WINDOWS_AT_ONCE, len(places), _WINDOWS_AT_ONCE)):
            first, last = some[0, 0], some[-1, -1]
            features = _features(sliced(cells, slice(first, last + 1)), regions)
            parts.append(_likeness(moments, features, some - first))
    scores, hits = np.vstack(parts), []
    values = scores.max(axis=1)
    chosen = _highest_apart(middles, values, query.window, count + 2)  # those at the ends may yield
    steps, places = np.unique(windows[chosen], return_inverse=True)
    flows = recording.take(steps, ["flow"])["flow"][places.reshape(-1, query.window)]
    for at, flow in zip(chosen, flows, strict=True):
        _, boxes = best_regions(scores[at, None], regions, flow, np.ones(grid.shape, bool))
        times = np.array([middles[at] - reach, middles[at] + reach + 1]) * STEP_SECONDS
        begins, ends = np.clip(times, 0, recording.seconds).round(3).tolist()
        box = Box(*grid.to_pixels(boxes[0]).round().astype(int).tolist())
        hits.append(Hit(recording.id, begins, ends, box, round(float(values[at]), 4)))
    return hits


def _highest_apart(middles: np.ndarray, values: np.ndarray, window: int, count: int) -> list[int]:
    """Return the positions of the best windows that do not overlap."""
    is_free, chosen = np.ones(len(values), bool), []
    for _ in range(count):
        if is_free.any():
            chosen.append(int(np.where(is_free, values, -np.inf).argmax()))
            is_free &= np.abs(middles - middles[chosen[-1]]) >= window
    return chosen


def _likeness(wanted: np.ndarray, features: np.ndarray, windows: np.ndarray) -> np.ndarray:
    """Return 1 less the squared distance to the example, relative to the size of both.

    Parameters
    ----------
    wanted : ndarray, shape (scales, 3, features)
    features : ndarray, shape (steps, regions, features)
    windows : ndarray, shape (windows, window)
        Each window's steps.

    Returns
    -------
    ndarray, shape (windows, regions)
    """
    steps, places, width = features.shape
    is_step = (windows[..., None] == np.arange(steps)).astype(np.float32)
    mixes = (_MOMENT_WEIGHTS * cosines(windows.shape[1]) @ is_step).transpose(1, 0, 2)
    moments = (mixes.reshape(-1, steps) @ features.reshape(steps, -1)).reshape(
        len(mixes), -1, width
    )
    products = (moments @ wanted.transpose(1, 2, 0)).sum(axis=0)
    squares = np.einsum("mnf,mnf->n", moments, moments)[:, None] + np.square(wanted).sum(
        axis=(1, 2)
    )
    return (2 * products / squares).max(axis=1).reshape(-1, places)


@functools.lru_cache(maxsize=8)
def _regions(shape: tuple[int, int]) -> Regions:
    by_side = {max(round(size * min(shape)), 1): size for size in _SIZES}
    return Regions(shape, tuple(by_side.values()))


def _features(cells: Cells, regions: Regions) -> np.ndarray:
    pooled = pool(cells, regions, _NAMES)
    amounts, peaks = FLOW.finish(pooled["flow"]), PEAKS.finish(pooled["peaks"])
    areas = np.square(regions.boxes[:, 2:3], dtype=np.float32)
    total = np.sqrt(np.einsum("srk,srk->sr", amounts, amounts)[..., None] + _FAINT / areas)
    hues = COLOUR.finish(pooled["colour"])[..., :-2]
    peaks -= peaks.mean(axis=-1, keepdims=True)
    return np.concatenate([2 * amounts, amounts / total, _PEAKS * peaks, _HUES * hues], axis=-1)


def _liveliest_window(cells: Cells) -> np.ndarray:
    """Return an odd number of steps in a row: about all of them, or the liveliest."""
    change = activity(cells["flow"]).sum(axis=(1, 2))
    window = min(max(len(change) - 1 | 1, _SHORTEST_WINDOW), _LONGEST_WINDOW)
    sums = np.convolve(change, np.ones(min(window, len(change))), "valid")
    return np.minimum(sums.argmax() + np.arange(window), len(change) - 1)


def _moving_box(cells: Cells) -> np.ndarray:
    """Return the box, in cells, that holds most of the change."""
    change = activity(cells["flow"]).sum(axis=0)
    shares = (np.cumsum(change.sum(axis=axis)) / change.sum() for axis in (0, 1))
    (left, right), (top, bottom) = (np.searchsorted(one, [0.05, 0.95]) for one in shares)
    return np.array([left, top, right - left + 1, bottom - top + 1])


def _is_large(cells: Cells) -> bool:
    return bool(_moving_box(cells)[2:].max() >= 0.6 * min(cells["flow"].shape[1:3]))


def _moments_of(cells: Cells) -> np.ndarray:
    _, rows, columns, _ = cells["flow"].shape
    regions = _regions((rows, columns))
    region = overlaps(regions.boxes, _moving_box(cells)).argmax()
    return _MOMENT_WEIGHTS * cosines(length_of(cells)) @ _features(cells, regions)[:, region]


def _apart(hits: list[Hit], count: int) -> list[Hit]:
    kept: list[Hit] = []
    for hit in sorted(hits, key=lambda hit: (-hit.score, hit.file, hit.start)):
        if not any(k.file == hit.file and k.start < hit.end and hit.start < k.end for k in kept):
            kept.append(hit)
            if len(kept) == count:
                break
    return kept
