"""Checks on numeric settings, which arrive as Python values or as command-line text."""

import math
import re
from typing import Any

import numpy as np

from ddlearn.errors import InputError


def whole_number(name: str, value: Any, *, least: int = 1) -> int:
    """Return a setting as an integer of at least ``least``."""
    number = _number(value)
    if not (number.is_integer() and number >= least):
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(number)


def positive_number(name: str, value: Any) -> float:
    """Return a setting as a finite number above zero."""
    number = _number(value)
    if not 0 < number < math.inf:
        raise InputError(f"{name} must be a number above 0, not {value!r}")
    return number


def share(name: str, value: Any) -> float:
    """Return a setting as a number from 0 up to, but not including, 1."""
    number = _number(value)
    if not 0 <= number < 1:
        raise InputError(f"{name} must be a share from 0 to below 1, such as 0.05, not {value!r}")
    return number


def whole_numbers(name: str, value: Any, *, count: int, form: str, least: int = 1) -> Any:
    """Return ``"48x64"``, ``"48,64"`` or ``(48, 64)`` as a tuple. One number serves for all."""
    parts = re.split("[xX×,]", value) if isinstance(value, str) else np.ravel(value).tolist()
    numbers = [_number(part) for part in parts] * (count if len(parts) == 1 else 1)
    if len(numbers) != count or not all(n.is_integer() and n >= least for n in numbers):
        raise InputError(f"{name} must be {form}, not {value!r}")
    return tuple(int(number) for number in numbers)


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        return math.nan


def refuse_options(kind: str, **given: object) -> None:
    """Raise if any of these options was given, since they belong to another kind of job."""
    for name, value in given.items():
        if value is not None and value is not False:
            raise InputError(f"--{name.replace('_', '-')} goes with {kind}. Leave it out here.")
