"""Whole files and arrays into a store."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ddlearn.clips import Clips
from ddlearn.descriptors.blocks import Fields, describe_clip
from ddlearn.errors import InputError
from ddlearn.ingestion import admission, decoding, describing
from ddlearn.ingestion.admission import Terms
from ddlearn.ingestion.decoding import Decoded, Place
from ddlearn.parallel import Runner
from ddlearn.sources import Entry, Listing, Preparation
from ddlearn.sources.preparation import RGB_GREY_SIDE, WORKING_SIDE
from ddlearn.store import Catalog, Frames, Location, Store
from ddlearn.store.frames import frame_chunk_for, stored_size
from ddlearn.store.location import size_in_words

_TASK_SECONDS = 0.5
_LOCAL_TASK_SECONDS = 0.05  # a thread's task costs next to nothing, and short ones end together
_SAMPLED = 3
_OPENING = 64


class _Work(NamedTuple):
    place: Place
    entry: Entry
    is_described: bool


class _Sample(NamedTuple):
    shape: tuple[int, ...]
    stored_bytes: int
    seconds: float


def ingest_listing(
    listing: Listing,
    location: Location,
    given: Preparation,
    terms: Terms,
    runner: Runner,
    *,
    skip_bad: bool,
    descriptors: Sequence[Any] = (),
) -> tuple[Clips, list[int]]:
    """Decode those items of `listing` that the store lacks. Return the store, and their slots.

    A new store that mirrors a folder has the working size even if all the clips are of one size.
    Labelled videos are described on the way, by those of `descriptors` that are light.
    """
    first, shrink = None, terms.mirror
    if Store.find(location) is None:  # settings that suit no file leave no store behind
        first = _first_look(listing, given, shrink)
    store, catalog = decoding.open_for_writing(location, runner)
    completed = listing.resolve(given, levels=False)
    preparation = admission.inherited_preparation(catalog, given, completed, append=terms.adds)
    offered = admission.items_of(listing)
    slots = admission.admit(store, catalog, offered, offered, terms, runner.say)
    admission.record_listing(catalog, listing, slots)
    sample = None
    if preparation is None:
        preparation, sample = first or _first_look(listing, given, shrink)
        catalog.kind, catalog.preparation = listing.kind, preparation.to_dict()
        catalog.frame_chunk = frame_chunk_for(sample.shape)
    decoding.say_notes(listing, catalog, runner)

    places = decoding.places_to_fill(store, catalog, slots, offered, runner)
    descriptors = describing.light_ones(descriptors)
    described: dict[int, list[Fields]] = {}
    while places:
        labelled = [
            at for at in places if descriptors and catalog.items[slots[at]].label is not None
        ]
        wanted = set(labelled[: describing.MOST_DESCRIBED])
        work = [_Work(place, listing.entries[at], at in wanted) for at, place in places.items()]
        sample = sample or _sample(listing.entries, preparation)
        differing = _decode_work(store, catalog, work, sample, runner, descriptors, described)
        edited = {at: offered[at] for at in places if slots[at] in differing}
        for note in admission.renew(catalog, slots, edited, terms):
            runner.say(note)
        places = {at: Place.of(catalog, slots[at]) for at in edited}
    clips = decoding.finish(store, catalog, slots, offered, runner, skip_bad=skip_bad)
    if described:
        describing.keep_descriptions(store, catalog, descriptors, described)
    return clips, slots


def _first_look(listing: Listing, given: Preparation, shrink: bool) -> tuple[Preparation, _Sample]:
    """Choose a new store's preparation, and try it."""
    preparation = replace(listing.resolve(given), stills=True)
    if preparation.resizes or preparation.crop:
        return preparation, _sample(listing.entries, preparation)
    size = _common_size(listing)
    if shrink or size is None:
        # Clips of one size get the grey that `ingest` gives them, so both routes answer alike.
        preparation = replace(preparation, working_side=WORKING_SIDE, rgb_grey=size is not None)
        listing.notes.append(
            f"Frames are kept whole, and shrunk to a short side of at most {WORKING_SIDE} pixels."
        )
    elif min(size) > RGB_GREY_SIDE and listing.entries[0].path:
        listing.notes.append(
            "Frames are kept at full size. With --working-side "
            f"{WORKING_SIDE}, the store is far smaller, and answers just as the folder does."
        )
    return preparation, _sample(listing.entries, preparation)


