"""Where in a video's frame a model of clips puts its window."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ddlearn.descriptors import stills
from ddlearn.errors import InputError
from ddlearn.events import Box, Zones
from ddlearn.sources import Frame, Preparation
from ddlearn.sources.pixels import resize
from ddlearn.sources.reader import Size


@dataclass(frozen=True)
class Geometry:
    """The size of one video's frames, and how a model would prepare them.

    Attributes
    ----------
    name : str
    size : (int, int)
        The height and width of the frames that are read.
    displayed : (int, int)
        Those in which boxes are given. They differ from `size` for a stored clip.
    preparation : Preparation
    """

    name: str
    size: Size
    displayed: Size
    preparation: Preparation

    @property
    def resized(self) -> Size:
        """The size of prepared frames before any crop."""
        return self.preparation.resized(*self.size)

    def box(self, top: int, left: int, height: int, width: int) -> Box:
        """Turn a rectangle of the resized frame into displayed pixels."""
        down, across = np.divide(self.displayed, self.resized).tolist()
        return Box(left * across, top * down, width * across, height * down)


@dataclass(frozen=True, eq=False)
class Places:
    """The places of the windows that share one stretch of time.

    Attributes
    ----------
    preparation : Preparation
        What makes the frames that the windows are cut from.
    size : (int, int)
        A window's height and width in those frames.
    corners : list of (int, int)
        Each window's top and left in them.
    boxes : list of Box
        Each window in displayed pixels.
    hidden : ndarray of bool, shape `size`, optional
        The pixels that zones leave out, where there is one place.
    """

    preparation: Preparation
    size: Size
    corners: list[tuple[int, int]]
    boxes: list[Box]
    hidden: np.ndarray | None = None

    @classmethod
    def sliding(cls, geometry: Geometry, window: Size, steps: Sequence[int], zones: Zones) -> Self:
        """Step over the uncropped frame, and keep the places whose middles the zones allow."""
        (rows, columns), (height, width) = geometry.resized, map(min, window, geometry.resized)
        boxes = {
            (top, left): geometry.box(top, left, height, width)
            for top in _offsets(rows - height, steps[0])
            for left in _offsets(columns - width, steps[1])
        }
        kept = {corner: box for corner, box in boxes.items() if zones.allows(*box.middle)}
        if not kept:
            raise InputError(
                f"{geometry.name}: no window has its middle inside the zones and outside what is "
                "ignored. Give a larger --zone, or a smaller --stride."
            )
        return cls(
            replace(geometry.preparation, crop=None), (height, width), [*kept], [*kept.values()]
        )

    @classmethod
    def whole(cls, geometry: Geometry) -> Self:
        """Take the frame as `predict` does: all of it, or the model's crop."""
        try:
            rows, columns = geometry.preparation.crop_box(*geometry.resized)
        except InputError as error:
            raise InputError(f"{geometry.name}: {error}") from None
        size = rows.stop - rows.start, columns.stop - columns.start
        return cls(
            geometry.preparation, size, [(0, 0)], [geometry.box(rows.start, columns.start, *size)]
        )

    @classmethod
    def zoomed(cls, geometry: Geometry, zones: Zones, size: Size | None) -> Self:
        """Take the box around the zones as if it were the frame, and hide what they leave out.

        The box is brought to `size` if that is given, and else prepared as a whole frame would be.
        """
        height, width = geometry.displayed
        box = Box.around(zones.zones or [Box(0, 0, width, height)])
        share = np.minimum([box.height, box.width], [height - box.y, width - box.x]) / (
            height,
            width,
        )
        own_size = np.maximum(np.round(share * geometry.size), 1).astype(int).tolist()
        plain = replace(geometry.preparation, scale=None, short_side=None, size=None, crop=None)
        # A working side has its own way to grey, which the model is used to.
        keeps_working_side = plain.working_side and not size
        size = size or geometry.preparation.resized(*own_size)
        rows, columns = np.divide(size, share).round().astype(int).tolist()
        if keeps_working_side:
            resizing = replace(plain, working_side=min(rows, columns))
        else:
            resizing = replace(plain, working_side=None, size=(rows, columns))
        zoomed = replace(geometry, preparation=resizing)
        rows, columns = zoomed.resized
        size = min(size[0], rows), min(size[1], columns)
        top = min(round(box.y / height * rows), rows - size[0])
        left = min(round(box.x / width * columns), columns - size[1])
        y = (top + 0.5 + np.arange(size[0]))[:, None] * height / rows
        hidden = ~zones.allows((left + 0.5 + np.arange(size[1])) * width / columns, y)
        if hidden.all():
            raise InputError(f"{geometry.name}: --ignore leaves nothing of the frame to look at.")
        preparation = replace(zoomed.preparation, crop=(top, left, *size))
        boxes = [zoomed.box(top, left, *size)]
        return cls(preparation, size, [(0, 0)], boxes, hidden if hidden.any() else None)

    def blanked(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        """Paint the hidden pixels in the median of the others, so that they blend in."""
        if (hidden := self.hidden) is None:
            yield from frames
            return

        @functools.lru_cache(1)  # many frames in a row share a still
        def painted_still(still: bytes) -> bytes:
            pixels = stills.decode(still)
            scaled = resize(hidden.astype(np.float32), pixels.shape[:2]) >= 0.5
            return stills.encode(_painted(pixels, scaled))

        for grey, time, colour, still in frames:
            colour = None if colour is None else _painted(colour, hidden)
            yield Frame(_painted(grey, hidden), time, colour, still and painted_still(still))


def _painted(pixels: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    painted = pixels.copy()
    painted[hidden] = np.median(pixels[~hidden], axis=0)
    return painted


def _offsets(last: int, step: int) -> list[int]:
    """Step from 0, and end flush with the edge."""
    return sorted({*range(0, last, step), last})
