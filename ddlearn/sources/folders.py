"""Folders of classes: which files are items, and what their places say about them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ddlearn.errors import InputError
from ddlearn.limits import check_folder_depth
from ddlearn.sources.arrays import MatFile, NpyFile, clip_shape
from ddlearn.sources.entry import Entry, Listing, naming
from ddlearn.sources.images.dicom import DICOM_SUFFIXES
from ddlearn.sources.images.file import ANIMATED_SUFFIXES, ImageFile
from ddlearn.sources.images.frame_folders import (
    IMAGE_SUFFIXES,
    FrameFolder,
    are_frames,
    frame_names,
    image_reader,
    suffix_of,
)
from ddlearn.sources.images.tiff import TIFF_SUFFIXES
from ddlearn.sources.names import composed, natural_order, some
from ddlearn.sources.reader import Reader
from ddlearn.sources.video.file import VIDEO_SUFFIXES, VideoFile

_SUFFIXES = VIDEO_SUFFIXES | IMAGE_SUFFIXES | {".mat", ".npy"}
_SYSTEM_NAMES = {"__macosx", "__pycache__", "@eadir", "desktop.ini", "thumbs.db"}
_TABLE_SUFFIXES = {".csv", ".parquet", ".tsv", ".xlsm", ".xlsx"}
_STILLS_AMONG_IMAGES = {".avif", ".gif", ".png"}
_SIDES = {"train": 0, "training": 0, "test": 1, "testing": 1}
_VALIDATION = {"val", "valid", "validation"}


def is_item(path: Path) -> bool:
    """Tell by its extension whether a file is a video, an image or an array."""
    return suffix_of(path) in _SUFFIXES


def file_reader(path: Path) -> Reader:
    """Choose a reader by the file's extension; an unknown one is tried as a video."""
    suffix = suffix_of(path)
    if suffix in IMAGE_SUFFIXES:
        image = image_reader(path)
        with suppress(InputError, OSError):  # a bad file is reported when it is read
            is_still = suffix not in ANIMATED_SUFFIXES | TIFF_SUFFIXES | DICOM_SUFFIXES
            image.is_image = is_still or image.length() == 1
        return image
    if suffix in (".mat", ".npy"):
        array = MatFile(path) if suffix == ".mat" else NpyFile(path)
        with suppress(InputError, OSError):
            array.is_image = clip_shape(array.shape())[0] == 1
        return array
    return VideoFile(path)


def children(folder: Path) -> list[Path]:
    """List a folder in natural order, without hidden and system files."""
    with naming(folder):
        paths = [
            path
            for path in folder.iterdir()
            if not path.name.startswith((".", "~$")) and path.name.lower() not in _SYSTEM_NAMES
        ]
    for path in paths:
        if re.search("[\ud800-\udfff]", path.name) and (is_item(path) or path.is_dir()):
            raise InputError(
                f"{str(path)!r}: the name cannot be decoded; set LC_ALL=C.UTF-8, or rename it"
            )
    return sorted(paths, key=lambda path: natural_order(path.name))


