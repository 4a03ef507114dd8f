"""TIFF images and stacks, whose axes tifffile knows: plain, ImageJ, OME and microscopes' own."""

import logging
import math
import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ddlearn.errors import InputError
from ddlearn.limits import check_frame_size
from ddlearn.sources.images.file import ONLY_FIRST, opened_image, turn_of, upright_pixels
from ddlearn.sources.levels import white_of
from ddlearn.sources.pixels import (
    FIRST_CHANNEL,
    check_channel,
    inverted,
    is_deep,
    picture_of,
    without_idle_alpha,
)
from ddlearn.sources.preparation import Preparation
from ddlearn.sources.reader import Picture, Reader, Reading, Size, check_file, spread

if TYPE_CHECKING:
    import tifffile
    from PIL import Image

TIFF_SUFFIXES = frozenset({".btf", ".lsm", ".stk", ".tf8", ".tif", ".tiff"})

_GREYS = _WHITE_IS_ZERO, _BLACK_IS_ZERO = 0, 1
_MOST_CHANNELS = 4  # of an axis that the file does not name
_SAMPLED_FRAMES = 16
_BROKEN = (OSError, ValueError, TypeError, IndexError, KeyError, RuntimeError, ZeroDivisionError)
_DAMAGED = "is damaged, cut off or not a TIFF that can be read; replace or remove it"

logging.getLogger("tifffile").addHandler(logging.NullHandler())  # or it complains on stderr


@dataclass
class TiffFile(Reader):
    """A stack, or with ``is_image`` its first frame."""

    path: Path
    is_image: bool = False
    white: float | None = None

    def pictures(self, reading: Reading) -> Iterator[Picture]:
        """Yield one upright picture for each point in time."""
        white = white_of(self, reading)
        with _stacks(self.path, reading) as stacks:
            frames = [(stack, time) for stack in stacks for time in range(stack.length)]
            if self.is_image and len(frames) > 1:
                reading.note(ONLY_FIRST)
                del frames[1:]
            reading.promised = len(frames)
            # The stack picks the channel, so that it need not decode the others.
            rest = replace(reading, preparation=replace(reading.preparation, channel=None))
            for stack, time in frames:
                yield picture_of(stack.frame(time, reading.preparation.channel), rest, white)

    def length(self) -> int:
        """Return the number of frames."""
        with _stacks(self.path) as stacks:
            return sum(stack.length for stack in stacks)

    def size(self) -> Size:
        """Return the upright size."""
        with _stacks(self.path) as stacks:
            return stacks[0].turn.size(stacks[0].size)

    def may_hold_floats(self) -> bool:
        """Return True: any TIFF may."""
        return True

    def deep_samples(self, channel: int | None) -> Iterator[np.ndarray]:
        """Yield evenly spaced frames, if they have more than 8 bits."""
        with _stacks(self.path) as stacks:
            frames = [(s, t) for s in stacks if is_deep(s.series.dtype) for t in range(s.length)]
            for stack, time in (frames[i] for i in spread(len(frames), _SAMPLED_FRAMES)):
                yield stack.frame(time, channel)


