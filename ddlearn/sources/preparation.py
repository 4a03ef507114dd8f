"""What is done to decoded frames before they are stored or classified."""

import math
import re
from collections.abc import Mapping
from dataclasses import KW_ONLY, asdict, dataclass, field
from typing import Any

import numpy as np

from ddlearn.checks import positive_number, whole_number, whole_numbers
from ddlearn.errors import InputError
from ddlearn.limits import check_frame_size

WORKING_SIDE = 112
# Above this short side, the way through RGB costs too much to take unasked.
RGB_GREY_SIDE = 480

_CROP_FORM = "Y,X,H,W or center:HxW, such as 12,32,48,48"
_ADDED_LATER = {
    "working_side": None,
    "colour": False,
    "channel": None,
    "levels": None,
    "stills": False,
    "rgb_grey": False,
}


@dataclass(frozen=True)
class Preparation:
    """Steps applied to every item, in the order of the parameters. The default does nothing.

    Parameters
    ----------
    skip_frames : int
        Frames to drop from the start.
    fps : float, optional
        Frame rate to reach by dropping or repeating frames. Arrays and folders of frames have no
        rate and keep every frame.
    frames : int, optional
        The most frames to keep.
    scale : float, optional
        Factor on both sides. Give at most one of ``scale``, ``short_side`` and ``size``.
    short_side : int, optional
        Length of the shorter side, keeping the aspect ratio.
    size : (int, int) or "HxW", optional
        Height and width.
    crop : (int, int, int, int), "Y,X,H,W" or "center:HxW", optional
        The part to keep, in pixels of the resized frame.
    working_side : int, optional
        The longest that the shorter side may be. Unlike ``short_side``, it never enlarges, and
        takes the quickest way to a grey frame. It excludes the other sizes.
    colour : bool
        Whether to keep RGB frames beside the grey ones.
    channel : int, optional
        The one channel to read, counting from 0.
    levels : (float, float) or "LOW:HIGH", optional
        The values that become black and white, where pixels have more than 8 bits. A third part,
        "integers" or "floats", leaves the other kind as it is.
    stills : bool
        Whether to take a few larger frames in colour; see `ddlearn.descriptors.stills`.
    rgb_grey : bool
        With ``working_side``, whether a video of up to `RGB_GREY_SIDE` gets its grey from RGB, as
        it does with every other size. The greys are so alike that equality ignores this.
    """

    skip_frames: int = 0
    fps: float | None = None
    frames: int | None = None
    scale: float | None = None
    short_side: int | None = None
    size: Any = None
    crop: Any = None
    _: KW_ONLY
    working_side: int | None = None
    colour: bool = False
    channel: int | None = None
    levels: Any = None
    stills: bool = False
    rgb_grey: bool = field(default=False, compare=False)

    def __post_init__(self) -> None:
        checks: dict[str, Any] = {
            "fps": positive_number,
            "frames": whole_number,
            "scale": positive_number,
            "short_side": whole_number,
            "size": _parse_size,
            "crop": _parse_crop,
            "working_side": whole_number,
            "colour": lambda _, value: bool(value),
            "channel": lambda name, value: whole_number(name, value, least=0),
            "levels": _parse_levels,
        }
        for name, check in checks.items():
            if getattr(self, name) is not None:
                object.__setattr__(self, name, check(name, getattr(self, name)))
        skip_frames = whole_number("skip_frames", self.skip_frames or 0, least=0)
        object.__setattr__(self, "skip_frames", skip_frames)
        sizes = ("scale", "short_side", "size", "working_side")
        given = [name for name in sizes if getattr(self, name)]
        if len(given) > 1:
            raise InputError(f"{' and '.join(given)} each set the frame size; give only one")

    @property
    def resizes(self) -> bool:
        """Whether a setting gives the frame size."""
        return bool(self.scale or self.short_side or self.size or self.working_side)

    def reads_luma(self, height: int, width: int) -> bool:
        """Tell whether a video of this size gets its grey the quick way, from its luma plane."""
        is_by_rgb = self.rgb_grey and min(height, width) <= RGB_GREY_SIDE
        return bool(self.working_side) and not is_by_rgb

    def to_dict(self) -> dict[str, Any]:
        """Return the settings as JSON values. Those that 0.1 lacked appear only when set."""
        return {
            name: list(value) if isinstance(value, tuple) else value
            for name, value in asdict(self).items()
            if (name, value) not in _ADDED_LATER.items()
        }

    @classmethod
    def from_dict(cls, settings: Mapping[str, Any]) -> "Preparation":
        """Invert `to_dict`."""
        return cls(**settings)

    def rate_after(self, rate: float | None) -> float | None:
        """Return the frame rate of prepared frames, given that of the source."""
        return rate and (self.fps or rate)

    def levels_for(self, dtype: np.dtype) -> tuple[float, float] | None:
        """Return the levels, if they are set and apply to pixels of this type."""
        if self.levels is None or dtype == np.uint8:
            return None
        return self.levels[:2] if self.levels[2:] in ((), (kind_of(dtype),)) else None

    def resized(self, height: int, width: int) -> tuple[int, int]:
        """Return the size that a frame has before it is cropped."""
        side = min(height, width)
        wanted = min(self.working_side, side) if self.working_side else self.short_side
        factor = wanted / side if wanted else self.scale or 1
        size = self.size or (round(height * factor), round(width * factor))
        check_frame_size(*size)
        return size

    def cropped(self, frame: np.ndarray) -> np.ndarray:
        """Return the part to keep of a resized frame of shape (height, width[, 3])."""
        return frame if self.crop is None else frame[self.crop_box(*frame.shape[:2])]

    def crop_box(self, height: int, width: int) -> tuple[slice, slice]:
        """Return the rows and columns to keep of a resized frame."""
        if self.crop is None:
            return slice(0, height), slice(0, width)
        if isinstance(self.crop, str):
            rows, columns = _parse_size("crop", self.crop.removeprefix("center:"))
            top, left = (height - rows) // 2, (width - columns) // 2
        else:
            top, left, rows, columns = self.crop
        if min(top, left) < 0 or top + rows > height or left + columns > width:
            crop = self.crop if isinstance(self.crop, str) else ",".join(map(str, self.crop))
            raise InputError(
                f"crop {crop} lies outside the frame, which is {height} × {width}"
                f"{' after resizing' if self.resizes else ''}; choose a crop inside it"
            )
        return slice(top, top + rows), slice(left, left + columns)


