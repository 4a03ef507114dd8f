"""Sources that are one array of many items."""

from typing import Any

import numpy as np

from ddlearn.errors import InputError
from ddlearn.sources.arrays import MemoryArray, clip_shape
from ddlearn.sources.entry import Entry
from ddlearn.sources.labels.values import checked_groups, checked_labels

# xarray dimension names, in the order that the axes must have. Any other is the item axis.
_AXIS_NAMES = (
    ("time", "frame", "frames", "t"),
    ("y", "height", "row", "lat", "latitude"),
    ("x", "width", "column", "col", "lon", "longitude"),
    ("channel", "channels", "band", "color", "colour", "rgb"),
)


def is_array(source: Any) -> bool:
    """Tell an array of any library by its attributes. One of paths or arrays counts as a list."""
    if not (hasattr(source, "shape") and hasattr(source, "dtype")):
        return False
    return getattr(source.dtype, "kind", None) not in ("O", "U", "T")


def plain_array(array: Any) -> Any:
    """Put an xarray's axes in order by their names, and unwrap it if that loads nothing."""
    if not _is_xarray(array):
        return array
    rank = {name: axis for axis, names in enumerate(_AXIS_NAMES) for name in names}
    ranks = [rank.get(str(dim).lower(), -1) for dim in array.dims]
    if {1, 2} <= set(ranks) and ranks.count(-1) <= 1:
        array = array.transpose(*(array.dims[axis] for axis in np.argsort(ranks)))
    return array.data if array.chunks else array


def count_items(shape: tuple[int, ...]) -> int:
    """Return the length of an array's first axis, once the rest is known to be an item."""
    try:
        clip_shape(shape[1:])
    except InputError as error:
        raise InputError(
            f"an array of shape {tuple(shape)} is not a set of clips or images; give (items, time, "
            "height, width) or (items, height, width), with any colour channels last"
        ) from error
    return shape[0]


def stack_entries(source: Any) -> list[Entry]:
    """Return one entry per item. An xarray's ``label`` and ``group`` coordinates are used."""
    array = plain_array(source)
    count = count_items(array.shape)
    ids = [str(index) for index in range(count)]
    labels: list[Any] = [None] * count
    groups: list[Any] = [None] * count
    coordinates = source.coords if _is_xarray(source) else {}
    for name, coordinate in coordinates.items():
        if coordinate.shape != (count,) or any(coordinate.dims[0] in n for n in _AXIS_NAMES):
            continue
        if name == "label":
            labels = checked_labels(coordinate.values, count)
        elif name == "group":
            groups = checked_groups(coordinate.values, count)
        elif name == coordinate.dims[0]:
            ids = [str(value) for value in coordinate.values]
    return [
        Entry(ids[index], MemoryArray(array[index]), labels[index], groups[index])
        for index in range(count)
    ]


def _is_xarray(array: Any) -> bool:
    return hasattr(array, "dims") and hasattr(array, "coords")