def walk(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[tuple[Path, list[Path]]]:
    """Yield each folder with its files, following links that do not lead back up."""
    if folder.resolve() in above:
        return
    check_folder_depth(len(above), above[0] if above else folder)
    paths = {path: path.is_dir() for path in children(folder)}
    yield folder, [path for path, is_folder in paths.items() if not is_folder]
    for path in (path for path, is_folder in paths.items() if is_folder):
        yield from walk(path, (*above, folder.resolve()))


def list_folder(root: Path, *, image_folders: str | None = None, labelled: bool = False) -> Listing:
    """List ``root/[train|test/]class/.../item``.

    Parameters
    ----------
    root : Path
    image_folders : {"classes", "clips"}, optional
        What a folder of images is. By default, numbered images in a folder inside a class are one
        clip's frames, and other images are items.
    labelled : bool
        Whether labels come from elsewhere, so that items need not lie in a class folder.
    """
    tops = {path.name.lower() for path in children(root) if path.is_dir()}
    is_split = {_SIDES[top] for top in tops & _SIDES.keys()} == {0, 1}
    readers, notes = _find_readers(root, image_folders, class_depth=1 + is_split)
    entries = [_entry(root, reader, is_split) for reader in _one_kind(readers, notes)]
    if not labelled and any(entry.label is not None for entry in entries):
        if loose := [entry.id for entry in entries if entry.label is None]:
            notes.append(f"Passed over, as they lie in no class folder: {some(loose)}")
        entries = [entry for entry in entries if entry.label is not None]
    if not entries:
        raise InputError(
            f"{root} holds no videos, images or arrays; give a folder with one folder per class"
        )
    if not labelled and not is_split and len(tops) == 1:
        inner = root / str(entries[0].label)
        if all(entry.id.count("/") > 1 for entry in entries):
            notes.append(
                f"All items are of one class. If its folders are the classes, give {inner}"
            )
    splits = [_split_by_folder(entries, notes)] if is_split else []
    return Listing(entries, splits=splits, notes=notes)


def _find_readers(
    root: Path, image_folders: str | None, class_depth: int
) -> tuple[list[Reader], list[str]]:
    readers: list[Reader] = []
    strays, empty, guessed = [], [], []
    for folder, files in walk(root):
        depth = len(folder.relative_to(root).parts)
        found = [file_reader(path) for path in files if is_item(path)]
        known = _SUFFIXES | _TABLE_SUFFIXES | ({".txt"} if folder == root else set())
        strays += [path for path in files if suffix_of(path) not in known]
        names = tuple(r.path.name for r in found if r.path and _is_frame(r))
        looks_like_clip = depth > class_depth and are_frames(names)
        if names and (image_folders == "clips" or (image_folders is None and looks_like_clip)):
            found = [r for r in found if not _is_frame(r)]
            found.append(FrameFolder(folder, frame_names(names)))
            guessed += [folder] if image_folders is None else []
        if depth == class_depth and not found and not any(p.is_dir() for p in children(folder)):
            empty.append(folder)
        readers += found
    notes = [
        f"{text}: {some((path.relative_to(root).as_posix() for path in paths), limit=5)}"
        for text, paths in [
            ("Passed over, as their types are unknown", strays),
            ("Folders with no items", empty),
            ("Read as one clip each (--image-folders classes reads single images)", guessed),
        ]
        if paths
    ]
    return readers, notes


def _is_frame(reader: Reader) -> bool:
    return reader.is_image and _suffix(reader) in IMAGE_SUFFIXES


def _one_kind(readers: list[Reader], notes: list[str]) -> list[Reader]:
    """Keep the clips or the images, whichever are more: the others are thumbnails or strays."""
    images = [reader for reader in readers if reader.is_image]
    clips = [reader for reader in readers if not reader.is_image]
    if len(clips) >= len(images):
        kept, dropped, reason = clips, images, "images among clips"
    else:
        readers = [
            ImageFile(r.path) if r.path and _suffix(r) in _STILLS_AMONG_IMAGES else r
            for r in readers
        ]
        kept = [reader for reader in readers if reader.is_image]
        dropped, reason = [r for r in readers if not r.is_image], "clips among images"
    if dropped:
        notes.append(f"Passed over, as they are {reason}: {some(r.path for r in dropped)}")
    return kept


def _suffix(reader: Reader) -> str:
    return suffix_of(reader.path) if reader.path else ""


def _entry(root: Path, reader: Reader, is_split: bool) -> Entry:
    assert reader.path is not None
    parts = [composed(part) for part in reader.path.relative_to(root).parts or [root.name]]
    in_side = is_split and parts[0].lower() in _SIDES.keys() | _VALIDATION
    folders = parts[in_side:-1]
    return Entry("/".join(parts), reader, label=folders[0] if folders else None)


def _split_by_folder(entries: list[Entry], notes: list[str]) -> tuple[list[str], list[str]]:
    sides: tuple[list[str], list[str]] = ([], [])
    outside = set()
    for entry in entries:
        top = entry.id.partition("/")[0]
        if top.lower() in _SIDES:
            sides[_SIDES[top.lower()]].append(entry.id)
        else:
            outside.add(top)
    if outside:
        notes.append(f"On neither side of the official split: {some(sorted(outside))}")
    return sides
