"""Computing the distances that a store lacks, and reading them."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ddlearn.clips import Clips
from ddlearn.compute.description import DescriptionPlan, carry_out
from ddlearn.descriptors.identity import key_of
from ddlearn.descriptors.traits import traits_of
from ddlearn.parallel import Runner
from ddlearn.parallel.config import setting
from ddlearn.parallel.tiles import NearestFinder, TileFiller, most_patches, survey
from ddlearn.store import Descriptions, Matrix, Patch, Rectangle
from ddlearn.store.chunks import by_chunk, power_of_two_below
from ddlearn.store.location import size_in_words

_TILE_SIDES = (128, 512)
_BLOCK_BYTES = 128 << 20
_BLOCK_FRAMES = 32_768


@dataclass
class Tally:
    """Pairs computed and reused, summed over descriptors, and the time spent in `distance`."""

    computed: int = 0
    reused: int = 0
    kernel_seconds: float = 0.0


@dataclass
class _Plan:
    """What one descriptor's matrix lacks."""

    descriptor: Any
    matrix: Matrix
    patches: list[Patch] = field(default_factory=list)
    pairs: list[int] = field(default_factory=list)
    totals: dict[tuple[int, int, int], int] = field(default_factory=dict)
    reused: int = 0
    sides: list[DescriptionPlan] = field(default_factory=list)

    @property
    def disk(self) -> int:
        values = sum(self.pairs) * (2 if self.matrix.mirrored else 1)
        return 4 * values + sum(side.disk for side in self.sides)


def ensure_pairs(
    query: Clips,
    reference: Clips,
    descriptors: Sequence[Any],
    runner: Runner,
    rectangles: Sequence[Rectangle] | None = None,
) -> tuple[list[Matrix], Tally]:
    """Make sure that the query's store holds these distances, computing only those it lacks.

    Parameters
    ----------
    query, reference : Clips
    descriptors : list
    runner : Runner
    rectangles : list of (query slots, reference slots), optional
        By default every query with every reference.

    Returns
    -------
    matrices : list of Matrix
        One per descriptor.
    tally : Tally
    """
    rectangles = rectangles or [(query.slots, reference.slots)]
    runner.reach(query.store)
    runner.reach(reference.store)
    plans = [_plan(query, reference, descriptor, rectangles, runner) for descriptor in descriptors]
    tally = Tally(sum(sum(plan.pairs) for plan in plans), sum(plan.reused for plan in plans))
    if tally.computed:
        disk = sum(plan.disk for plan in plans)
        runner.announce(
            f"{tally.computed:,} pairs to compute and {tally.reused:,} to reuse, summed over "
            f"descriptors. That needs about {size_in_words(disk)}."
        )
        query.store.location.check_room(disk)
    carry_out([side for plan in plans for side in plan.sides], runner)
    for plan in (plan for plan in plans if plan.patches):
        runner.hold(query.store)
        described = [side.descriptions for side in plan.sides]
        shape = (len(query.catalog.items), len(reference.catalog.items))
        plan.matrix = plan.matrix.expecting(shape, plan.totals)
        filler = TileFiller(plan.descriptor, described[0], described[-1], plan.matrix)
        # The largest go first, so that the workers end together.
        runs = runner.batches(np.argsort(np.negative(plan.pairs), kind="stable").tolist(), 1)
        batches = [[plan.patches[index] for index in run] for run in runs]
        sizes = [sum(plan.pairs[index] for index in run) for run in runs]
        stage = f"distance-{plan.descriptor.name}"
        tally.kernel_seconds += sum(runner.map(stage, filler, batches, sizes=sizes, unit="pairs"))
    return [plan.matrix for plan in plans], tally


def read_pairs(
    matrices: Sequence[Matrix], rectangles: Sequence[Rectangle], runner: Runner
) -> list[np.ndarray]:
    """Bring stored rectangles to the driver, each of shape (rows, columns, n_descriptors)."""
    shapes = [(len(rows), len(columns), len(matrices)) for rows, columns in rectangles]
    stacks = [np.empty(shape, np.float32) for shape in shapes]

    def read(index: int) -> None:
        for stack, values in zip(stacks, matrices[index].read(rectangles), strict=True):
            stack[:, :, index] = values

    list(runner.map("read-distances", read, range(len(matrices)), on_driver=True))
    return stacks


