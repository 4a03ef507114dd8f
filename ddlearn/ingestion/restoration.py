"""Reading frames, and decoding them anew if the store has lost them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from ddlearn.clips import Clips
from ddlearn.descriptors.footage import Footage
from ddlearn.descriptors.traits import Traits
from ddlearn.errors import DdlearnError, StoreError
from ddlearn.ingestion.decoding import Place
from ddlearn.parallel import Runner
from ddlearn.sources import Preparation, open_entry
from ddlearn.sources.cutting import Candidate, Recipe, cut_windows
from ddlearn.store import LostChunkError


def restore_frames(clips: Clips, slot: int, runner: Runner) -> None:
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
            clip = Footage(next(cut_windows(entry, preparation, recipe, [window]))[1])
        else:
            read = entry.read(preparation)
            clip = Footage(read.frames, read.times, read.colour)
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


class FrameSequence(Sequence[Any]):
    """The clips of a view as one descriptor sees them, each read when it is asked for."""

    def __init__(self, clips: Clips, traits: Traits, runner: Runner) -> None:
        self._clips, self._traits, self._runner = clips, traits, runner

    def __len__(self) -> int:
        return len(self._clips)

    def __getitem__(self, index: Any) -> Any:
        positions = np.arange(len(self))[index]
        if positions.ndim:
            return [self[position] for position in positions]
        try:
            clip = self._clips.footage(positions)
        except LostChunkError:
            restore_frames(self._clips, int(self._clips.slots[positions]), self._runner)
            clip = self._clips.footage(positions)
        return clip.seen_by(self._traits)
