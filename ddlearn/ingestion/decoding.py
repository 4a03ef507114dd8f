"""Getting frames into a store, so that an interrupted run loses only its last moments."""

import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ddlearn.clips import Clips
from ddlearn.descriptors.blocks import Fields
from ddlearn.descriptors.footage import Footage
from ddlearn.descriptors.stills import pack
from ddlearn.display import name_some
from ddlearn.errors import InputError, StoreError
from ddlearn.ingestion.admission import conclude, warnings_about
from ddlearn.ingestion.faults import is_blank
from ddlearn.parallel import Runner
from ddlearn.sources import Listing
from ddlearn.store import Catalog, Frames, Item, Location, Store
from ddlearn.store.frames import digest_of

_CHECKPOINT_SECONDS = 1.0
_PROBLEMS_SHOWN = 10


class Decoded(NamedTuple):
    """What became of one item: values for its entry in the catalog, or what is wrong with it."""

    slot: int
    facts: dict[str, Any]
    problem: str | None = None
    is_edited: bool = False  # the file no longer gives the frames that are stored
    descriptions: list[Fields] | None = None


class Place(NamedTuple):
    """Where an item's frames go. If it has some, their digest, and whether its file may differ."""

    slot: int
    id: str
    digest: str | None
    is_touched: bool
    still_bytes: int

    @classmethod
    def of(cls, catalog: Catalog, slot: int, listed: Item | None = None) -> "Place":
        """Return the place of the item in `slot`, whose file is now as `listed`."""
        item = catalog.items[slot]
        digest = item.digest if item.state == "ready" else None
        is_touched = listed is not None and listed.stamp != item.stamp
        return cls(slot, item.id, digest, is_touched, item.still_bytes)

    def fill(
        self, target: Frames, clip: Footage, fps: float | None, notes: Sequence[str] = ()
    ) -> Decoded:
        """Write the frames, and return what the catalog needs to know of them."""
        digest, still_bytes = digest_of(clip.frames), len(pack(clip.stills or ()))
        if self.digest and (self.digest, self.still_bytes) != (digest, still_bytes):
            if self.is_touched:
                return Decoded(self.slot, {}, is_edited=True)
            raise StoreError(
                f"The stored frames of {self.id} are lost, and its source now decodes to other "
                "frames. Use a new store."
            )
        target.write(self.slot, clip)
        facts = {
            **dict(zip(("length", "height", "width"), clip.frames.shape, strict=True)),
            "digest": digest,
            "is_blank": is_blank(clip.frames),
            "fps": fps,
            "has_times": clip.times is not None,
            "has_colour": clip.colour is not None,
            "still_bytes": still_bytes,
            "notes": list(notes) or None,
        }
        return Decoded(self.slot, facts)


def open_for_writing(location: Location, runner: Runner) -> tuple[Store, Catalog]:
    """Open or start a store, take its lease, and read its catalog."""
    runner.start()
    store = Store.find(location) or Store.create(location)
    runner.hold(store)
    return store, store.catalog()


def say_notes(listing: Listing, catalog: Catalog, runner: Runner) -> None:
    """Tell the user what listing the source passed over or guessed, and keep it for `info`."""
    for note in listing.notes:
        runner.say(note)
    catalog.notes = list(dict.fromkeys([*catalog.notes, *listing.notes]))


def lost_frames(store: Store, catalog: Catalog, slots: Sequence[int], runner: Runner) -> list[int]:
    """Return those of `slots` whose stored frames are missing or damaged."""
    stored = [slot for slot in slots if catalog.items[slot].state in ("decoded", "ready")]
    batches = runner.batches([catalog.extent(slot) for slot in stored], 256)
    sizes = [len(batch) for batch in batches]
    found = runner.map(
        "check-frames", store.frames(catalog).lost, batches, sizes=sizes, unit="items"
    )
    return [slot for lost in found for slot in lost]


def places_to_fill(
    store: Store, catalog: Catalog, slots: list[int], offered: Sequence[Item], runner: Runner
) -> dict[int, Place]:
    """Return, by position, the items that have no sound frames, or whose files may have changed."""
    lost = set(lost_frames(store, catalog, slots, runner))
    places = [Place.of(catalog, *pair) for pair in zip(slots, offered, strict=True)]
    if touched := [place.id for place in places if place.is_touched]:
        runner.say(f"Reading again, as their large files were touched: {name_some(touched)}.")
    return {
        at: place
        for at, place in enumerate(places)
        if place.is_touched or place.slot in lost or catalog.items[place.slot].state == "pending"
    }


def decode_all(
    store: Store,
    catalog: Catalog,
    runner: Runner,
    stage: str,
    decode: Callable[[Any], list[Decoded]],
    batches: Sequence[Any],
    described: dict[int, list[Fields]] | None = None,
    **options: Any,
) -> set[int]:
    """Run `decode` on each batch, saving the catalog along the way and at any end.

    Returns the slots whose files were edited. Descriptions go into `described`, by slot.
    """
    lease, edited = runner.hold(store), set()

    def checkpoint() -> float:
        started = time.monotonic()
        lease.confirm()
        store.save_catalog(catalog)
        now = time.monotonic()
        return now + max(_CHECKPOINT_SECONDS, 20 * (now - started))

    due = checkpoint()  # slots are on record before any frames lie in them
    try:
        for _, results in runner.as_completed(stage, decode, batches, unit="items", **options):
            for result in results:
                _record(catalog, result)
                if result.descriptions and described is not None:
                    described[result.slot] = result.descriptions
            edited |= {result.slot for result in results if result.is_edited}
            if time.monotonic() > due:
                due = checkpoint()
    finally:
        checkpoint()
    return edited


def finish(
    store: Store,
    catalog: Catalog,
    slots: list[int],
    as_listed: Sequence[Item],
    runner: Runner,
    *,
    skip_bad: bool,
) -> Clips:
    """End an ingest: refuse or skip its bad files, and make the rest visible."""
    offered = [catalog.items[slot] for slot in slots]
    for item, file in zip(offered, as_listed, strict=True):
        item.stamp = file.stamp
    problems = [item.problem for item in offered if item.problem]
    if problems and (not skip_bad or len(problems) == len(offered)):
        raise InputError(
            f"{listed(problems)}\nThe other {len(offered) - len(problems):,} items are kept. Mend "
            "or remove these and run the same command again, or add --skip-bad."
        )
    conclude(catalog, slots)
    runner.hold(store).confirm()
    store.publish(catalog)
    store.save_catalog(catalog)
    if problems:
        runner.say(f"Skipped {len(problems):,}:\n{listed(problems)}")
    for note in warnings_about(catalog):
        runner.say(note)
    return Clips.of(store, catalog)


def listed(problems: Sequence[str]) -> str:
    """Put the first problems on a line each, and count the rest."""
    more = len(problems) - _PROBLEMS_SHOWN
    return "\n".join([*problems[:_PROBLEMS_SHOWN], *([f"and {more:,} more"] if more > 0 else [])])


def _record(catalog: Catalog, result: Decoded) -> None:
    item = catalog.items[result.slot]
    if item.state == "ready":
        if result.problem:
            raise StoreError(f"{item.id} had to be read again, and cannot be. {result.problem}")
        return
    item.state = "pending" if result.problem else "decoded"
    item.problem = result.problem
    for name, value in result.facts.items():
        setattr(item, name, value)
