"""The stretches and places that are most like one example."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ddlearn.cells.descriptors import COLOUR, FLOW, PEAKS, activity
from ddlearn.cells.grid import STEP_SECONDS, Cells, joined, length_of, sliced
from ddlearn.cells.pooling import Regions, overlaps, pool
from ddlearn.detection.scoring import allowed_cells, best_regions, masked, read_in_context
from ddlearn.detection.templates import cosines
from ddlearn.errors import InputError
from ddlearn.events import Box, Zones
from ddlearn.parallel import Runner
from ddlearn.recordings.footage import FootageFile
from ddlearn.recordings.recording import CHUNK, Log, Piece, cut
from ddlearn.recordings.stored import IndexedRecording

LONGEST_EXAMPLE = 60.0
"""Seconds."""

_NAMES = ("flow", "peaks", "colour")
_SIZES = (0.2, 0.3, 0.4, 0.6, 1.0)
_SHORTEST_WINDOW, _LONGEST_WINDOW = 3, 25
_SMALLER_COPIES = (0.55, 0.3)
_LEAST_SHARE = 0.1  # of the example's change: footage with less is not read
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
    change : float
        The least share of a frame that it changes, at any of the scales.
    """

    window: int
    moments: np.ndarray
    change: float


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
    stop = max(first + 1, round((end or start + LONGEST_EXAMPLE) / STEP_SECONDS))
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
    change = min(float(activity(copy["flow"]).mean()) for copy in copies)
    return Query(len(steps), np.array([_moments_of(copy) for copy in copies]), change)


def search_recordings(
    query: Query, recordings: Sequence[IndexedRecording], count: int, runner: Runner
) -> list[Hit]:
    """Return the best `count` hits, of which no two overlap in time."""
    pieces = cut([Piece(at, 0, one.steps) for at, one in enumerate(recordings)], runner.threads)
    by_recording = [
        [piece for piece in pieces if piece.position == at] for at in range(len(recordings))
    ]
    tasks = [
        (recording, own[at : at + 12])
        for recording, own in zip(recordings, by_recording, strict=True)
        for at in range(0, len(own), 12)
    ]
    sizes = [sum(piece.seconds for piece in own) for _, own in tasks]
    found = runner.map(
        "search footage", partial(_search, query, count), tasks, sizes=sizes, unit="seconds"
    )
    return _apart([hit for hits in found for hit in hits], count)


def _search(query: Query, count: int, task: tuple[IndexedRecording, list[Piece]]) -> list[Hit]:
    recording, pieces = task
    regions, reach, hits = Regions(recording.grid.shape, _SIZES), query.window // 2, []
    everywhere = np.ones(recording.grid.shape, bool)
    change = np.convolve(
        np.pad(recording.series("activity"), reach, "edge"), np.ones(query.window), "valid"
    )
    is_lively = change >= _LEAST_SHARE * query.window * query.change
    for start, stop in _lively_stretches(is_lively, pieces[0].start, pieces[-1].stop):
        for first, cells in read_in_context(recording, start, stop, _NAMES, reach, Log()):
            lively = np.flatnonzero(is_lively[first : first + length_of(cells) - 2 * reach])
            scores = np.full((length_of(cells) - 2 * reach, len(regions.boxes)), -1, np.float32)
            scores[lively] = _likeness(query, cells, regions, lively)
            best, boxes = best_regions(scores, regions, cells["flow"], everywhere)
            values = scores[np.arange(len(best)), best]
            around = np.pad(values, 1, constant_values=-1)
            for step in np.flatnonzero(
                (values > 0) & (values > around[:-2]) & (values >= around[2:])
            ):
                times = np.array([first + step - reach, first + step + reach + 1]) * STEP_SECONDS
                begins, ends = np.clip(times, 0, recording.seconds).round(3).tolist()
                box = Box(*recording.grid.to_pixels(boxes[step]).round().astype(int).tolist())
                hits.append(Hit(recording.id, begins, ends, box, round(float(values[step]), 4)))
    return _apart(hits, count + 2)  # one at each end may yield to a better one beyond it


def _lively_stretches(is_lively: np.ndarray, start: int, stop: int) -> Iterator[tuple[int, int]]:
    steps = np.flatnonzero(is_lively[start:stop]) + start
    for run in np.split(steps, np.flatnonzero(np.diff(steps) > CHUNK) + 1):
        if len(run):
            yield int(run[0]), int(run[-1]) + 1


def _likeness(query: Query, cells: Cells, regions: Regions, starts: np.ndarray) -> np.ndarray:
    """Return 1 less each window's squared distance to the example, relative to both their sizes."""
    steps, inverse = np.unique(starts[:, None] + np.arange(query.window), return_inverse=True)
    features = _features(sliced(cells, steps), regions)
    mixes = np.zeros((len(starts), len(_MOMENT_WEIGHTS), len(steps)), np.float32)
    weights = _MOMENT_WEIGHTS * cosines(query.window)
    mixes[np.arange(len(starts))[:, None], :, inverse.reshape(-1, query.window)] = weights.T
    _, places, width = features.shape
    moments = (mixes @ features.reshape(len(steps), places * width)).reshape(
        *mixes.shape[:2], places, width
    )
    products = (moments @ query.moments.transpose(1, 2, 0)).sum(axis=1)
    squares = np.einsum("wmrf,wmrf->wr", moments, moments)[..., None]
    return (2 * products / (squares + np.square(query.moments).sum(axis=(1, 2)))).max(axis=2)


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
    regions = Regions((rows, columns), _SIZES)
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
