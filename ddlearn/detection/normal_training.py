"""Learning what is normal.

Each quarter of the footage gives a dictionary of a fixed size, and the model holds all four. So
each quarter can be scored by the other three, which sets the threshold at no further training.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ddlearn.cells.grid import STEP_SECONDS, Cells, Grid
from ddlearn.detection.elementary import DISTANCES, NAMES, REACH, elementary_vectors
from ddlearn.detection.examples import FOLDS, Part, deal, group_of, runs_of, sample_of
from ddlearn.detection.normal import Dictionary, NormalScorer, lights_of, places, views_of
from ddlearn.detection.scoring import LOWEST, read_in_context
from ddlearn.detection.thresholds import level_for_rate, peaks_of
from ddlearn.detection.training import Trained, map_parts, too_short
from ddlearn.errors import InputError
from ddlearn.learn.codebook import cover, nearest_words
from ddlearn.parallel import Runner
from ddlearn.recordings.marks import Marked
from ddlearn.recordings.recording import Log, Piece, cut

PER_HOUR = 1.0

_WORDS, _VIEWS, _LIGHTS = 128, 8, 24  # in each quarter
_VECTORS, _SAMPLE_MINUTES = 12_000, 60  # likewise
_MARGIN = 1.0  # seconds around a marked event
_LEAST_STEPS = 2 * FOLDS
# Where footage is too short to show a rate, the threshold rises by this share for each factor of e
# that is lacking. A slope measured on so little would be noise.
_PROJECTION = 0.075
_RARE, _QUIETEST = 0.001, 0.4  # of the steps; of the least reach of a distance
_OTHER_VIEW = 0.35  # of the likeness that held-out footage has


class _Sample(NamedTuple):
    """Rows of each kind: as they were drawn from some footage, or the few that cover those."""

    vectors: list[np.ndarray]
    views: np.ndarray
    lights: np.ndarray


def train_normal(
    marked: Sequence[Marked], runner: Runner, *, per_hour: float | None = None, seed: int = 0
) -> Trained:
    """Learn from all watched time that is not marked. A score of 0 is the threshold."""
    grid, rate, parts = _one_grid(marked), per_hour or PER_HOUR, _parts_of(marked)
    rng, folds = np.random.default_rng(seed), sorted({part.fold for part in parts})
    covers = {f: _covered([p for p in parts if p.fold == f], runner, rng) for f in folds}
    words = {fold: own.vectors for fold, own in covers.items()}
    seen = {
        fold: [np.zeros((len(places(grid).boxes), len(w)), bool) for w in own]
        for fold, own in words.items()
    }
    found = map_parts(runner, "learn each place", partial(_where_seen, words), parts)
    for part, tables in zip(parts, found, strict=True):
        for table, bits in zip(seen[part.fold], tables, strict=True):
            table |= np.unpackbits(bits, count=table.size).reshape(table.shape) > 0

    def without(left_out: int | None, gains: np.ndarray) -> NormalScorer:
        kept = [fold for fold in words if fold != left_out]
        dictionaries = [
            Dictionary(
                np.vstack([words[f][d] for f in kept]), np.hstack([seen[f][d] for f in kept])
            )
            for d in range(len(DISTANCES))
        ]
        views = np.vstack([covers[fold].views for fold in kept])
        lights = np.vstack([covers[fold].lights for fold in kept])
        return NormalScorer(grid, dictionaries, views, lights, -1.0, gains, np.ones(len(DISTANCES)))

    even = np.ones((len(places(grid).boxes), len(DISTANCES)), np.float32)
    sample = sample_of(parts, FOLDS * _SAMPLE_MINUTES, rng)
    gains = _gains({fold: without(fold, even) for fold in folds}, sample, runner)
    task = partial(_held_out, {fold: without(fold, gains) for fold in folds})
    distances, likeness = zip(
        *map_parts(runner, "score held-out footage", task, parts), strict=True
    )
    hours = sum(map(len, distances)) * STEP_SECONDS / 3600
    usual = np.concatenate(likeness)
    scorer = replace(
        without(None, gains),
        least_likeness=_least_likeness(usual[~np.isnan(usual)]),
        thresholds=_thresholds(distances, rate * hours),
    )
    held_out = [np.full((one.recording.steps, 1), LOWEST) for one in marked]
    for part, own in zip(parts, distances, strict=True):
        held_out[part.position][part.start : part.stop, 0] = scorer.scaled(own).max(axis=1)
    return Trained(scorer, held_out, too_short(rate, hours))


def _one_grid(marked: Sequence[Marked]) -> Grid:
    first = marked[0].recording
    for other in (one.recording for one in marked if one.recording.grid != first.grid):
        sizes = [f"{r.id} is {r.grid.width} × {r.grid.height}" for r in (first, other)]
        raise InputError(f"What is normal is learned for one camera, but {' and '.join(sizes)}.")
    return first.grid


def _parts_of(marked: Sequence[Marked]) -> list[Part]:
    """Hold out recordings or groups if there are enough, and else quarters of the time."""
    clear = [one.background(margin=_MARGIN) for one in marked]
    before = np.cumsum([0, *map(np.count_nonzero, clear)])
    if before[-1] < _LEAST_STEPS:
        raise InputError(
            f"Learning what is normal needs at least {_LEAST_STEPS * STEP_SECONDS:g} s of unmarked "
            f"footage, and there are {before[-1] * STEP_SECONDS:g}. Hours are better."
        )
    groups = [group_of(one) for one in marked]
    in_time = len({group for group, own in zip(groups, clear, strict=True) if own.any()}) < FOLDS
    parts = []
    for position, (one, own) in enumerate(zip(marked, clear, strict=True)):
        quarters = (before[position] + np.cumsum(own) - 1).clip(0) * FOLDS // before[-1] * in_time
        runs = runs_of(own, (np.flatnonzero(np.diff(quarters)) + 1).tolist())
        parts += [
            Part(position, one.recording, start, stop, int(quarters[start]), own[start:stop], [])
            for _, start, stop in cut([Piece(position, *run) for run in runs])
        ]
    if in_time:
        return parts
    folds = deal([groups[p.position] for p in parts], [(0, p.stop - p.start) for p in parts], FOLDS)
    return [part._replace(fold=fold) for part, fold in zip(parts, folds, strict=True)]


def _covered(parts: list[Part], runner: Runner, rng: np.random.Generator) -> _Sample:
    """Return one fold's words for each distance, of which the first is zero, views and lights."""
    sample = sample_of(parts, _SAMPLE_MINUTES, rng)
    density = _VECTORS / sum(part.stop - part.start for part in sample)
    draw = partial(_draw, density, int(rng.integers(2**31)))
    vectors, views, lights = zip(*map_parts(runner, "sample motion", draw, sample), strict=True)
    words = [cover(np.vstack(own), _WORDS) for own in zip(*vectors, strict=True)]
    means = cover(np.vstack(views), _VIEWS)
    return _Sample(
        [np.pad(own, [(1, 0), (0, 0)]) for own in words],
        means / np.linalg.norm(means, axis=1, keepdims=True),
        cover(np.vstack(lights), _LIGHTS),
    )


