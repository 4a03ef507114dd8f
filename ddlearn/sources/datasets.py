"""Published data sets, recognised by their layout."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ddlearn.errors import InputError
from ddlearn.sources.arrays import MatFile, MemoryArray
from ddlearn.sources.entry import Entry, Label, Listing, naming
from ddlearn.sources.folders import children, list_folder
from ddlearn.sources.images.file import ImageFile
from ddlearn.sources.matlab import load_variable
from ddlearn.sources.names import some
from ddlearn.sources.video.file import VideoFile

_UCLA_NAME = re.compile(r"ucladb_(?P<scene>.+)_\d+s[12](\.avi)?", re.IGNORECASE)
_UCLA_FOLDS = 4

Record = dict[str, Any]


def list_dataset(root: Path, *, label_field: str | None = None) -> Listing | None:
    """List ``root`` if it is laid out as a known data set, else return None."""
    if (root / "dyntex++_info.mat").is_file():
        return _dyntex(root, label_field or "class")
    if (root / "ucla_patches.mat").is_file():
        return _ucla_patches(root, label_field or "class")
    if videos := _ucla_files(root):
        return _ucla_videos(root, videos)
    if (root / "ImageMaster.mat").is_file() and (root / "video").is_dir():
        return _traffic(root, label_field or "class")
    if (root / "TrainImages.txt").is_file() and (root / "TestImages.txt").is_file():
        return _mit67(root)
    for folder in (root / "101_ObjectCategories", root):
        if folder.name == "101_ObjectCategories" and folder.is_dir():
            listing = list_folder(folder, image_folders="classes")
            listing.dataset = "caltech101"
            return listing
    return None


def _traffic(root: Path, label_field: str) -> Listing:
    index = root / "ImageMaster.mat"
    records = _records(index)
    ids = [f"video/{name}.avi" for name in _column(index, records, "root")]
    entries = [
        Entry(id_, VideoFile(root / id_), label)
        for id_, label in zip(ids, _labels(index, records, label_field), strict=True)
    ]
    return Listing(entries, "traffic", _folds(root, ids))


def _dyntex(root: Path, label_field: str) -> Listing:
    index = root / "dyntex++_info.mat"
    records = _records(index)
    ids = [
        Path(str(path).replace("\\", "/").lstrip("/")).as_posix().removesuffix(".mat") + ".mat"
        for path in _column(index, records, "filepath")
    ]
    entries = [
        Entry(id_, MatFile(root / id_, white=255), label)
        for id_, label in zip(ids, _labels(index, records, label_field), strict=True)
    ]
    return Listing(entries, "dyntex++")


def _ucla_patches(root: Path, label_field: str) -> Listing:
    index, patches_file = root / "ImageMaster.mat", root / "ucla_patches.mat"
    records = _records(index)
    with naming(patches_file):
        patches = load_variable(patches_file, "imgdb").ravel()
        if len(patches) != len(records) or any(np.ndim(patch) != 3 for patch in patches):
            raise InputError(
                f"imgdb must hold {len(records)} arrays of height × width × time, one for each "
                f"item of {index.name}; use the files as distributed"
            )
    ids = [str(name) for name in _column(index, records, "root")]
    scenes: Sequence[Label] = [_ucla_scene(id_) or "" for id_ in ids]
    if not all(scenes):
        scenes = _labels(index, records, label_field)
    # All patches share one small file, so they are loaded once, here.
    entries = [
        Entry(id_, MemoryArray(np.moveaxis(patch, -1, 0), white=255), scene)
        for id_, patch, scene in zip(ids, patches, scenes, strict=True)
    ]
    return _ucla(entries, _folds(root, ids))


def _ucla_files(root: Path) -> list[Path]:
    folders = [folder for folder in (root, root / "video", root / "videos") if folder.is_dir()]
    paths = (path for folder in folders for path in children(folder))
    return [path for path in paths if path.suffix.lower() == ".avi" and _ucla_scene(path.name)]


def _ucla_videos(root: Path, videos: list[Path]) -> Listing:
    entries = [
        Entry(path.relative_to(root).as_posix(), VideoFile(path), _ucla_scene(path.name))
        for path in videos
    ]
    index = root / "ImageMaster.mat"
    if not index.is_file():
        return _ucla(entries, [])
    id_of = {Path(entry.id).stem: entry.id for entry in entries}
    stems = [str(name).removesuffix(".avi") for name in _column(index, _records(index), "root")]
    if missing := [stem for stem in stems if stem not in id_of]:
        raise InputError(f"{index} lists videos that are missing: {some(missing)}; restore them")
    return _ucla(entries, _folds(root, [id_of[stem] for stem in stems]))


def _ucla(entries: list[Entry], splits: list[tuple[list[str], list[str]]]) -> Listing:
    scenes = [entry.label for entry in entries]
    listing = Listing(entries, "ucla", splits, {"50": scenes})
    if all(isinstance(scene, str) for scene in scenes):
        words = [str(scene).partition("-")[0] for scene in scenes]
        nine: list[Label | None] = ["fire" if word == "candle" else word for word in words]
        listing.labellings |= {"9": nine, "8": [None if w == "plant" else w for w in nine]}
    else:
        listing.notes.append("The classes are numbers, so the 9 and 8-class labellings are absent.")
    if not splits and set(Counter(scenes).values()) == {_UCLA_FOLDS}:
        ids = [entry.id for entry in sorted(entries, key=lambda entry: str(entry.label))]
        for fold in range(_UCLA_FOLDS):
            test = ids[fold::_UCLA_FOLDS]
            splits.append(([id_ for id_ in ids if id_ not in test], test))
        listing.notes.append("No EvalSet.mat: fold n tests the nth video of each class, by name.")
    return listing


def _ucla_scene(name: str) -> str | None:
    match = _UCLA_NAME.fullmatch(name)
    return match["scene"] if match else None


def _mit67(root: Path) -> Listing:
    folder = root / "Images" if (root / "Images").is_dir() else root
    sides = []
    for path in (root / "TrainImages.txt", root / "TestImages.txt"):
        with naming(path):
            lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
        sides.append([line.strip().replace("\\", "/") for line in lines if line.strip()])
    ids = sorted({*sides[0], *sides[1]})
    if not any((folder / id_).is_file() for id_ in ids):
        raise InputError(
            f"{root} holds MIT67's split lists but none of their images; "
            "unpack the Images folder beside the lists"
        )
    entries = [Entry(id_, ImageFile(folder / id_), id_.partition("/")[0]) for id_ in ids]
    return Listing(entries, "mit67", [(sides[0], sides[1])])


def _records(index: Path) -> list[Record]:
    with naming(index):
        loaded = load_variable(index, "imagemaster", simplify=True)
        records = np.ravel(np.array(loaded, dtype=object)).tolist()
        if not records or not all(isinstance(record, dict) for record in records):
            raise InputError("imagemaster must be a cell of structs; use the file as distributed")
    return records


def _column(
    index: Path, records: list[Record], name: str, cure: str = "use the file as distributed"
) -> list[Any]:
    if not all(name in record for record in records):
        raise InputError(f"{index} has no field {name!r}, only {some(records[0])}; {cure}")
    return [record[name] for record in records]


def _labels(index: Path, records: list[Record], name: str) -> list[Label]:
    cure = "name the one that holds the class with --label-field"
    values = _column(index, records, name, cure)
    if any(np.size(value) != 1 for value in values):
        raise InputError(f"{index}: field {name!r} is not one value per item; {cure}")
    if all(not isinstance(value, str) and float(value).is_integer() for value in values):
        return [int(value) for value in values]
    return [str(value).strip() for value in values]


def _folds(root: Path, ids: list[str]) -> list[tuple[list[str], list[str]]]:
    path = root / "EvalSet.mat"
    if not path.is_file():
        return []

    def side(name: str) -> list[list[str]]:
        folds = [np.ravel(cell).astype(int) for cell in load_variable(path, name).ravel()]
        if any(((fold < 1) | (fold > len(ids))).any() for fold in folds):
            raise InputError(f"{name} must count from 1 to {len(ids)}; use the file as distributed")
        return [[ids[number - 1] for number in fold] for fold in folds]

    with naming(path):
        return list(zip(side("trainind"), side("testind"), strict=False))
