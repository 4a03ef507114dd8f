"""Labels and groups given as Python values."""

from typing import Any

import numpy as np

from ddlearn.errors import InputError
from ddlearn.sources.entry import Label


def checked_labels(labels: object, count: int) -> list[Label]:
    """Return one label per item, all ``str`` or all ``int``."""
    values = _one_per_item("labels", labels, count)
    if all(isinstance(value, str) for value in values):
        return values
    if all(isinstance(value, int | float) and float(value).is_integer() for value in values):
        return [int(value) for value in values]
    problem = "labels must be all text or all whole numbers"
    if all(isinstance(value, int | float) for value in values):
        raise InputError(
            f"{problem}, and these look like measurements; put them in ranges, or fit a "
            "regression to ddlearn.features, whose documentation has an example"
        )
    raise InputError(f"{problem}; convert them with str()")


def checked_groups(groups: object, count: int) -> list[str]:
    """Return one group per item, as text."""
    return [str(value) for value in _one_per_item("groups", groups, count)]


def _one_per_item(name: str, given: object, count: int) -> list[Any]:
    array = np.asarray(given, dtype=object)
    if array.shape != (count,):
        found = f"{len(array)} values" if array.ndim == 1 else f"shape {array.shape}"
        raise InputError(f"{name} has {found} for {count} items; give a list with one per item")
    values = [value.item() if isinstance(value, np.generic) else value for value in array]
    for index, value in enumerate(values):
        if value is None or value == "" or (isinstance(value, float) and np.isnan(value)):
            raise InputError(f"{name}[{index}] is {value!r}; fill it in, or leave that item out")
    return values
