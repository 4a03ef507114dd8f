"""Images, multi-page images and folders of frames, decoded by Pillow."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from ddlearn.errors import InputError
from ddlearn.sources.limits import MAX_FRAME_PIXELS, check_frame_size
from ddlearn.sources.pixels import to_grey
from ddlearn.sources.reader import Reader, check_file, digest, file_sample

PAGED_SUFFIXES = frozenset({".apng", ".tif", ".tiff", ".webp"})
IMAGE_SUFFIXES = PAGED_SUFFIXES | frozenset(
    {".avif", ".bmp", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg", ".pbm", ".pgm", ".png", ".pnm"}
    | {".ppm", ".tga"}
)


@dataclass
class ImageFile(Reader):
    """One image, or with ``is_image=False`` every page of a TIFF stack or an animation."""

    path: Path
    is_image: bool = True

    def frames(self) -> Iterator[np.ndarray]:
        """Yield the pages upright, as their EXIF orientation says."""
        length = self.promised_length()
        with _opened(self.path) as image:
            for page in range(length):
                image.seek(page)
                check_frame_size(image.height, image.width)
                yield to_grey(_upright_pixels(image))

    def fingerprint(self) -> str:
        """Hash a sample of the file."""
        return digest(file_sample(self.path))

    def promised_length(self) -> int:
        """Return the number of pages to read."""
        return 1 if self.is_image else count_pages(self.path)


@dataclass
class FrameFolder(Reader):
    """A clip whose frames are the images ``names`` in the folder ``path``, in that order."""

    path: Path
    names: tuple[str, ...]

    def frames(self) -> Iterator[np.ndarray]:
        """Yield each image in turn."""
        for name in self.names:
            try:
                yield from ImageFile(self.path / name).frames()
            except InputError as error:
                raise InputError(f"frame {name}: {error}") from error

    def fingerprint(self) -> str:
        """Hash a sample of every frame's file."""
        return digest(
            piece for name in self.names for piece in file_sample(self.path / name, samples=2)
        )

    def promised_length(self) -> int:
        """Return the number of images."""
        return len(self.names)


def count_pages(path: Path) -> int:
    """Return how many frames an image file holds."""
    with _opened(path) as image:
        return getattr(image, "n_frames", 1)


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    check_file(path)
    try:
        with Image.open(path) as image:
            yield image
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(
            f"the image passes the limit of {MAX_FRAME_PIXELS:,} pixels; use a smaller one"
        ) from error
    except (OSError, SyntaxError, ValueError, EOFError, TypeError) as error:
        raise InputError("is damaged or is not an image; replace or remove it") from error


def _upright_pixels(image: Image.Image) -> np.ndarray:
    is_deep_pgm = image.mode == "I" and image.format == "PPM"  # 16 bits, opened as 32
    ImageOps.exif_transpose(image, in_place=True)
    if is_deep_pgm:
        return np.asarray(image).astype(np.uint16)
    if image.mode.startswith(("I", "F")):
        return np.asarray(image)
    if image.has_transparency_data:
        return np.asarray(image.convert("RGBA"))
    return np.asarray(image if image.mode == "L" else image.convert("RGB"))
