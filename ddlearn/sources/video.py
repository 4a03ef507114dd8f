"""Video files, decoded by OpenCV's FFmpeg."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from ddlearn.errors import InputError
from ddlearn.sources.limits import check_frame_size
from ddlearn.sources.reader import Reader, check_file, digest, file_sample

VIDEO_SUFFIXES = frozenset(
    {".3g2", ".3gp", ".264", ".265", ".asf", ".avi", ".dav", ".divx", ".dv", ".f4v", ".flv"}
    | {".gif", ".h264", ".h265", ".hevc", ".m1v", ".m2ts", ".m2v", ".m4v", ".mj2", ".mjpeg"}
    | {".mjpg", ".mkv", ".mov", ".mp4", ".mpe", ".mpeg", ".mpg", ".mts", ".mxf", ".nut", ".ogg"}
    | {".ogv", ".qt", ".rm", ".rmvb", ".ts", ".vob", ".webm", ".wmv", ".y4m"}
)

# FFmpeg and OpenCV write to stderr about ordinary files. FFmpeg's level is read once per process,
# when the first video is opened.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
if "OPENCV_LOG_LEVEL" not in os.environ:
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)

_UNREADABLE = "cannot be decoded as a video; replace it, or convert it to MP4"


@dataclass
class VideoFile(Reader):
    """A video in any container and codec that OpenCV reads."""

    path: Path

    def frames(self) -> Iterator[np.ndarray]:
        """Decode until the file ends, whatever its header promises."""
        with self._capture() as capture:
            decoded, frame = capture.read()
            if not decoded:
                raise InputError(_UNREADABLE)
            while decoded:
                yield cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)
                decoded, frame = capture.read()

    def fingerprint(self) -> str:
        """Hash a sample of the file."""
        return digest(file_sample(self.path))

    def promised_length(self) -> int:
        """Return the header's count, or 0 where it has none."""
        with self._capture() as capture:
            return max(int(capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0)

    def length(self) -> int:
        """Count frames by decoding them, since headers often promise too many."""
        with self._capture() as capture:
            return sum(1 for _ in iter(capture.grab, False))

    def frame_rate(self) -> float | None:
        """Return the header's rate."""
        with self._capture() as capture:
            rate = capture.get(cv2.CAP_PROP_FPS)
        return rate if 0 < rate < math.inf else None

    @contextmanager
    def _capture(self) -> Iterator[cv2.VideoCapture]:
        check_file(self.path)
        # One thread: the parallelism is across files.
        capture = cv2.VideoCapture(str(self.path), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
        try:
            height = int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT))
            width = int(capture.get(cv2.CAP_PROP_FRAME_WIDTH))
            if not capture.isOpened() or min(height, width) < 1:
                raise InputError(_UNREADABLE)
            check_frame_size(height, width)
            yield capture
        finally:
            capture.release()