def _common_size(listing: Listing) -> tuple[int, int] | None:
    """Return the frame size of all the items that can be opened; None if they differ."""
    sizes = filter(None, (entry.size() for entry in listing.entries))
    first = next(sizes, None)
    return first if all(size == first for size in sizes) else None


def _decode_work(
    store: Store,
    catalog: Catalog,
    work: list[_Work],
    sample: _Sample,
    runner: Runner,
    descriptors: Sequence[Any],
    described: dict[int, list[Fields]],
) -> set[int]:
    on_driver = not runner.sees([one.entry.path for one in work])
    disk = len(work) * sample.stored_bytes
    is_unseen = on_driver and runner.client and work[0].entry.path
    where = " here, since the workers cannot see the files" if is_unseen else ""
    runner.announce(f"Decoding {len(work):,} items{where}. They need about {size_in_words(disk)}.")
    store.location.check_room(disk)
    seconds = _LOCAL_TASK_SECONDS if on_driver else _TASK_SECONDS
    batches = runner.batches(work, min(round(seconds / sample.seconds), 256))
    preparation = Preparation.from_dict(catalog.preparation)
    decode = partial(_decode, store.frames(catalog), preparation, descriptors)
    sizes = [len(batch) for batch in batches]
    return decoding.decode_all(
        store,
        catalog,
        runner,
        "decode",
        decode,
        batches,
        described,
        sizes=sizes,
        on_driver=on_driver,
    )


def _sample(entries: Sequence[Entry], preparation: Preparation) -> _Sample:
    """Decode the openings of a few good items, for a shape that holds each and a typical cost."""
    opening = replace(preparation, frames=min(preparation.frames or _OPENING, _OPENING))
    samples: list[_Sample] = []
    problems = {}
    for index in dict.fromkeys([0, len(entries) // 2, len(entries) - 1, *range(len(entries))]):
        started = time.perf_counter()
        try:
            frames, fps, *_ = entries[index].read(opening)
        except InputError as error:
            problems[index] = str(error)
            continue
        seconds = time.perf_counter() - started
        times = (
            _length(entries[index], preparation, fps) / _OPENING if len(frames) == _OPENING else 1
        )
        samples.append(_Sample(frames.shape, round(times * stored_size(frames)), times * seconds))
        if len(samples) == _SAMPLED:
            break
    if not samples:
        raise InputError(decoding.listed([problems[index] for index in sorted(problems)]))
    shapes, sizes, costs = zip(*samples, strict=True)
    return _Sample(tuple(np.max(shapes, axis=0).tolist()), int(np.median(sizes)), min(costs))


def _length(entry: Entry, preparation: Preparation, fps: float | None) -> float:
    """Estimate the frames of an item that is at least `_OPENING` long, from its header."""
    start, end = entry.segment or (0, None)
    length = ((end or entry.reader.duration() or 0) - start) * (fps or 0)
    return max(min(length, preparation.frames or length), _OPENING)


def _decode(
    target: Frames, preparation: Preparation, descriptors: Sequence[Any], batch: list[_Work]
) -> list[Decoded]:
    results = []
    for place, entry, is_described in batch:
        try:
            clip = entry.read(preparation)
        except InputError as error:
            results.append(Decoded(place.slot, {}, str(error)))
            continue
        footage = clip.footage
        result = place.fill(target, footage, clip.fps, clip.notes)
        is_new = place.digest is None and not result.is_edited
        if is_described and is_new and clip.times is not None:
            descriptions = [describe_clip(one, footage, place.id) for one in descriptors]
            result = result._replace(descriptions=descriptions)
        results.append(result)
    return results
