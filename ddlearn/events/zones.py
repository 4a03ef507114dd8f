"""Boxes in a frame, and the parts of a frame that a scan looks at."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from ddlearn.errors import InputError

BoxLike = str | Sequence[float] | np.ndarray
Boxes = BoxLike | Sequence[BoxLike] | None


class Box(NamedTuple):
    """A rectangle in a file's displayed pixels, from the top left corner."""

    x: float
    y: float
    width: float
    height: float

    @classmethod
    def parse(cls, value: BoxLike, name: str = "box") -> Self:
        """Read ``"X,Y,W,H"`` or four numbers. `name` is what an error calls the setting."""
        try:
            box = cls(*map(float, value.split(",") if isinstance(value, str) else value))
        except (TypeError, ValueError):
            box = cls(0, 0, 0, 0)
        if not all(0 <= number < math.inf for number in box) or 0 in (box.width, box.height):
            raise InputError(
                f"{name} must be X,Y,W,H in pixels from the top left corner, with a width and a "
                f"height above 0, such as 40,0,200,120; not {value!r}"
            )
        return box

    @classmethod
    def around(cls, boxes: Sequence["Box"]) -> Self:
        """Return the smallest box that holds them all."""
        left, top = min(box.x for box in boxes), min(box.y for box in boxes)
        right, bottom = max(b.x + b.width for b in boxes), max(b.y + b.height for b in boxes)
        return cls(left, top, right - left, bottom - top)

    @property
    def middle(self) -> tuple[float, float]:
        """The (x, y) of the box's middle."""
        return self.x + self.width / 2, self.y + self.height / 2

    def rounded(self) -> list[int]:
        """Return the four numbers in whole pixels."""
        return [round(float(number)) for number in self]

    def contains(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Tell which points lie in the box or on its edge."""
        across = (self.x <= x) & (x <= self.x + self.width)
        return across & (self.y <= y) & (y <= self.y + self.height)

    def __str__(self) -> str:
        return ",".join(f"{number:g}" for number in self)


@dataclass(frozen=True, init=False)
class Zones:
    """Where to look: places whose middle lies in any of `zones`, and in none of `ignore`.

    Each argument is one box or a list of them. Without `zones`, the whole frame counts.

    Examples
    --------
    >>> Zones("0,0,100,100", ignore=[(0, 0, 20, 20)]).allows([10, 50, 150], 10).tolist()
    [False, True, False]
    """

    zones: tuple[Box, ...]
    ignore: tuple[Box, ...]

    def __init__(self, zones: Boxes = None, ignore: Boxes = None) -> None:
        object.__setattr__(self, "zones", _parse_boxes(zones, "zone"))
        object.__setattr__(self, "ignore", _parse_boxes(ignore, "ignore"))

    def __bool__(self) -> bool:
        return bool(self.zones or self.ignore)

    def check(self, size: Sequence[int], name: str) -> None:
        """Raise if a box lies wholly outside a file's frame of (height, width)."""
        height, width = size
        for kind, boxes in (("zone", self.zones), ("ignored box", self.ignore)):
            for box in boxes:
                if box.x >= width or box.y >= height:
                    raise InputError(
                        f"{name}: the {kind} {box} lies outside the frame, which is {width} wide "
                        f"and {height} high; give X,Y,W,H in the file's own pixels"
                    )

    def allows(self, x: ArrayLike, y: ArrayLike) -> np.ndarray:
        """Tell which places count, given their middles. `x` and `y` broadcast together."""
        x, y = np.broadcast_arrays(x, y)
        allowed = np.full(x.shape, not self.zones)
        for box in self.zones:
            allowed |= box.contains(x, y)
        for box in self.ignore:
            allowed &= ~box.contains(x, y)
        return allowed


def _parse_boxes(boxes: Boxes, name: str) -> tuple[Box, ...]:
    if boxes is None:
        return ()
    listed: list = list(boxes) if isinstance(boxes, list | tuple | np.ndarray) else [boxes]
    if listed and isinstance(listed[0], Real):  # one box, as four numbers
        listed = [boxes]
    return tuple(Box.parse(box, name) for box in listed)
