"""Pixels of any type and number of channels to 8-bit grey."""

import cv2
import numpy as np

from ddlearn.errors import InputError

CHANNEL_COUNTS = (1, 3, 4)

# Interpolation leaves floats a little outside their range; more than this is another range.
_OVERSHOOT = 0.25


def white_level(brightest: float) -> float:
    """Tell floats that run from 0 to 1 from those that run to 255, by the largest value seen."""
    return 1.0 if brightest <= 1 + _OVERSHOOT else 255.0


def to_grey(frame: np.ndarray, *, white: float = 1.0) -> np.ndarray:
    """Convert one frame to uint8 of shape (height, width). Contrast is never stretched.

    Parameters
    ----------
    frame : ndarray of shape (height, width) or (height, width, channels)
        Grey, RGB or RGBA. Transparent parts are laid over white.
    white : float
        The value that stands for white if the frame holds floats.
    """
    levels = np.ascontiguousarray(_to_levels(frame, white))
    if levels.ndim == 2 or levels.shape[2] == 1:
        return levels.reshape(levels.shape[:2])
    if levels.shape[2] == 3:
        return cv2.cvtColor(levels, cv2.COLOR_RGB2GRAY)
    darkness = 255 - cv2.cvtColor(levels, cv2.COLOR_RGBA2GRAY).astype(np.uint16)
    return (255 - (darkness * levels[..., 3] + 127) // 255).astype(np.uint8)


def _to_levels(frame: np.ndarray, white: float) -> np.ndarray:
    kind, size = frame.dtype.kind, frame.dtype.itemsize
    if kind == "b":
        return np.where(frame, np.uint8(255), np.uint8(0))
    if kind == "u" and size == 1:
        return frame
    if kind == "u" and size == 2:
        return ((frame.astype(np.uint32) + 128) // 257).astype(np.uint8)
    if kind not in "iuf":
        raise InputError(f"holds {frame.dtype} values; pixels must be real numbers")
    low, high = float(frame.min()), float(frame.max())
    if not np.isfinite([low, high]).all():
        raise InputError("holds NaN or infinite values; replace them, as numpy.nan_to_num does")
    white, slack = (white, _OVERSHOOT * white) if kind == "f" else (255, 0)
    if low < -slack or high > white + slack:
        raise InputError(
            f"holds {frame.dtype} values from {low:g} to {high:g}, where 0 to {white:g} was "
            "expected; rescale all items alike and convert them to uint8"
        )
    return np.rint(frame.astype(np.float32) * (255 / white)).clip(0, 255).astype(np.uint8)