def _blocks(part: Part) -> Iterator[Cells]:
    runs = read_in_context(part.recording, part.start, part.stop, NAMES, REACH, Log())
    return (cells for _, cells in runs)


def _draw(density: float, seed: int, part: Part) -> _Sample:
    """Draw about `density` vectors for each step, the livelier the likelier."""
    rng, drawn, glimpses = np.random.default_rng([seed, part.position, part.start]), [], []
    for cells in _blocks(part):
        own = []
        for vectors, _ in elementary_vectors(cells, places(part.recording.grid)):
            rows = vectors.reshape(-1, vectors.shape[-1])
            keys = np.einsum("nk,nk->n", rows, rows) / np.square(rng.exponential(size=len(rows)))
            own.append(rows[np.argsort(-keys)[: round(density * len(vectors)) + 1]])
        drawn.append(own)
        glimpses.append(cells["appearance"][REACH:-REACH:25])
    looks, by_distance = np.vstack(glimpses), zip(*drawn, strict=True)
    return _Sample([np.vstack(own) for own in by_distance], views_of(looks), lights_of(looks))


def _where_seen(words: dict[int, list[np.ndarray]], part: Part) -> list[np.ndarray]:
    """Return, for each distance, which words the part shows where: (places, words), as bits."""
    regions, own = places(part.recording.grid), words[part.fold]
    seen = [np.zeros((len(regions.boxes), len(known)), bool) for known in own]
    for cells in _blocks(part):
        is_frozen = not cells["flow"].any()
        for table, known, (vectors, counts) in zip(
            seen, own, elementary_vectors(cells, regions), strict=True
        ):
            moves = np.asarray(vectors.any(axis=-1))
            table[moves.nonzero()[1], nearest_words(vectors[moves], known)] = True
            table[:, 0] |= (~moves[counts]).any(axis=0) | is_frozen
    return [np.packbits(table) for table in seen]


