"""Pixels of any type and number of channels to 8-bit frames of a given size."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from ddlearn.errors import InputError
from ddlearn.sources.reader import Drawn, Picture, Reading, Size

CHANNEL_COUNTS = (1, 3, 4)

# Interpolation leaves floats a little outside their range; more than this is another range.
OVERSHOOT = 0.25

FIRST_CHANNEL = "Only the first channel was read; --channel N reads another, counting from 0."

_NEARLY_BLACK = 16
_BAND_VALUES = 2**20


class Turn(NamedTuple):
    """One of the eight ways to lay a picture down: a transposition, then flips."""

    transposes: bool = False
    down: int = 1
    across: int = 1

    def apply(self, frame: np.ndarray) -> np.ndarray:
        """Return a frame of shape (height, width[, channels]) as it is to be displayed."""
        if self == (False, 1, 1):
            return frame
        frame = frame.swapaxes(0, 1) if self.transposes else frame
        return np.ascontiguousarray(frame[:: self.down, :: self.across])

    def size(self, size: Size) -> Size:
        """Return a size after the turn, or before it."""
        return size[::-1] if self.transposes else size


def is_deep(dtype: np.dtype) -> bool:
    """Tell whether pixels of this type need a scale to become 8-bit levels."""
    return np.dtype(dtype).kind in "iuf" and np.dtype(dtype) != np.uint8


def picture_of(pixels: np.ndarray, reading: Reading, white: float = 1.0) -> Picture:
    """Wrap a frame that is already an array; see `draw`."""
    return Picture(
        partial(draw, pixels, reading, white),
        (pixels.shape[0], pixels.shape[1]),
        in_colour=partial(in_colour, pixels, reading, white),
    )


def draw(pixels: np.ndarray, reading: Reading, white: float, size: Size) -> Drawn:
    """Convert one frame to uint8 grey, and to RGB if the preparation asks for colour.

    Parameters
    ----------
    pixels : ndarray of shape (height, width) or (height, width, channels)
        Grey, RGB or RGBA. Transparent parts are laid over white.
    reading : Reading
    white : float
        The value that stands for white, if the frame holds floats and no levels are set.
    size : (int, int)
        The height and width of the result.
    """
    preparation = reading.preparation
    if pixels.shape[2:] == (2,) and preparation.channel is None:
        reading.note(FIRST_CHANNEL)
    levels = _to_levels(one_channel(pixels, preparation.channel), reading, white)
    levels = np.ascontiguousarray(levels)
    grey = levels if levels.ndim == 2 else cv2.cvtColor(levels, cv2.COLOR_RGB2GRAY)
    if levels.shape[2:] == (4,):
        alpha = levels[..., 3]
        grey, levels = _over_white(grey, alpha), _over_white(levels[..., :3], alpha[..., None])
    grey = resize(grey, size)
    if not preparation.colour:
        return grey, None
    return grey, np.dstack([grey] * 3) if levels.ndim == 2 else resize(levels, size)


def in_colour(pixels: np.ndarray, reading: Reading, white: float, size: Size) -> np.ndarray:
    """Convert one frame to uint8 RGB, or to grey if it has one channel; see `draw`."""
    levels = _to_levels(one_channel(pixels, reading.preparation.channel), reading, white)
    if levels.shape[2:] == (4,):
        levels = _over_white(levels[..., :3], levels[..., 3:])
    return resize(np.ascontiguousarray(levels), size)


def one_channel(pixels: np.ndarray, channel: int | None) -> np.ndarray:
    """Return the chosen channel of a frame. Without a choice, colour stays whole."""
    count = pixels.shape[2] if pixels.ndim == 3 else 1
    if channel is None and count in (3, 4):
        return pixels
    check_channel(channel, count)
    return pixels[..., channel or 0] if pixels.ndim == 3 else pixels


def inverted(pixels: np.ndarray, bits: int) -> np.ndarray:
    """Return grey of so many bits, in which white was lowest, with white highest."""
    return 2**bits - 1 - pixels if pixels.dtype.kind == "u" else -1 * pixels


def without_idle_alpha(pixels: np.ndarray) -> np.ndarray:
    """Drop an alpha channel of over 8 bits that hides nothing. It is not on the colours' scale."""
    is_idle = pixels.shape[2:] == (4,) and is_deep(pixels.dtype) and not np.ptp(pixels[..., 3])
    return pixels[..., :3] if is_idle else pixels


def check_channel(channel: int | None, count: int) -> None:
    """Refuse a channel that an item lacks."""
    if channel is not None and channel >= count:
        raise InputError(f"has no channel {channel}, only {count}; --channel counts from 0")


def resize(frame: np.ndarray, size: Size) -> np.ndarray:
    """Resize by exact area averaging."""
    if frame.shape[:2] == size:
        return frame
    return cv2.resize(frame, size[::-1], interpolation=cv2.INTER_AREA)


def _over_white(levels: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    result = np.empty(levels.shape, np.uint8)
    for rows in _bands(levels):
        darkness = 255 - levels[rows].astype(np.uint16)
        result[rows] = 255 - (darkness * alpha[rows] + 127) // 255
    return result


def _bands(pixels: np.ndarray) -> Iterator[slice]:
    """Yield runs of rows, so that arithmetic on a huge frame needs little memory."""
    step = max(_BAND_VALUES // pixels[0].size, 1)
    return (slice(top, top + step) for top in range(0, len(pixels), step))


def _to_levels(pixels: np.ndarray, reading: Reading, white: float) -> np.ndarray:
    kind, given = pixels.dtype.kind, reading.preparation.levels_for(pixels.dtype)
    if kind == "b":
        return np.where(pixels, np.uint8(255), np.uint8(0))
    if not given:
        note_unused_levels(reading)
    if pixels.dtype == np.uint8:
        return pixels
    if kind not in "iuf":
        raise InputError(f"holds {pixels.dtype} values; pixels must be real numbers")
    least, most = float(pixels.min()), float(pixels.max())
    if not np.isfinite([least, most]).all():
        raise InputError("holds NaN or infinite values; replace them, as numpy.nan_to_num does")
    low, high = given or (0, usual_white(pixels.dtype, white))
    slack = OVERSHOOT * high if kind == "f" and not given else 0
    if least < low - slack or most > high + slack:
        if not given:
            raise InputError(
                f"holds {pixels.dtype} values from {least:g} to {most:g}, where 0 to {high:g} was "
                "expected; ingest with --levels LOW:HIGH, or convert all items alike to uint8"
            )
        reading.note("Values outside the levels were clipped; --levels LOW:HIGH sets others.")
    if least < most < low + (high - low) / _NEARLY_BLACK:
        reading.note("Some frames came out nearly black; --levels LOW:HIGH sets the scale.")
    exact: type[np.floating] = np.float64 if given else np.float32
    result = np.empty(pixels.shape, np.uint8)
    for rows in _bands(pixels):
        scaled = (pixels[rows].astype(exact) - low) * (255 / (high - low))
        result[rows] = np.rint(scaled).clip(0, 255)
    return result


def usual_white(dtype: np.dtype, float_white: float) -> float:
    """Return the value that stands for white when no levels are set."""
    if dtype.kind == "f":
        return float_white
    return 65535 if (dtype.kind, dtype.itemsize) == ("u", 2) else 255


def note_unused_levels(reading: Reading) -> None:
    """Say that pixels which have a scale of their own were left as they are."""
    if reading.preparation.levels:
        reading.note("The levels were not applied, as these pixels have a scale of their own.")
