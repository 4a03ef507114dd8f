"""DICOM images and cine loops, decoded by pydicom."""

import itertools
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ddlearn.errors import InputError
from ddlearn.limits import check_clip_size, check_frame_size
from ddlearn.sources.images.file import ONLY_FIRST
from ddlearn.sources.levels import white_of
from ddlearn.sources.pixels import inverted, is_deep, one_channel, picture_of
from ddlearn.sources.reader import Picture, Reader, Reading, Size, check_file, spread

if TYPE_CHECKING:
    from pydicom import Dataset

DICOM_SUFFIXES = frozenset({".dcm", ".dicom", ".ima"})

_SAMPLED_FRAMES = 16
_PREAMBLE = 128
_BROKEN = (AttributeError, EOFError, LookupError, OSError, TypeError, ValueError, struct.error)


@dataclass
class DicomFile(Reader):
    """Every frame of a file, or with ``is_image`` its first."""

    path: Path
    is_image: bool = False
    white: float | None = None

    def pictures(self, reading: Reading) -> Iterator[Picture]:
        """Yield the frames, timed if the file says how far apart they are."""
        white = white_of(self, reading)
        with _opened(self.path) as header:
            count = _length(header)
            if self.is_image and count > 1:
                reading.note(ONLY_FIRST)
            reading.promised = count = 1 if self.is_image else count
            times = _times(header) if count > 1 else None
            if times:
                reading.rate = (count - 1) / times[-1]
            for index, pixels in enumerate(self._frames(header, range(count))):
                picture = picture_of(pixels, reading, white)
                if times and reading.rate:
                    picture = picture._replace(time=times[index], duration=1 / reading.rate)
                yield picture

    def length(self) -> int:
        """Return the number of frames."""
        with _opened(self.path) as header:
            return _length(header)

    def size(self) -> Size:
        """Return the rows and columns."""
        with _opened(self.path) as header:
            return header.Rows, header.Columns

    def duration(self) -> float | None:
        """Return the length of a cine loop."""
        with _opened(self.path) as header:
            times = _times(header)
        return times[-1] * len(times) / (len(times) - 1) if times else None

    def number(self) -> int:
        """Return the file's place in its series, or 0."""
        with _opened(self.path) as header:
            return int(header.get("InstanceNumber") or 0)

    def deep_samples(self, channel: int | None) -> Iterator[np.ndarray]:
        """Yield evenly spaced frames, if they have more than 8 bits."""
        with _opened(self.path) as header:
            frames = self._frames(header, spread(_length(header), _SAMPLED_FRAMES))
            for frame in itertools.takewhile(lambda frame: is_deep(frame.dtype), frames):
                yield one_channel(frame, channel)

    def _frames(self, header: "Dataset", indices: Sequence[int]) -> Iterator[np.ndarray]:
        """Yield grey with white highest, in the scanner's units, or RGB."""
        from pydicom import dcmread, pixels

        syntax = header.file_meta.TransferSyntaxUID
        source = dcmread(self.path) if syntax.is_deflated else self.path
        model = header.get("PhotometricInterpretation")
        slope = float(header.get("RescaleSlope") or 1)
        intercept = float(header.get("RescaleIntercept") or 0)
        try:
            for frame in pixels.iter_pixels(source, indices=indices):
                if model == "PALETTE COLOR":
                    frame = pixels.apply_color_lut(frame, header)
                    is_wide = frame.dtype == np.uint16 and _brightest_entry(header) > 255
                    frame = (frame >> 8 if is_wide else frame).astype(np.uint8)
                elif model == "MONOCHROME1":
                    frame = inverted(frame, header.BitsStored)
                elif (slope, intercept) != (1, 0) and frame.dtype != np.uint8:
                    frame = np.rint(frame * slope + intercept).astype(np.int32)
                yield frame
        except (NotImplementedError, RuntimeError) as error:
            raise InputError(
                f"is compressed as {syntax.name}, which pydicom could not decode; install its "
                "plugins (pip install 'pylibjpeg[all]'), or export the file uncompressed"
            ) from error


def looks_like_dicom(path: Path) -> bool:
    """Tell by its content whether a file is DICOM, whose names often have no extension."""
    with suppress(OSError, ValueError):
        if path.name.upper() != "DICOMDIR" and path.is_file():
            with path.open("rb") as file:
                return file.read(_PREAMBLE + 4)[_PREAMBLE:] == b"DICM"
    return False


@contextmanager
def _opened(path: Path) -> Iterator["Dataset"]:
    """Read the header, and put whatever goes wrong with the file into words."""
    check_file(path)
    try:
        import pydicom
    except ImportError as error:
        raise InputError("is DICOM, which needs: pip install 'ddlearn[dicom]'") from error
    try:
        header = pydicom.dcmread(path, stop_before_pixels=True)
        if "Rows" not in header:
            raise InputError("is DICOM with no picture, such as a report; remove it")
        check_frame_size(header.Rows, header.Columns)
        yield header
    except InputError:
        raise
    except (pydicom.errors.InvalidDicomError, *_BROKEN) as error:
        raise InputError("is damaged, cut off or not DICOM; replace or remove it") from error


def _length(header: "Dataset") -> int:
    return int(header.get("NumberOfFrames") or 1)


def _times(header: "Dataset") -> list[float] | None:
    """Return each frame's time in seconds, if there are several and the file says."""
    count = _length(header)
    check_clip_size(count, 1, 1)
    gaps = np.array(header.get("FrameTimeVector") or [], float).ravel()[1:]  # the first is 0
    if len(gaps) != count - 1 or not gaps.all():
        rate = header.get("CineRate") or header.get("RecommendedDisplayFrameRate")
        gap = float(header.get("FrameTime") or (1000 / rate if rate else 0))
        gaps = np.broadcast_to(gap, count - 1)
    return [0.0, *(np.cumsum(gaps) / 1000).tolist()] if count > 1 and gaps.min() > 0 else None


def _brightest_entry(header: "Dataset") -> int:
    """Return a palette's highest value. Some writers keep 8 bits in entries of 16."""
    from pydicom.pixels import apply_color_lut

    return int(apply_color_lut(np.arange(2**header.BitsStored, dtype=np.uint16), header).max())
