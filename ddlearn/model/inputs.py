"""From whatever is given to a model to the things that each get an answer."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ddlearn.clips import Clips
from ddlearn.errors import InputError, StoreError
from ddlearn.sources import Entry, list_source, open_entry
from ddlearn.sources.folders import children, file_reader, is_item, walk
from ddlearn.sources.images.frame_folders import IMAGE_SUFFIXES, suffix_of
from ddlearn.sources.names import some
from ddlearn.sources.pixels import CHANNEL_COUNTS
from ddlearn.sources.stacks import is_array
from ddlearn.store import Location, Store
from ddlearn.store.root import looks_like_store

_THUMBNAILS = 4


class Unreadable(NamedTuple):
    """An input that could not be found or listed."""

    id: str
    problem: str


Input = Entry | Clips | Unreadable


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


def _expanded(item: Any, index: int, of_images: bool, notes: list[str]) -> Iterator[Input]:
    if isinstance(item, Clips):
        yield item
    elif not isinstance(item, str | os.PathLike):
        yield open_entry(item, name=f"array {index}")
    elif looks_like_store(item):
        yield Clips.of(Store.open(Location(item)))
    elif (path := Path(item).expanduser()).is_dir() and (of_images or not _holds_frames(path)):
        found = list(_in_folder(Path(item), of_images, notes))
        if not found:
            raise InputError(f"{item} holds no {'images' if of_images else 'videos or clips'}")
        yield from found
    else:
        yield open_entry(item)


def _in_folder(root: Path, of_images: bool, notes: list[str]) -> Iterator[Input]:
    stills = []
    for folder, files in walk(root.expanduser()):
        if looks_like_store(folder):
            continue
        places = [path for path in files if is_item(path)]
        if not of_images and _holds_frames(folder):
            places = [folder, *(path for path in places if not _is_picture(path))]
        for place in places:
            try:
                entry = open_entry(place)
            except InputError as error:
                yield Unreadable(str(place), str(error))
                continue
            if entry.is_image and not of_images:
                stills.append(entry.id)
            else:
                yield entry
    if stills:
        notes.append(f"Passed over, as they are images and the model is of clips: {some(stills)}")


def _is_picture(path: Path) -> bool:
    return suffix_of(path) in IMAGE_SUFFIXES


def _holds_frames(folder: Path) -> bool:
    """Tell one clip's frames from a folder of clips, which may have thumbnails, or of stacks."""
    paths = children(folder)
    pictures = [path for path in paths if _is_picture(path)]
    others = sum(is_item(path) or path.is_dir() for path in paths) - len(pictures)
    return len(pictures) > max(_THUMBNAILS * others, 1) and file_reader(pictures[0]).is_image
