"""One scale from black to white for all the items of a source, so that dark clips stay dark."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from ddlearn.errors import InputError
from ddlearn.sources.pixels import OVERSHOOT, usual_white
from ddlearn.sources.preparation import kind_of
from ddlearn.sources.reader import Reader, Reading, spread

_ITEMS_FOR_WHITE = 5
_ITEMS_FOR_LEVELS = 32
_SENSOR_WHITES = tuple(2**bits - 1 for bits in (8, 10, 12, 14, 16))


class _Range(NamedTuple):
    dtype: np.dtype
    least: float
    most: float


def share_white_level(readers: Sequence[Reader]) -> None:
    """Decide once for a source whether its floats run to 1 or to 255."""
    floating = [reader for reader in readers if reader.may_hold_floats()]
    probed = floating[:: max(math.ceil(len(floating) / _ITEMS_FOR_WHITE), 1)]
    if brightest := _brightest_float(probed, None):
        for reader in floating:
            reader.white = _float_white(brightest)


def white_of(reader: Reader, reading: Reading) -> float:
    """Return the float that stands for white in an item: its source's, or else its own."""
    if reader.white or reading.preparation.levels_for(np.dtype(float)):
        return reader.white or 1.0
    return _float_white(_brightest_float([reader], reading.preparation.channel))


def choose_levels(readers: Sequence[Reader], channel: int | None) -> tuple[Any, ...] | None:
    """Return the values to show as black and white; None if the pixels' types already say.

    Counts from a sensor get the range of the fewest bits that hold them. Where that would leave
    little contrast, or values are negative, the levels are the extremes of the sample. Among
    both integers and floats, a kind that needs no levels is left out of them.
    """
    deep = [reader for reader in readers if reader.may_be_deep()]
    ranges = list(_ranges((deep[i] for i in spread(len(deep), _ITEMS_FOR_LEVELS)), channel))
    by_type = [[r for r in ranges if r.dtype == dtype] for dtype in {r.dtype for r in ranges}]
    needy = {kind_of(same[0].dtype) for same in by_type if not _suits_its_type(_joined(same))}
    if not needy:
        return None
    only = () if needy == {kind_of(r.dtype) for r in ranges} else needy
    _, least, most = _joined([r for r in ranges if kind_of(r.dtype) in needy])
    white = next((white for white in _SENSOR_WHITES if most <= white), math.inf)
    if least >= 0 and most - least >= white / 8:
        return 0, white, *only
    return (least, most, *only) if least < most else None


def _suits_its_type(found: _Range) -> bool:
    white = usual_white(found.dtype, _float_white(found.most))
    slack = OVERSHOOT * white if found.dtype.kind == "f" else 0
    dimmest = white / 4 if white > 255 else white / 16 if found.dtype.kind == "f" else 0
    return found.least >= -slack and dimmest <= found.most <= white + slack


def _joined(ranges: Sequence[_Range]) -> _Range:
    return _Range(ranges[0].dtype, min(r.least for r in ranges), max(r.most for r in ranges))


def _ranges(readers: Iterable[Reader], channel: int | None) -> Iterator[_Range]:
    for reader in readers:
        with suppress(InputError, OSError):  # a bad item is reported when it is read
            for frame in reader.deep_samples(channel):
                frame = frame[..., :3] if frame.ndim == 3 else frame  # alpha has its own scale
                values = frame if np.isfinite(frame).all() else frame[np.isfinite(frame)]
                if values.size:
                    yield _Range(frame.dtype, float(values.min()), float(values.max()))


def _brightest_float(readers: Iterable[Reader], channel: int | None) -> float:
    floating = (reader for reader in readers if reader.may_hold_floats())
    return max((r.most for r in _ranges(floating, channel) if r.dtype.kind == "f"), default=0)


def _float_white(brightest: float) -> float:
    return 1.0 if brightest <= 1 + OVERSHOOT else 255.0
