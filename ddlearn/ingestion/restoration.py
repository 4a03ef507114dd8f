"""Making anew what a store has lost: frames from their files, and its coordinates."""

import functools
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, ParamSpec, TypeVar

from ddlearn.clips import Clips, LostFramesError
from ddlearn.errors import DdlearnError, StoreError
from ddlearn.ingestion.decoding import Place, lost_frames
from ddlearn.parallel import Runner
from ddlearn.sources import Preparation, open_entry
from ddlearn.sources.cutting import Candidate, Recipe, cut_windows

P = ParamSpec("P")
T = TypeVar("T")


def restoring_frames(work: Callable[P, T]) -> Callable[P, T]:
    """Make a call that meets lost frames decode them again, and then go on from what it kept."""

    @functools.wraps(work)
    def attempt(*args: P.args, **kwargs: P.kwargs) -> T:
        client: Any = kwargs.get("client")
        while True:
            try:
                return work(*args, **kwargs)
            except LostFramesError as error:
                with Runner(client) as runner:
                    if not _restore_all(error.clips, runner):
                        raise

    return attempt


def _restore_all(clips: Clips, runner: Runner) -> bool:
    """Restore every item that has lost frames, and return whether there were any."""
    lost = lost_frames(clips.store, clips.catalog, clips.slots.tolist(), runner)
    for slot in lost:
        _restore_frames(clips, slot, runner)
    return bool(lost)


def _restore_frames(clips: Clips, slot: int, runner: Runner) -> None:
    """Decode one item again from the file that it came from, if that is still at hand."""
    catalog = clips.catalog
    item, preparation = catalog.items[slot], Preparation.from_dict(catalog.preparation)
    runner.hold(clips.store)
    try:
        segment = (item.segment[0], item.segment[1]) if item.segment else None
        entry = replace(open_entry(item.path), segment=segment)
        if item.window and catalog.recipe:
            start, top, left = item.window
            recipe, window = Recipe.from_dict(catalog.recipe), Candidate(start, top, left, 0)
            clip = next(cut_windows(entry, preparation, recipe, [window]))[1]
        else:
            clip = entry.read(preparation).footage
        Place.of(catalog, slot).fill(clips.store.frames(catalog), clip, item.fps)
    except DdlearnError:
        raise StoreError(
            f"The frames of {item.id!r} in {clips.url} are missing or damaged. To restore them, "
            "run the ingest or compile command that made them again."
        ) from None
    runner.say(f"Restored the lost frames of {item.id} from {item.path}.")


def mend_coordinates(clips: Clips, runner: Runner) -> None:
    """Write the ids and labels that xarray reads again, if they are damaged."""
    store = clips.store
    if not store.is_published(clips.catalog):
        with suppress(StoreError):  # nothing of ours needs them, and the store may be read-only
            runner.hold(store)
            store.publish(store.catalog())
