"""The videos or images at a path, whatever folders they lie in."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from ddlearn.errors import InputError
from ddlearn.sources.discover import open_entry
from ddlearn.sources.entry import Entry
from ddlearn.sources.folders import children, file_reader, is_item, walk
from ddlearn.sources.images.frame_folders import IMAGE_SUFFIXES, suffix_of
from ddlearn.sources.names import some

_THUMBNAILS = 4


class Unreadable(NamedTuple):
    """An input that could not be found or listed."""

    id: str
    problem: str


def footage_at(
    path: str | os.PathLike[str], *, of_images: bool, skip: Callable[[Path], bool], notes: list[str]
) -> list[Entry | Unreadable]:
    """List one file, one folder of frames, or all below a folder but the folders to `skip`."""
    local = Path(path).expanduser()
    if not local.is_dir() or (not of_images and _holds_frames(local)):
        return [open_entry(path)]
    found = list(_in_folder(local, of_images, skip, notes))
    if not found:
        raise InputError(f"{path} holds no {'images' if of_images else 'videos or clips'}")
    return found


def _in_folder(
    root: Path, of_images: bool, skip: Callable[[Path], bool], notes: list[str]
) -> Iterator[Entry | Unreadable]:
    stills = []
    for folder, files in walk(root):
        if skip(folder):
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