def _gains(scorers: dict[int, NormalScorer], parts: list[Part], runner: Runner) -> np.ndarray:
    """Go halfway to giving each place a threshold of its own, or less far on under an hour."""
    steps = sum(part.stop - part.start for part in parts)
    count = math.ceil(_RARE * steps)
    tops = map_parts(runner, "compare places", partial(_greatest, scorers, count), parts)
    least = [_QUIETEST * distance.least_reach for distance in DISTANCES]
    rare = np.maximum(np.sort(np.vstack(tops), axis=0)[-count], least)
    trust = min(steps * STEP_SECONDS / 3600, 1)
    return ((rare.max(axis=0) / rare) ** (trust / 2)).astype(np.float32)


def _greatest(scorers: dict[int, NormalScorer], count: int, part: Part) -> np.ndarray:
    """Return each place's greatest held-out distances, shape (up to count, places, 4)."""
    scorer = scorers[part.fold]
    everywhere = np.ones(scorer.grid.shape, bool)
    distances = np.vstack([scorer.distances(cells, everywhere) for cells in _blocks(part)])
    return np.sort(distances, axis=0)[-count:].copy()


def _held_out(scorers: dict[int, NormalScorer], part: Part) -> tuple[np.ndarray, np.ndarray]:
    """Return each step's greatest distances (steps, 4), and its likeness to the known views."""
    scorer, distances, likeness = scorers[part.fold], [], []
    for cells in _blocks(part):
        distances.append(scorer.distances(cells, np.ones(scorer.grid.shape, bool)).max(axis=1))
        likeness.append(scorer.likeness(cells["appearance"][scorer.reach : -scorer.reach]))
    return np.vstack(distances), np.concatenate(likeness)


def _thresholds(distances: Sequence[np.ndarray], allowed: float) -> np.ndarray:
    """Give each distance its share of the allowed alarms, then move all together to meet them."""

    def level(series: list[np.ndarray], count: float) -> float:
        peaks = np.concatenate([peaks_of(values, values > 0) for values in series])
        return level_for_rate(peaks, max(count, 1), 0)

    least = np.array([distance.least_reach for distance in DISTANCES])
    shares = enumerate(distance.share * allowed for distance in DISTANCES)
    own = np.maximum([level([d[:, at] for d in distances], count) for at, count in shares], least)
    together = level([(d / own).max(axis=1) for d in distances], allowed)
    projected = max(1 / allowed, 1) ** _PROJECTION
    return (np.maximum(own * together, least) * projected).astype(np.float32)


def _least_likeness(usual: np.ndarray) -> float:
    """Where the view itself keeps changing, as at sea, it cannot tell cameras apart."""
    typical = float(np.quantile(usual, 0.25)) if len(usual) else 0.0
    return _OTHER_VIEW * typical if typical > 0.4 else -1.0