def kind_of(dtype: np.dtype) -> str:
    """Name a type of pixel as `Preparation.levels` does."""
    return "floats" if dtype.kind == "f" else "integers"


def as_flags(settings: Mapping[str, Any]) -> str:
    """Spell what `Preparation.to_dict` returned as it would be typed on the command line."""
    flags = []
    for name, value in settings.items():
        flag = f"--{name.replace('_', '-')}"
        if name == "levels" and value:
            value = ":".join([f"{value[0]:.10g}", f"{value[1]:.10g}", *value[2:]])
        if isinstance(value, list):
            value = ("x" if name == "size" else ",").join(map(str, value))
        if name in ("stills", "rgb_grey"):  # these have no flag
            continue
        if value is True:
            flags.append(flag)
        elif value or (name == "channel" and value is not None):
            flags.append(f"{flag} {value}")
    return " ".join(flags) or "none"


def _parse_size(name: str, value: Any) -> tuple[int, int]:
    return whole_numbers(name, value, count=2, form="HxW in pixels, such as 48x64")


def _parse_levels(name: str, value: Any) -> tuple[Any, ...]:
    try:
        low, high, *kind = re.split("[:,]", value) if isinstance(value, str) else value
        low, high = float(low), float(high)
    except (TypeError, ValueError):
        low, high, kind = math.nan, math.nan, []
    if not -math.inf < low < high < math.inf or kind not in ([], ["integers"], ["floats"]):
        raise InputError(f"{name} must be LOW:HIGH with LOW first, such as 0:4095, not {value!r}")
    return low, high, *kind


def _parse_crop(name: str, value: Any) -> tuple[int, ...] | str:
    if isinstance(value, str) and value.lower().startswith(("center:", "centre:")):
        height, width = _parse_size(name, value.partition(":")[2])
        return f"center:{height}x{width}"
    box = whole_numbers(name, value, count=4, form=_CROP_FORM, least=0)
    if 0 in box[2:] or (np.size(value) == 1 and "," not in str(value)):
        raise InputError(f"{name} must be {_CROP_FORM}, not {value!r}")
    return box
