"""From whatever the user gives as a source to entries."""

import mimetypes
import os
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ddlearn.errors import InputError
from ddlearn.sources.arrays import MemoryArray, NpyFile, clip_shape
from ddlearn.sources.datasets import list_dataset
from ddlearn.sources.entry import Entry, Listing, naming
from ddlearn.sources.folders import children, file_reader, is_item, list_folder
from ddlearn.sources.images.frame_folders import IMAGE_SUFFIXES, FrameFolder, frame_names, suffix_of
from ddlearn.sources.labels.matching import apply_table, image_folders_named
from ddlearn.sources.labels.rows import Table
from ddlearn.sources.labels.tables import read_table
from ddlearn.sources.labels.values import checked_groups, checked_labels
from ddlearn.sources.levels import share_white_level
from ddlearn.sources.names import composed, some
from ddlearn.sources.reader import check_not_a_feed
from ddlearn.sources.stacks import count_items, is_array, plain_array, stack_entries


def list_source(
    source: Any,
    *,
    labels: Any = None,
    groups: Any = None,
    label_field: str | None = None,
    image_folders: str | None = None,
    folders: str | None = None,
    group_column: str | int | None = None,
    label_column: str | int | None = None,
    file_column: str | int | None = None,
    start_column: str | int | None = None,
    end_column: str | int | None = None,
    time_unit: str | None = None,
    encoding: str | None = None,
) -> Listing:
    """Find the items of a source, without decoding them.

    Parameters
    ----------
    source : path, array or list
        A folder of classes, a known data set or one file; a NumPy, Dask or xarray array of shape
        (items, [time,] height, width[, channels]); or a list of arrays and paths.
    labels : sequence, mapping, path or DataFrame, optional
        One label per item, labels by id, or a label table. By default the class folders' names.
    groups : sequence or mapping, optional
        One group per item, or groups by id.
    label_field : str, optional
        The field of a data set's MATLAB index that holds the label, if not ``class``.
    image_folders : {"classes", "clips"}, optional
        Whether images are items of their own, or each folder of them is one clip's frames.
    folders : {"labels", "groups", "ignore"}, optional
        What folders' names will be used as. Unless as labels, an item need not lie in a folder.
    group_column, label_column, file_column, start_column, end_column : str or int, optional
        A column of the label table, by its heading or by its number, counted from 1.
    time_unit : str, optional
        That of the table's times, as for `ddlearn.ingest`.
    encoding : str, optional
        That of the label table, if it is neither Unicode nor Windows-1252.
    """
    if image_folders not in (None, "classes", "clips"):
        raise InputError(f"image_folders must be 'classes' or 'clips', not {image_folders!r}")
    if folders not in (None, "labels", "groups", "ignore"):
        raise InputError(f"folders must be 'labels', 'groups' or 'ignore', not {folders!r}")
    if folders in ("labels", "groups") and labels is not None:
        raise InputError(f"--folders {folders} does not go with --labels, which replaces folders")
    table = _label_table(
        labels,
        group_column=group_column,
        label_column=label_column,
        file_column=file_column,
        start_column=start_column,
        end_column=end_column,
        time_unit=time_unit,
        encoding=encoding,
    )
    if _is_path(source):
        labelled = labels is not None or folders in ("groups", "ignore")
        listing = _list_path(_existing(source), table, labelled, label_field, image_folders)
    elif is_array(source):
        listing = Listing(stack_entries(source))
    elif isinstance(source, Iterable) and not isinstance(source, Mapping):
        listing = Listing(_list_items(list(source)))
    else:
        raise InputError(
            f"cannot read items from a {type(source).__name__}; give a folder, an array or a list"
        )
    _check_ids(listing.entries)
    if listing.dataset is None:
        share_white_level([entry.reader for entry in listing.entries])
    if table:
        listing = apply_table(listing, table)
    elif labels is not None:
        values = checked_labels(_in_order("labels", labels, listing), len(listing.entries))
        listing.entries = [
            replace(e, label=v) for e, v in zip(listing.entries, values, strict=True)
        ]
    if groups is not None:
        names = checked_groups(_in_order("groups", groups, listing), len(listing.entries))
        listing.entries = [replace(e, group=n) for e, n in zip(listing.entries, names, strict=True)]
    listing.has_given_labels = labels is not None
    return listing


