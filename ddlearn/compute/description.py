"""Describing the clips that a store has no description of."""

import copy
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ddlearn.clips import Clips, reading_frames
from ddlearn.descriptors.blocks import (
    Fields,
    blamed_on,
    check_clip,
    describe_clip,
    describe_each,
    rows_of,
)
from ddlearn.descriptors.identity import key_of
from ddlearn.descriptors.traits import Traits, traits_of
from ddlearn.errors import InputError
from ddlearn.parallel import Runner
from ddlearn.parallel.shipping import send_by_value
from ddlearn.store import Descriptions, Extent, Frames
from ddlearn.store.chunks import by_chunk
from ddlearn.store.descriptions import chunk_for
from ddlearn.store.location import size_in_words

# A clip, and which of a stage's descriptors lack it.
_Job = tuple[Extent, list[int]]


def fit_descriptors(descriptors: Sequence[Any], training: Clips) -> list[Any]:
    """Return the descriptors, with a fitted copy in the place of each that learns."""
    fitted = []
    for descriptor in descriptors:
        if (traits := traits_of(descriptor)).learns:
            descriptor = copy.deepcopy(descriptor)
            with blamed_on(descriptor, "to fit"):
                returned = descriptor.fit(_FrameSequence(training, traits))
            descriptor = returned if hasattr(returned, "describe") else descriptor
        fitted.append(descriptor)
    return fitted


class _FrameSequence(Sequence[Any]):
    """The clips of a view as one descriptor sees them, each read when it is asked for."""

    def __init__(self, clips: Clips, traits: Traits) -> None:
        self._clips, self._traits = clips, traits

    def __len__(self) -> int:
        return len(self._clips)

    def __getitem__(self, index: Any) -> Any:
        positions = np.arange(len(self))[index]
        if positions.ndim:
            return [self[position] for position in positions]
        with reading_frames(self._clips):
            return self._clips.footage(positions).seen_by(self._traits)


def for_sizes(descriptors: Sequence[Any], *views: Clips) -> tuple[list[Any], list[str]]:
    """Make descriptors that need one frame size resize, if `views` have several; and say so.

    What a store holds of such a descriptor, unresized, is of the size of its first item.
    """
    firsts = [view.catalog.extent(view.catalog.slots("ready")[0]).shape[1:] for view in views]
    sizes = np.vstack([firsts, *(view.sizes for view in views)])
    if (sizes == sizes[0]).all():
        return list(descriptors), []
    adapted = [d.at_one_size() if traits_of(d).can_resize else d for d in descriptors]
    return adapted, [
        "The clips differ in size, so {} saw them all resized to {} × {}.".format(d.name, *d.size)
        for d in adapted
        if traits_of(d).can_resize
    ]


def describe(clips: Clips, descriptors: Sequence[Any], runner: Runner) -> list[Descriptions]:
    """Make sure that the store describes all of `clips`, and return each one's descriptions."""
    plans = [DescriptionPlan.of(clips, d, key_of(d), runner) for d in descriptors]
    if wanting := [plan for plan in plans if len(plan.missing)]:
        disk = sum(plan.disk for plan in wanting)
        runner.announce(
            f"Describing {max(len(plan.missing) for plan in wanting):,} items with "
            f"{', '.join(plan.descriptor.name for plan in wanting)}. "
            f"That needs about {size_in_words(disk)}."
        )
        clips.store.location.check_room(disk)
    carry_out(plans, runner)
    return [plan.descriptions for plan in plans]


def already_described(
    clips: Clips, descriptors: Sequence[Any], runner: Runner
) -> list[Descriptions] | None:
    """Return each descriptor's descriptions if the store has all of them. It writes nothing."""
    found = []
    for descriptor in descriptors:
        stored = Descriptions.open(clips.store.location, key_of(descriptor))
        if stored is None or len(undescribed(stored, clips.slots, runner)):
            return None
        found.append(stored)
    return found


@dataclass
class DescriptionPlan:
    """The slots that one descriptor has yet to describe."""

    clips: Clips
    descriptor: Any
    descriptions: Descriptions
    missing: np.ndarray

    @classmethod
    def of(cls, clips: Clips, descriptor: Any, key: str, runner: Runner) -> "DescriptionPlan":
        """Find what is missing, after laying out the arrays if there are none."""
        _check_shapes(clips, descriptor)
        runner.reach(clips.store)
        send_by_value(descriptor)
        stored = Descriptions.open(clips.store.location, key)
        if stored is None:
            runner.hold(clips.store)
            return cls(clips, descriptor, _lay_out(clips, descriptor, key, runner), clips.slots)
        return cls(clips, descriptor, stored, undescribed(stored, clips.slots, runner))

    @property
    def disk(self) -> int:
        """The bytes that the missing descriptions will take, at most."""
        return len(self.missing) * self.descriptions.item_bytes


def undescribed(descriptions: Descriptions, slots: np.ndarray, runner: Runner) -> np.ndarray:
    """Return those of `slots` that have no sound description."""
    chunks = [slots[at] for at in by_chunk(slots, descriptions.chunk).values()]
    batches = [np.concatenate(batch) for batch in runner.batches(chunks, 16)]
    return np.concatenate(
        [slots[:0], *runner.map("check-described", descriptions.missing, batches)]
    )