def nearest(
    matrices: Sequence[Matrix],
    query: Clips,
    reference: Clips,
    weights: np.ndarray,
    k: int,
    runner: Runner,
) -> tuple[np.ndarray, np.ndarray]:
    """Find each query's nearest references on the workers, under each row of `weights`.

    Returns
    -------
    positions, distances : ndarray, shape (n_weights, n_query, k)
    """
    strips = list(by_chunk(query.slots, max(matrix.size for matrix in matrices)).values())
    shape = (len(weights), len(query), k)
    positions, distances = np.empty(shape, np.int64), np.empty(shape)
    for index, found in runner.as_completed(
        "nearest-neighbors",
        NearestFinder(matrices, reference.slots, weights, k),
        [query.slots[strip] for strip in strips],
        sizes=[len(strip) for strip in strips],
        unit="items",
    ):
        positions[:, strips[index]], distances[:, strips[index]] = found
    return positions, distances


def _plan(
    query: Clips, reference: Clips, descriptor: Any, rectangles: Sequence[Rectangle], runner: Runner
) -> _Plan:
    key, location = key_of(descriptor), query.store.location
    is_one_store = query.url == reference.url
    matrix_key = key if is_one_store else f"{key}-{reference.store.id[:12]}"

    def sides() -> list[DescriptionPlan]:
        views = [query, reference]
        if is_one_store:
            newer = max(views, key=lambda view: len(view.catalog.slots("ready")))
            whole = Clips.of(newer.store, newer.catalog)
            views = [whole.select(np.isin(whole.slots, [*query.slots, *reference.slots]))]
        return [DescriptionPlan.of(view, descriptor, key, runner) for view in views]

    matrix = Matrix.open(location, matrix_key)
    if matrix and matrix.reference and matrix.reference != _content(reference, matrix):
        matrix = None  # the references are a copy of that store which has since gone its own way
    described = []
    if matrix is None:
        described = sides()
        runner.hold(query.store)
        tile = _tile_size(descriptor, described[0].descriptions, runner.threads, query, reference)
        mirrored = is_one_store and traits_of(descriptor).symmetric
        matrix = Matrix.create(location, matrix_key, tile=tile, mirrored=mirrored)
    if not is_one_store:
        matrix = Matrix(matrix.array, matrix.mirrored, _content(reference))
    plan = _survey(_Plan(descriptor, matrix), rectangles, runner)
    if plan.patches:
        plan.sides = described or sides()
    return plan


def _content(reference: Clips, matrix: Matrix | None = None) -> dict[str, Any]:
    """Digest what the slots of a store hold: all of them, or those that `matrix` knew."""
    items = reference.catalog.items
    count = matrix.reference["slots"] if matrix and matrix.reference else len(items)
    digests = [item.digest if item.state == "ready" else None for item in items[:count]]
    return {"slots": count, "digest": hashlib.sha256(repr(digests).encode()).hexdigest()[:24]}


def _survey(plan: _Plan, rectangles: Sequence[Rectangle], runner: Runner) -> _Plan:
    matrix = plan.matrix
    patches = matrix.patches(rectangles, most_patches(runner.threads))
    begun = matrix.begun(patches)
    surveys = survey(f"check-{plan.descriptor.name}", matrix, begun, runner)
    found = {patch.place: answer for patch, answer in zip(begun, surveys, strict=True)}
    for patch in patches:
        wanted, answer = matrix.pairs_in(patch), found.get(patch.place)
        held, missing = (int(answer.held.clip(0).sum()), answer.missing) if answer else (0, wanted)
        plan.reused += wanted - missing
        if answer is None or answer.needs_writing:
            plan.patches.append(patch)
            plan.pairs.append(missing)
            plan.totals[patch.place] = held + missing
    return plan


def _tile_size(descriptor: Any, descriptions: Descriptions, threads: int, *views: Clips) -> int:
    """Choose a tile that keeps a task within seconds, its block in memory, and all threads busy."""
    if setting("tile-size") is not None:
        return int(setting("tile-size"))
    n_items = max(len(view.catalog.items) for view in views)
    traits = traits_of(descriptor)
    limits = [
        np.clip(n_items / max(6, 2 * threads**0.5), *_TILE_SIDES),
        _BLOCK_BYTES / descriptions.item_bytes,
        # A user's distance may well broadcast one block against the other.
        traits.tile_size or _TILE_SIDES[traits.is_built_in],
    ]
    if traits.per_frame:
        limits.append(_BLOCK_FRAMES / np.median(views[0].lengths))
    return power_of_two_below(min(limits))
