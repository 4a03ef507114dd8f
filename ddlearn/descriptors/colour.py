"""Which colours a clip holds, and which of them change."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import cv2
import numpy as np

from ddlearn.descriptors._vectors import VectorDescriptor
from ddlearn.descriptors.traits import View

_SIDE = 40
_HUES, _STRENGTHS = 12, 3
_GREY, _CLEAR = 8, 24  # chroma, in levels: compression tints grey by up to the first
_NOISE, _FULL_VOTE = 8, 40  # levels of change from one still to the next


@dataclass(frozen=True)
class Colour(VectorDescriptor):
    """Histograms of hue and chroma: of all pixels, and of those that change.

    It reads a clip's stills. Grey pixels have no vote, so grey footage gives zeros, and training
    then gives this descriptor no weight. The second histogram finds a small flame in a large room.
    """

    name: ClassVar[str] = "colour"
    version: ClassVar[int] = 1
    _view: ClassVar[View] = "stills"

    def describe(self, frames: np.ndarray) -> np.ndarray:
        """Turn uint8 RGB frames (time, height, width, 3) into roots of shares (2, 3 * 12)."""
        if frames.ndim == 3:
            return np.zeros((2, _STRENGTHS * _HUES), np.float32)
        step = max(min(frames.shape[1:3]) // _SIDE, 1)
        pixels = np.ascontiguousarray(frames[:, ::step, ::step], np.float32)
        hsv = cv2.cvtColor(pixels.reshape(1, -1, 3), cv2.COLOR_RGB2HSV)
        hue, saturation, value = (plane[0] for plane in cv2.split(hsv))
        chroma = np.rint(saturation * value)
        # Against the median, a thing that passes counts where it is, and not where it has been.
        usual = np.sort(value.reshape(len(pixels), -1), axis=0)[(len(pixels) - 1) // 2]
        change = np.clip(np.abs(value - np.tile(usual, len(pixels))) - _NOISE, 0, _FULL_VOTE)
        votes = np.clip((chroma - _GREY) / (_CLEAR - _GREY), 0, 1)
        of_all = _histogram(hue, chroma, votes) / len(votes)
        of_change = _histogram(hue, chroma, votes * change) / (change.sum() + 4 * _FULL_VOTE)
        return np.sqrt([of_all, of_change]).astype(np.float32)


def _histogram(hue: np.ndarray, chroma: np.ndarray, votes: np.ndarray) -> np.ndarray:
    """Share each vote between the two nearest hues, so that a slight tint moves little."""
    place = hue * np.float32(_HUES / 360)
    lower = place.astype(np.intp)
    upper_share = place - lower
    row = _HUES * ((chroma >= 40).astype(np.intp) + (chroma >= 96))
    size = _HUES * _STRENGTHS
    counts = np.bincount(row + lower % _HUES, votes * (1 - upper_share), size)
    return counts + np.bincount(row + (lower + 1) % _HUES, votes * upper_share, size)


def filled_where_grey(
    descriptors: Sequence[object], parts: Sequence[np.ndarray], usual: np.ndarray
) -> np.ndarray:
    """Join each descriptor's features (n, width), giving grey clips the `usual` colour features.

    To a model of coloured footage, a lack of colour is no evidence. Taken as zeros, it would be
    far from all that the model has seen, and decide the answer.
    """
    features, start = np.hstack(parts), 0
    for descriptor, part in zip(descriptors, parts, strict=True):
        own = slice(start, start := start + part.shape[1])
        if isinstance(descriptor, Colour):
            features[~part.any(axis=1), own] = usual[own]
    return features