class _Stack:
    """One series of pages, with a role for each axis: time, channel, depth, or none."""

    def __init__(
        self,
        series: "tifffile.TiffPageSeries",
        coded: Callable[[], "Image.Image"],
        reading: Reading,
    ) -> None:
        self.series, self.coded, self.reading = series, coded, reading
        self.page = series.keyframe
        self.turn = turn_of(self.page.tags.valueof("Orientation"))
        self.axes, self.shape = series.axes, series.shape
        if "Y" not in self.axes or "X" not in self.axes:
            raise InputError(f"has the axes {self.axes}, and so no picture; replace or remove it")
        self.size = self.shape[self.axes.index("Y")], self.shape[self.axes.index("X")]
        check_frame_size(*self.size)
        self.is_colour = "S" in self.axes and self.page.photometric not in _GREYS
        self.time, self.channel = self._roles()
        self.length = 1 if self.time is None else self.shape[self.time]
        # The axes before this one run across pages, and the others within a page.
        sizes = [math.prod(self.shape[axis:]) for axis in range(len(self.shape))]
        self.split = sizes.index(self.page.size)

    def frame(self, time: int, channel: int | None) -> np.ndarray:
        """Return one upright frame of shape (height, width[, 3 or 4])."""
        is_chosen = self.channel is not None
        if is_chosen:
            check_channel(channel, self.shape[self.channel or 0])
            if channel is None:
                self.reading.note(FIRST_CHANNEL)
        fixed = {self.time: time, self.channel: channel or 0}
        index = tuple(
            fixed.get(axis, slice(None) if name in "ZYXS" else 0)
            for axis, name in enumerate(self.axes)
        )
        names = [name for name, at in zip(self.axes, index, strict=True) if at == slice(None)]
        numbers = np.arange(math.prod(self.shape[: self.split])).reshape(self.shape[: self.split])
        numbers = numbers[index[: self.split]]
        if _is_plain(self.page):
            pages = [self._plain_page(n)[index[self.split :]] for n in numbers.ravel().tolist()]
            shape = numbers.shape + pages[0].shape
            pixels = (np.stack(pages) if len(pages) > 1 else pages[0]).reshape(shape)
            if self.page.photometric == _WHITE_IS_ZERO:
                pixels = inverted(pixels, self._bits())
            last = [names.index(name) for name in "YXS" if name in names]
            pixels = np.moveaxis(pixels, last, range(-len(last), 0))
            pixels = self.turn.apply(pixels.max(axis=0) if "Z" in names else pixels)
            if "S" in names and not _has_alpha(self.page):
                pixels = pixels[..., :3]
            pixels = without_idle_alpha(pixels)
        else:
            pixels = np.max(
                [self._coded_page(number) for number in numbers.ravel().tolist()], axis=0
            )
        if is_chosen or channel is None:
            return pixels
        check_channel(channel, pixels.shape[2] if pixels.ndim == 3 else 1)
        return pixels[..., channel] if pixels.ndim == 3 else pixels

    def _roles(self) -> tuple[int | None, int | None]:
        """Return the positions of the time axis and of the channel axis."""
        axes, shape, note = self.axes, self.shape, self.reading.note
        free = [axis for axis, name in enumerate(axes) if name not in "YX" and shape[axis] > 1]
        if "S" in axes and (self.is_colour or not _is_plain(self.page)):
            free = [axis for axis in free if axes[axis] != "S"]

        def take(names: str, *, most: float = math.inf) -> int | None:
            found = [a for name in names for a in free if axes[a] == name and shape[a] <= most]
            return free.pop(free.index(found[0])) if found else None

        time = take("TIQZ")
        channel = take("CES")
        if channel is None:
            channel = take("Q", most=_MOST_CHANNELS)
        if time is None and channel is not None and shape[channel] > _MOST_CHANNELS:
            # So tifffile labels an ImageJ stack, unless it is told the axes.
            note("The stack has many channels and no time axis; they were read as frames.")
            time, channel = channel, None
        if time is not None and axes[time] == "Z":
            note("The stack has slices and no time axis; they were read as frames.")
        if take("Z") is not None:
            note("Each frame is the brightest of its slices (a maximum projection).")
        if free:
            note("The stack has further axes; only the first position on each was read.")
        return time, channel

    def _bits(self) -> int:
        """Return the bits in use, which the tag of the highest value may show to be fewer."""
        highest = int(np.max(self.page.tags.valueof("MaxSampleValue", 0)))
        is_sensor = highest > 255 and not highest & (highest + 1)
        return highest.bit_length() if is_sensor else self.page.bitspersample

    def _plain_page(self, number: int) -> np.ndarray:
        shape, offset = self.shape[self.split :], self.series.dataoffset
        if offset is None:
            return self._page(number).asarray(maxworkers=1).reshape(shape)
        # Pixels in one run, which may have no page but the first (ImageJ beyond 4 GB).
        file = self.page.parent
        file.filehandle.seek(offset + number * self.page.nbytes)
        dtype = file.byteorder + self.series.dtype.char
        return file.filehandle.read_array(dtype, self.page.size).reshape(shape)

    def _coded_page(self, number: int) -> np.ndarray:
        """Decode with Pillow, which knows palettes, CMYK and bits of black and white."""
        image = self.coded()
        image.seek(self._page(number).index)
        return upright_pixels(image)

    def _page(self, number: int) -> Any:
        page = self.series[number]
        if page is None:
            raise InputError("has frames in other files; export the stack as one file")
        return page


@contextmanager
def _stacks(path: Path, reading: Reading | None = None) -> Iterator[list[_Stack]]:
    """Yield the series that make up the clip, which a file written page by page has many of."""
    import tifffile

    check_file(path)
    reading = reading or Reading(Preparation())
    try:
        with tifffile.TiffFile(path, _multifile=False) as file, ExitStack() as closing:
            coded = cache(lambda: closing.enter_context(opened_image(path)))
            if _is_cut_off(file):
                raise InputError(_DAMAGED)
            whole = [series for series in file.series if not series.keyframe.is_reduced]
            stacks = [_Stack(series, coded, reading) for series in whole or file.series]
            largest = max(stacks, key=lambda stack: math.prod(stack.size))
            kept = [largest] if file.is_ome else [s for s in stacks if s.size == largest.size]
            if len(kept) < len(file.series) or largest.series.is_pyramidal:
                reading.note("The file holds thumbnails or other series; they were left out.")
            if (file.imagej_metadata or {}).get(
                "images", 0
            ) > largest.series.size // largest.page.size:
                reading.note("The stack is cut off: it has fewer pages than its header says.")
            yield kept
    except InputError:
        raise
    except (*_BROKEN, struct.error, zlib.error) as error:
        raise InputError(_DAMAGED) from error


def _is_cut_off(file: "tifffile.TiffFile") -> bool:
    """Tell whether pages are promised beyond the end, which tifffile passes over in silence."""
    file.filehandle.seek(file.pages.next_page_offset or 0)
    (offset,) = struct.unpack(file.tiff.offsetformat, file.filehandle.read(file.tiff.offsetsize))
    return offset >= file.filehandle.size


def _is_plain(page: "tifffile.TiffPage") -> bool:
    """Tell whether a page holds plain grey or RGB numbers, rather than a picture for Pillow."""
    from tifffile import COMPRESSION, PHOTOMETRIC

    is_jpeg = page.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG)  # decoders round unalike
    is_grey = page.photometric in _GREYS and not _has_alpha(page)
    return (
        (is_grey or (page.photometric == PHOTOMETRIC.RGB and 1 not in page.extrasamples))
        and isinstance(page.bitspersample, int)
        and page.bitspersample >= (9 if is_jpeg else 8)
    )


def _has_alpha(page: "tifffile.TiffPage") -> bool:
    return len(page.extrasamples) == 1 and page.extrasamples[0] != 0
