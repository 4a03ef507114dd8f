"""Images and animations, decoded by Pillow."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from ddlearn.errors import InputError
from ddlearn.limits import MAX_FRAME_PIXELS, check_frame_size
from ddlearn.sources.pixels import Turn, one_channel, picture_of, without_idle_alpha
from ddlearn.sources.reader import (
    Picture,
    Reader,
    Reading,
    Size,
    check_file,
)

if TYPE_CHECKING:
    from PIL import Image

ANIMATED_SUFFIXES = frozenset({".apng", ".avif", ".png", ".webp"})
PILLOW_SUFFIXES = ANIMATED_SUFFIXES | frozenset(
    {".bmp", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg", ".pbm", ".pgm", ".pnm", ".ppm", ".tga"}
)
_DEEP_SUFFIXES = frozenset({".jp2", ".pgm", ".png", ".pnm", ".ppm"})
_ORIENTATION_TAG = 0x0112
_ORIENTATIONS = {
    2: Turn(False, 1, -1),
    3: Turn(False, -1, -1),
    4: Turn(False, -1, 1),
    5: Turn(True, 1, 1),
    6: Turn(True, 1, -1),
    7: Turn(True, -1, -1),
    8: Turn(True, -1, 1),
}
_DAMAGED = "is damaged or is not an image; replace or remove it"

ONLY_FIRST = "The file holds several frames; as an image, only its first was read."


@dataclass
class ImageFile(Reader):
    """One image, or with ``is_image=False`` every frame of an animation."""

    path: Path
    is_image: bool = True

    def pictures(self, reading: Reading) -> Iterator[Picture]:
        """Yield the frames upright, as their EXIF orientation says, timed by their delays."""
        with opened_image(self.path) as image:
            pages = _pages(image)
            if self.is_image:
                if len(pages) > 1:
                    reading.note(ONLY_FIRST)
                yield picture_of(self._still(image), reading)
                return
            milliseconds = 0.0
            for page in pages:
                image.seek(page)
                picture = picture_of(upright_pixels(image), reading)
                delay = image.info.get("duration", 0)
                if page == pages[0] and delay:
                    reading.rate = 1000 / delay
                if reading.rate:
                    delay = delay or 1000 / reading.rate
                    picture = picture._replace(time=milliseconds / 1000, duration=delay / 1000)
                    milliseconds += delay
                yield picture

    def length(self) -> int:
        """Return the number of frames."""
        with opened_image(self.path) as image:
            return len(_pages(image))

    def size(self) -> Size:
        """Return the upright size."""
        with opened_image(self.path) as image:
            check_frame_size(image.height, image.width)  # a PNG is decoded to find its tags
            is_on_its_side = image.getexif().get(_ORIENTATION_TAG) in (5, 6, 7, 8)
            return image.size if is_on_its_side else image.size[::-1]

    def may_be_deep(self) -> bool:
        """Tell whether the format is one that holds 16 bits."""
        return self.path.suffix.lower() in _DEEP_SUFFIXES

    def deep_samples(self, channel: int | None) -> Iterator[np.ndarray]:
        """Yield the first frame if it has more than 8 bits."""
        with opened_image(self.path) as image:
            if image.mode.startswith(("I", "F")) or _has_deep_colour(self.path, image):
                yield one_channel(self._still(image), channel)

    def _still(self, image: "Image.Image") -> np.ndarray:
        if not _has_deep_colour(self.path, image):
            return upright_pixels(image)
        check_frame_size(image.height, image.width)
        with opened_image(self.path) as other:  # a PNG is decoded to find its tags, and then let go
            turn = turn_of(other.getexif().get(_ORIENTATION_TAG))
            other.close()
        pixels = cv2.imdecode(np.fromfile(self.path, np.uint8), cv2.IMREAD_UNCHANGED)
        if pixels is None:
            raise InputError(_DAMAGED)
        if pixels.ndim == 3:
            order = cv2.COLOR_BGR2RGB if pixels.shape[2] == 3 else cv2.COLOR_BGRA2RGBA
            cv2.cvtColor(pixels, order, dst=pixels)
        return turn.apply(without_idle_alpha(pixels))


def turn_of(orientation: int | None) -> Turn:
    """Return the turn that an EXIF orientation asks for."""
    return _ORIENTATIONS.get(orientation or 1, Turn())


def _has_deep_colour(path: Path, image: "Image.Image") -> bool:
    """Tell whether a still has colour of 16 bits, of which Pillow would keep only the top 8."""
    if image.mode not in ("RGB", "RGBA") or getattr(image, "is_animated", False):
        return False
    with path.open("rb") as file:
        start = file.read(256)
    if image.format == "JPEG2000":
        return start.partition(b"ihdr")[2][10:11] == b"\x0f"  # the bits, less 1
    if image.format == "PPM":
        return re.sub(rb"#.*", b"", start).split()[3:4] == [b"65535"]
    return image.format == "PNG" and start[24] == 16


@contextmanager
def opened_image(path: Path) -> Iterator["Image.Image"]:
    """Open an image, and put whatever goes wrong with it into words."""
    from PIL import Image

    check_file(path)
    try:
        # Given a name, Pillow maps the file, and scrambles a TIFF that lies on its side.
        with path.open("rb") as file, Image.open(file) as image:
            yield image
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(
            f"the image passes the limit of {MAX_FRAME_PIXELS:,} pixels; use a smaller one"
        ) from error
    except (OSError, SyntaxError, ValueError, EOFError, TypeError) as error:
        raise InputError(_DAMAGED) from error


def _pages(image: "Image.Image") -> range:
    # A PNG may open with a still for viewers that cannot animate.
    return range(bool(image.info.get("default_image")), getattr(image, "n_frames", 1))


def upright_pixels(image: "Image.Image") -> np.ndarray:
    """Return the current page as grey, RGB or RGBA."""
    from PIL import ImageOps

    check_frame_size(image.height, image.width)
    is_deep_pgm = image.mode == "I" and image.format == "PPM"  # 16 bits, opened as 32
    if image.getexif().get(_ORIENTATION_TAG) in _ORIENTATIONS:  # it would copy the others
        image = ImageOps.exif_transpose(image)
    if is_deep_pgm:
        return np.asarray(image).astype(np.uint16)
    if image.mode.startswith(("I", "F")):
        return np.asarray(image)
    mode = "RGBA" if image.has_transparency_data else "L" if image.mode == "L" else "RGB"
    return np.asarray(image if image.mode == mode else image.convert(mode))