def carry_out(plans: Sequence[DescriptionPlan], runner: Runner) -> None:
    """Describe what the plans lack. A clip is read once, for all the descriptors that need it."""
    by_store = defaultdict(list)
    for plan in plans:
        if len(plan.missing):
            by_store[plan.clips.url].append(plan)
    for together in by_store.values():
        _carry_out_in_one_store(together, runner)


def _carry_out_in_one_store(plans: list[DescriptionPlan], runner: Runner) -> None:
    clips = max((plan.clips for plan in plans), key=lambda view: len(view.catalog.items))
    runner.hold(clips.store)
    lacking = defaultdict(list)
    for index, plan in enumerate(plans):
        plan.descriptions = plan.descriptions.expecting(plan.missing, len(clips.catalog.items))
        for slot in plan.missing.tolist():
            lacking[slot].append(index)
    describer = _Describer(
        clips.store.frames(clips.catalog),
        [plan.descriptor for plan in plans],
        [plan.descriptions for plan in plans],
    )
    stage = f"describe-{plans[0].descriptor.name if len(plans) == 1 else 'clips'}"
    # Chunks are powers of two, so each lies inside one of the largest, and has one writer.
    step = max(plan.descriptions.chunk for plan in plans)
    slots = np.array(sorted(lacking))
    chunks = [
        [(clips.catalog.extent(slot), lacking[slot]) for slot in slots[at].tolist()]
        for at in by_chunk(slots, step).values()
    ]
    batches = [[job for chunk in batch for job in chunk] for batch in runner.batches(chunks, 1)]
    sizes = [len(batch) for batch in batches]
    with reading_frames(clips.at(slots)):
        for longest in runner.map(stage, describer, batches, sizes=sizes, unit="items"):
            for index, rows in longest.items():
                plans[index].descriptions = plans[index].descriptions.lengthened(rows)


@dataclass(frozen=True)
class _Describer:
    """The task that describes and stores clips, which come in order of slot."""

    frames: Frames
    descriptors: list[Any]
    targets: list[Descriptions]

    def __call__(self, jobs: list[_Job]) -> dict[int, np.ndarray]:
        """Return each descriptor's most rows by field."""
        traits = [traits_of(descriptor) for descriptor in self.descriptors]
        waiting: list[dict[int, Fields]] = [{} for _ in self.targets]
        longest: dict[int, np.ndarray] = {}
        for extent, wanting in jobs:
            clip = self.frames.read(extent, colour=any(t.wants_colour for t in traits))
            (described,) = describe_each([self.descriptors[i] for i in wanting], [clip], extent.id)
            for index, fields in zip(wanting, described, strict=True):
                name, target, held = (
                    self.descriptors[index].name,
                    self.targets[index],
                    waiting[index],
                )
                if held and next(iter(held)) // target.chunk != extent.slot // target.chunk:
                    target.add(held)
                    held.clear()
                target.check_fits(fields, name, extent.id, per_frame=traits[index].per_frame)
                held[extent.slot] = fields
                longest[index] = np.maximum(rows_of(fields), longest.get(index, 0))
        for target, held in zip(self.targets, waiting, strict=True):
            if held:
                target.add(held)
        return longest


def _check_shapes(clips: Clips, descriptor: Any) -> None:
    if not traits_of(descriptor).checks_shape:
        return
    shapes = np.column_stack([clips.lengths, clips.sizes])
    for shape, position in zip(*np.unique(shapes, axis=0, return_index=True), strict=True):
        try:
            check_clip(descriptor, tuple(shape.tolist()), clips.ids[position])
        except InputError as error:
            if shape[0] == clips.lengths.max():
                raise
            raise InputError(
                f"{error} Or leave such clips out: with Clips.select, or in a new store."
            ) from None


def _lay_out(clips: Clips, descriptor: Any, key: str, runner: Runner) -> Descriptions:
    """Describe the longest and the largest clip, to learn the shape and type of a description."""
    catalog = clips.catalog
    longest, largest = clips.slots[[clips.lengths.argmax(), clips.sizes.prod(axis=1).argmax()]]
    needs_both = catalog.extent(longest).shape[1:] != catalog.extent(largest).shape[1:]
    task = partial(_describe_one, descriptor, clips.store.frames(catalog))
    extents = [catalog.extent(slot) for slot in (longest, largest)[: 1 + needs_both]]
    with reading_frames(clips):
        examples = list(runner.map(f"probe-{descriptor.name}", task, extents))
    example = {
        name: values.astype(np.result_type(values, examples[-1].get(name, values)))
        for name, values in examples[0].items()
    }
    chunk = chunk_for(example, len(catalog.items), math.prod(catalog.extent(longest).shape))
    return Descriptions.create(clips.store.location, key, example, chunk=chunk)


def _describe_one(descriptor: Any, frames: Frames, extent: Extent) -> Fields:
    clip = frames.read(extent, colour=traits_of(descriptor).wants_colour)
    return describe_clip(descriptor, clip, extent.id)
