"""From whatever is given to a model to the things that each get an answer."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

from numpy.typing import ArrayLike

from ddlearn.clips import Clips
from ddlearn.errors import InputError, StoreError
from ddlearn.parallel import Runner
from ddlearn.sources import Entry, list_source, open_entry
from ddlearn.sources.footage import Unreadable, footage_at
from ddlearn.sources.pixels import CHANNEL_COUNTS
from ddlearn.sources.stacks import is_array
from ddlearn.store import Location, Store
from ddlearn.store.root import looks_like_store

Input = Entry | Clips | Unreadable
Given = str | os.PathLike[str] | ArrayLike | Clips | Entry
"""A file, folder, store or array, as a user hands it to a model."""
Inputs = Given | Iterable[Given]


def list_inputs(inputs: Any, *, of_images: bool, notes: list[str]) -> list[Input]:
    """List files, the content of folders, arrays and stores. One of them may stand alone."""
    if is_array(inputs):
        is_coloured = inputs.ndim > 2 and inputs.shape[-1] in CHANNEL_COUNTS
        is_one = inputs.ndim - is_coloured <= (2 if of_images else 3)
        return [open_entry(inputs)] if is_one else [*list_source(inputs).entries]
    found: list[Input] = []
    for index, item in enumerate(
        [inputs] if isinstance(inputs, str) or not isinstance(inputs, Iterable) else inputs
    ):
        try:
            found += _expanded(item, index, of_images, notes)
        except (InputError, StoreError) as error:
            found.append(Unreadable(f"array {index}" if is_array(item) else str(item), str(error)))
    return found


def checked_inputs(
    inputs: Inputs, runner: Runner, *, of_images: bool, skip_bad: bool
) -> list[Input]:
    """List inputs and say what was passed over. A mistyped name is refused before the long work."""
    notes: list[str] = []
    listed = list_inputs(inputs, of_images=of_images, notes=notes)
    for one in listed:
        if isinstance(one, Unreadable) and not skip_bad:
            raise InputError(one.problem)
    for note in notes:
        runner.say(note)
    return listed


def _expanded(item: Any, index: int, of_images: bool, notes: list[str]) -> Iterator[Input]:
    if isinstance(item, Clips | Entry):
        yield item
    elif not isinstance(item, str | os.PathLike):
        yield open_entry(item, name=f"array {index}")
    elif looks_like_store(item):
        yield from _in_store(Store.open(Location(item)))
    else:
        yield from footage_at(item, of_images=of_images, skip=looks_like_store, notes=notes)


def _in_store(store: Store) -> Iterator[Input]:
    """An index of recordings keeps no frames, so it stands for the files that it lists."""
    from ddlearn.recordings.catalog import read_catalog

    recordings = read_catalog(store)
    if not recordings:
        yield Clips.of(store)
    for recording in recordings:
        try:
            yield open_entry(recording.path, name=recording.id)
        except InputError as error:
            cause = f"a model of clips needs the footage, which {store} does not keep: {error}"
            yield Unreadable(recording.id, f"{recording.id}: {cause}")