def open_entry(item: Any, *, name: str | None = None) -> Entry:
    """Return an unlabelled entry for one file, one folder of frames or one array."""
    if is_array(item):
        with naming(name or "array"):
            return Entry(name or "array", MemoryArray(plain_array(item)))
    if not _is_path(item):
        raise InputError(
            f"cannot read frames from a {type(item).__name__}; give a file, a folder of frames "
            "or an array"
        )
    path, name = _existing(item), name or os.fspath(item)
    if path.is_dir():
        names = tuple(p.name for p in children(path) if suffix_of(p) in IMAGE_SUFFIXES)
        if not names:
            raise InputError(f"{item} is a folder with no frames in it; name the files instead")
        return Entry(name, FrameFolder(path, frame_names(names)))
    # FFmpeg would draw a text file as a video.
    if not is_item(path) and (mimetypes.guess_type(path)[0] or "").startswith("text/"):
        raise InputError(f"{item} is a text file; give a video, an image or an array")
    return Entry(name, file_reader(path))


def _label_table(labels: Any, **options: Any) -> Table | None:
    if _is_path(labels) or hasattr(labels, "columns"):
        return read_table(labels, **options)
    if given := [name for name, value in options.items() if value is not None]:
        raise InputError(
            f"--{given[0].replace('_', '-')} applies to a label table; give one with --labels"
        )
    return None


def _list_path(
    path: Path,
    table: Table | None,
    labelled: bool,
    label_field: str | None,
    image_folders: str | None,
) -> Listing:
    if not path.is_dir():
        return _list_file(path)
    if dataset := list_dataset(path, label_field=label_field):
        return dataset
    if table and image_folders is None:
        image_folders = image_folders_named(path, table)
    return list_folder(path, image_folders=image_folders, labelled=labelled)


def _list_file(path: Path) -> Listing:
    name = composed(path.name)
    if path.suffix.lower() == ".npy":
        with naming(path):
            shape = NpyFile(path).shape()
            readers = [NpyFile(path, index) for index in range(count_items(shape))]
        for reader in readers:
            reader.is_image = clip_shape(shape[1:])[0] == 1
        return Listing([Entry(f"{name}/{reader.index}", reader) for reader in readers])
    if not is_item(path):
        raise InputError(
            f"{path} is not a video, an image or an array; give a folder with one folder per "
            "class (unpack an archive first, and pass a table as --labels)"
        )
    return Listing([open_entry(path, name=name)])


def _list_items(items: list[Any]) -> list[Entry]:
    """Name arrays by their position, and files by their path below the folder that they share."""
    paths = {index: _existing(item) for index, item in enumerate(items) if _is_path(item)}
    root = os.path.commonpath([path.parent for path in paths.values()] or [Path()])
    names = {index: composed(path.relative_to(root).as_posix()) for index, path in paths.items()}
    return [open_entry(item, name=names.get(index, str(index))) for index, item in enumerate(items)]


def _check_ids(entries: list[Entry]) -> None:
    if not entries:
        raise InputError("the source holds no items; give at least one clip or image")
    if repeated := [id_ for id_, count in Counter(e.id for e in entries).items() if count > 1]:
        raise InputError(f"the source lists {some(repeated)} more than once; keep one of each")


def _in_order(name: str, values: Any, listing: Listing) -> Any:
    if not isinstance(values, Mapping):
        return values
    by_id = {str(id_): value for id_, value in values.items()}
    if missing := [entry.id for entry in listing.entries if entry.id not in by_id]:
        raise InputError(f"{name} has no value for {some(missing)}; give one per item")
    return [by_id[entry.id] for entry in listing.entries]


def _is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def _existing(given: Any) -> Path:
    if "://" in os.fspath(given):
        raise InputError("a source cannot be a URL; download or mount the files, and give the path")
    # abspath, not resolve: a link keeps its own name, which gives its type and its label.
    path = Path(os.path.abspath(Path(given).expanduser()))  # noqa: PTH100
    with naming(given):
        check_not_a_feed(path)
    return path
