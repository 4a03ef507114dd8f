"""Folders of images that are the frames of one clip."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ddlearn.errors import InputError
from ddlearn.sources.images.dicom import DICOM_SUFFIXES, DicomFile, looks_like_dicom
from ddlearn.sources.images.file import PILLOW_SUFFIXES, ImageFile
from ddlearn.sources.images.tiff import TIFF_SUFFIXES, TiffFile
from ddlearn.sources.levels import white_of
from ddlearn.sources.names import some
from ddlearn.sources.reader import (
    Picture,
    Reader,
    Reading,
    Size,
    digest,
    file_sample,
    spread,
    stamp_of,
)

IMAGE_SUFFIXES = PILLOW_SUFFIXES | TIFF_SUFFIXES | DICOM_SUFFIXES

_SAMPLED_FRAMES = 8
_PIECES = 2  # of each frame's file, in a fingerprint
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_DECIMAL = re.compile(r"(?<![\d.])(\d+(?:\.\d+)?)\D*$")


@dataclass
class FrameFolder(Reader):
    """A clip whose frames are the images ``names`` in the folder ``path``, in that order."""

    path: Path
    names: tuple[str, ...]

    def pictures(self, reading: Reading) -> Iterator[Picture]:
        """Yield each image in turn."""
        _check_one_series(self.names)
        white = white_of(self, reading)
        for name in sorted(self.names, key=self._place):
            image = self._image(name)
            image.white = white
            with _naming_frame(name):
                yield from image.pictures(reading)

    def size(self) -> Size:
        """Return the size of the first frame."""
        return self._image(self.names[0]).size()

    def fingerprint(self) -> str:
        """Hash a sample of every frame's file."""
        paths = (self.path / name for name in self.names)
        return digest(piece for path in paths for piece in file_sample(path, samples=_PIECES))

    def stamp(self) -> str | None:
        """Digest the times of the frames' files, if any is too large to be hashed whole."""
        return stamp_of((self.path / name for name in self.names), samples=_PIECES)

    def may_be_deep(self) -> bool:
        """Tell by the first frame's format."""
        return self._image(self.names[0]).may_be_deep()

    def may_hold_floats(self) -> bool:
        """Tell by the first frame's format."""
        return self._image(self.names[0]).may_hold_floats()

    def deep_samples(self, channel: int | None) -> Iterator[np.ndarray]:
        """Yield evenly spaced frames, if they have more than 8 bits."""
        for index in spread(len(self.names), _SAMPLED_FRAMES):
            yield from self._image(self.names[index]).deep_samples(channel)

    def _image(self, name: str) -> Reader:
        return image_reader(self.path / name)

    def _place(self, name: str) -> int:
        """Return a DICOM frame's own number, which its name need not follow; 0 for the rest."""
        image = self._image(name)
        with _naming_frame(name):
            return image.number() if isinstance(image, DicomFile) else 0


@contextmanager
def _naming_frame(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"frame {name}: {error}") from error


def suffix_of(path: Path) -> str:
    """Return the extension in lower case; ".dcm" for a DICOM file with none, or with a number."""
    suffix = path.suffix.lower()
    return ".dcm" if not suffix.strip(".0123456789") and looks_like_dicom(path) else suffix


def image_reader(path: Path) -> ImageFile | TiffFile | DicomFile:
    """Return a reader of a file's first frame."""
    suffix = suffix_of(path)
    if suffix in DICOM_SUFFIXES:
        return DicomFile(path, is_image=True)
    return (TiffFile if suffix in TIFF_SUFFIXES else ImageFile)(path, is_image=True)


def frame_names(names: tuple[str, ...]) -> tuple[str, ...]:
    """Put names that are in natural order into order of time, less a stray ``preview.jpg``."""
    numbered = tuple(name for name in names if re.search(r"\d", Path(name).stem))
    names = numbered if 2 * len(numbered) > len(names) else names
    # Natural order reads 0.25 as 0 and 25, and so puts it after 0.5.
    parts = [_DECIMAL.split(Path(name).stem) for name in names]
    if any(len(part) == 1 for part in parts) or len({part[0] for part in parts}) > 1:
        return names
    seconds = {name: float(part[1]) for name, part in zip(names, parts, strict=True)}
    fractions = [part[1].partition(".")[2] for part in parts]
    is_counter = len(set(seconds.values())) < len(names)  # as in 1.1, ..., 1.10
    if is_counter or not any(fractions):
        return names
    return tuple(sorted(names, key=seconds.__getitem__))


def are_frames(names: tuple[str, ...]) -> bool:
    """Tell whether names count through one series, or through several side by side."""
    series = _series(frame_names(names))
    first, *others = series.values() or [[]]
    return len(first) > 1 and all(numbers == first for numbers in others)


def _series(names: tuple[str, ...]) -> dict[str, list[tuple[str, ...]]]:
    """Return the numbers in the names, under each pattern such as ``flow_x_#``."""
    series = defaultdict(list)
    for stem in (Path(name).stem for name in names):
        series[_NUMBER.sub("#", stem)].append(tuple(_NUMBER.findall(stem)))
    return series


def _check_one_series(names: tuple[str, ...]) -> None:
    """Refuse frames that lie beside their flow, masks or other channels, under the same numbers."""
    series = {name: numbers for name, numbers in _series(names).items() if len(numbers) > 1}
    if len(set().union(*series.values())) < sum(len(set(numbers)) for numbers in series.values()):
        raise InputError(
            f"holds {len(series)} series of frames ({some(series)}); keep each in a folder of its "
            "own, or read single images with --image-folders classes"
        )
