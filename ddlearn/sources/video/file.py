"""Video files, decoded by FFmpeg through PyAV."""

import itertools
import math
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np

from ddlearn.errors import InputError
from ddlearn.sources.preparation import Preparation
from ddlearn.sources.reader import Picture, Reader, Reading, Size, check_file
from ddlearn.sources.video.decoding import Decoding
from ddlearn.sources.video.landmarks import landmarks_of
from ddlearn.sources.video.streams import HEAD_PACKETS, UNREADABLE

VIDEO_SUFFIXES = frozenset(
    {".3g2", ".3gp", ".264", ".265", ".asf", ".avi", ".dav", ".divx", ".dv", ".f4v", ".flv"}
    | {".gif", ".h264", ".h265", ".hevc", ".m1v", ".m2ts", ".m2v", ".m4v", ".mj2", ".mjpeg"}
    | {".mjpg", ".mkv", ".mov", ".mp4", ".mpe", ".mpeg", ".mpg", ".mts", ".mxf", ".nut", ".ogg"}
    | {".ogv", ".qt", ".rm", ".rmvb", ".ts", ".vob", ".webm", ".wmv", ".y4m"}
)
_DEEP_SUFFIXES = frozenset({".avi", ".mj2", ".mkv", ".mov", ".nut", ".y4m"})
_DEEP_FRAMES = 64

# FFmpeg is handed the bytes and no protocol, so a playlist cannot make it open anything else.
NO_PROTOCOL = {"protocol_whitelist": "none"}
# A transport stream may move its video to another id, as when recordings are joined.
FOLLOW_IDS = {"merge_pmt_versions": "1"}
# Options are given before the format is known, and PyAV 19.1 warns of those that do not apply.
warnings.filterwarnings("ignore", "The demuxer did not use these options", module=r"ddlearn\.")
# Tags need not be UTF-8. PyAV 19 takes any bytes by itself, and refuses this option.
ANY_TAGS: dict = {"metadata_errors": "replace"} if av.__version__ < "19" else {}


@dataclass
class VideoFile(Reader):
    """A video in any container and codec that FFmpeg reads."""

    path: Path

    def pictures(self, reading: Reading) -> Iterator[Picture]:
        """Decode until the data ends, whatever the header promises, and past any damage."""
        with ExitStack() as files:
            video = files.enter_context(_opened(self.path, reading))
            if reading.start and not video.seek(reading.start, landmarks_of(self.path)):
                video = files.enter_context(_opened(self.path, reading))
            yield from video.pictures()
            # FFmpeg does not follow a transport stream into another programme.
            while offset := video.next_part():
                earlier = video
                files.close()
                try:
                    video = files.enter_context(_opened(self.path, reading, offset=offset))
                except InputError:
                    return
                video.follow(earlier)
                yield from video.pictures()

    def size(self) -> Size:
        """Return the displayed size. Only a decoded frame says how it is turned."""
        with _opened(self.path, Reading(Preparation()), head=0) as video:
            return video.painter.size

    def duration(self) -> float | None:
        """Return the time at which the header says that the video ends."""
        with _opened(self.path, Reading(Preparation()), head=0) as video:
            stated = video.duration()
        if stated is not None:
            return stated or None
        last_ones = self.pictures(Reading(Preparation(), start=math.inf))
        return max((picture.time or 0) + picture.duration for picture in last_ones)

    def may_be_deep(self) -> bool:
        """Tell whether the container is one that holds 16-bit grey."""
        return self.path.suffix.lower() in _DEEP_SUFFIXES

    def deep_samples(self, channel: int | None) -> Iterator[np.ndarray]:
        """Yield the first frames of a video in 16-bit or floating-point grey."""
        with _opened(self.path, Reading(Preparation()), head=0) as video:
            if name := video.painter.deep_format:
                for frame in itertools.islice(video.frames, _DEEP_FRAMES):
                    yield video.painter.array(frame, name)


@contextmanager
def _opened(
    path: Path, reading: Reading, *, head: int = HEAD_PACKETS, offset: int = 0
) -> Iterator[Decoding]:
    check_file(path)
    try:
        with path.open("rb") as file:
            # FFmpeg decodes frames just to probe them, which an MP4's index makes needless.
            is_hurried = not head or reading.preparation.working_side
            probing = {"skip_frame": "all"} if is_hurried and file.peek()[4:8] == b"ftyp" else {}
            skipping = {"skip_initial_bytes": str(offset)} if offset else {}
            with av.open(
                file,
                "r",
                format="mpegts" if offset else None,
                options=probing,
                container_options=NO_PROTOCOL | FOLLOW_IDS | skipping,
                **ANY_TAGS,
            ) as container:
                yield Decoding(container, reading, head)
    except av.FFmpegError as error:
        raise InputError(UNREADABLE) from error
