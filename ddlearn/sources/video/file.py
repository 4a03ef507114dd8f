"""Video files, decoded by FFmpeg through PyAV."""

import itertools
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import Enum
from functools import partial
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from ddlearn.errors import InputError
from ddlearn.limits import MAX_FRAME_PIXELS, check_frame_size
from ddlearn.sources.preparation import Preparation
from ddlearn.sources.reader import Picture, Reader, Reading, Size, check_file
from ddlearn.sources.video.clock import JITTER, Clock, is_steady, true_rate
from ddlearn.sources.video.painter import Painter

VIDEO_SUFFIXES = frozenset(
    {".3g2", ".3gp", ".264", ".265", ".asf", ".avi", ".dav", ".divx", ".dv", ".f4v", ".flv"}
    | {".gif", ".h264", ".h265", ".hevc", ".m1v", ".m2ts", ".m2v", ".m4v", ".mj2", ".mjpeg"}
    | {".mjpg", ".mkv", ".mov", ".mp4", ".mpe", ".mpeg", ".mpg", ".mts", ".mxf", ".nut", ".ogg"}
    | {".ogv", ".qt", ".rm", ".rmvb", ".ts", ".vob", ".webm", ".wmv", ".y4m"}
)
_DEEP_SUFFIXES = frozenset({".avi", ".mj2", ".mkv", ".mov", ".nut", ".y4m"})
_TEXT_CODECS = frozenset({"ansi", "bintext", "idf", "xbin"})  # FFmpeg would draw these as video

# FFmpeg is handed the bytes and no protocol, so a playlist cannot make it open anything else.
_NO_PROTOCOL = {"protocol_whitelist": "none"}
# Tags need not be UTF-8. PyAV 19 takes any bytes by itself, and refuses this option.
_ANY_TAGS: dict = {"metadata_errors": "replace"} if av.__version__ < "19" else {}

# The first packets are held back, to see whether the header's frame rate is true.
_HEAD_PACKETS = 128
_HEAD_BYTES = 2**25
_MOST_REORDERED = 16

# Capture cards leave a few empty frames in an AVI. Stores and models made with an fps and without
# a working side have always counted only the others.
_AVI_SLACK = 10.5
_MPEG_SLACK = 2.5  # this format stamps only some frames, and FFmpeg guesses the rest
_BROADCAST_PAUSE = 10.0  # as FFmpeg's own tool has it
_SEEK_MARGINS = (0, 2, 16)  # seconds; a seek can land too late
_MISSING_FRAMES = 5  # sound files end up to this far short of their headers
_DEEP_FRAMES = 64

_UNREADABLE = "cannot be decoded as a video; replace it, or convert it to MP4"
_DAMAGED = "Parts of the video are damaged; the frames that could be decoded were kept."
_CUT_OFF = "The video is cut off: it ends sooner than its header says."


@dataclass
class VideoFile(Reader):
    """A video in any container and codec that FFmpeg reads."""

    path: Path

    def pictures(self, reading: Reading) -> Iterator[Picture]:
        """Decode until the data ends, whatever the header promises, and past any damage."""
        with _opened(self.path, reading) as video:
            if not reading.start or video.seek(reading.start):
                yield from video.pictures()
                return
        with _opened(self.path, reading) as video:
            yield from video.pictures()

    def size(self) -> Size:
        """Return the displayed size. Only a decoded frame says how it is turned."""
        with _opened(self.path, Reading(Preparation()), head=0) as video:
            return video.painter.size

    def duration(self) -> float | None:
        """Return the header's duration."""
        with _opened(self.path, Reading(Preparation()), head=0) as video:
            return video.promised_seconds() or None

    def may_be_deep(self) -> bool:
        """Tell whether the container is one that holds 16-bit grey."""
        return self.path.suffix.lower() in _DEEP_SUFFIXES

    def deep_samples(self, channel: int | None) -> Iterator[np.ndarray]:
        """Yield the first frames of a video in 16-bit or floating-point grey."""
        with _opened(self.path, Reading(Preparation()), head=0) as video:
            if name := video.painter.deep_format:
                for frame in itertools.islice(video.frames, _DEEP_FRAMES):
                    yield video.painter.array(frame, name)


class _Decoding:
    """An open video, with its first frame decoded."""

    def __init__(self, container: InputContainer, reading: Reading, head: int) -> None:
        self.container, self.reading = container, reading
        self.stream = stream = _main_stream(container, reading)
        self.codec = stream.codec_context
        check_frame_size(self.codec.height or 1, self.codec.width or 1)
        self.codec.options = {"max_pixels": str(MAX_FRAME_PIXELS)}
        self.codec.thread_count, self.codec.thread_type = reading.threads, "AUTO"
        self.tick = float(stream.time_base or 0)
        self.is_avi = container.format.name == "avi"
        self.lacks_display_times = container.format.name in ("avi", "asf")
        self.is_broadcast = self._has(av.format.Flags.ts_discont)
        packets = self._packets()
        held = list(_head(packets, head))
        self.clock = self._clock(held)
        self.packets = itertools.chain(held, packets)
        frames = self._decoded(self.packets)
        first = next(frames, None)
        if first is None:
            raise InputError(_UNREADABLE)
        self.first, self.frames = first, itertools.chain([first], frames)
        self.painter = Painter(
            first, stream.sample_aspect_ratio or self.codec.sample_aspect_ratio, reading
        )

    def pictures(self) -> Iterator[Picture]:
        draw, in_colour, size = self.painter.draw, self.painter.in_colour, self.painter.size
        time = duration = 0.0
        for frame in self.frames:
            time, duration = self.clock.tell(self._stamp(frame), frame.duration * self.tick)
            yield Picture(partial(draw, frame), size, time, duration, partial(in_colour, frame))
        # Some headers count from the first frame, and some from timestamp 0.
        reached = time + duration + max(self.clock.origin or 0, 0)
        if reached + _MISSING_FRAMES / (self.reading.rate or 1) < self.promised_seconds():
            self.reading.note(_CUT_OFF)

    def seek(self, start: float) -> bool:
        """Move to the last key frame before ``start``. After a failure the video is spent."""
        origin = self._stamp(self.first)
        if origin is None:
            return False
        for margin in [0] if self.is_broadcast else [m for m in _SEEK_MARGINS if m < start]:
            with suppress(av.FFmpegError):
                move = self._skim if self.is_broadcast else self._jump
                frames = self._decoded(move(origin + start - margin))
                frame = next(frames, None)
                stamp = None if frame is None else self._stamp(frame)
                if frame is not None and stamp is not None and origin <= stamp <= origin + start:
                    self.frames = itertools.chain([frame], frames)
                    self.clock.skip(origin)
                    return True
        return False

    def _jump(self, stamp: float) -> Iterable[av.Packet]:
        self.container.seek(int(stamp / self.tick), stream=self.stream)
        return itertools.dropwhile(lambda packet: not packet.is_keyframe, self._packets())

    def _skim(self, stamp: float) -> Iterable[av.Packet]:
        """Read on without decoding, in a format with no index, whose clock may start afresh."""
        self.codec.flush_buffers()
        since_key: list[av.Packet] = []
        reached = None
        for packet in self.packets:
            if packet.is_keyframe and packet.pts is not None and packet.pts * self.tick <= stamp:
                since_key = [packet]
            elif since_key:
                since_key.append(packet)
            if packet.dts is not None:
                before, reached = reached, packet.dts * self.tick
                if before is not None and not 0 <= reached - before < _BROADCAST_PAUSE:
                    return []
                if reached > stamp:
                    break
        return itertools.chain(since_key, self.packets) if since_key else []

    def _has(self, flag: Enum) -> bool:
        return bool(self.container.format.flags & flag.value)

    def _stamp(self, frame: av.VideoFrame) -> float | None:
        # Where display times are lacking, FFmpeg's guesses at them are out of order.
        ticks = frame.dts if self.lacks_display_times and self.codec.has_b_frames else frame.pts
        return None if ticks is None else ticks * self.tick

    def _packets(self) -> Iterator[av.Packet]:
        try:
            yield from (packet for packet in self.container.demux(self.stream) if packet.size)
        except av.FFmpegError:
            self.reading.note(_DAMAGED)

    def _decoded(self, packets: Iterable[av.Packet]) -> Iterator[av.VideoFrame]:
        for packet in itertools.chain(packets, [None]):  # None drains the decoder
            try:
                frames = self.codec.decode(packet)
            except av.FFmpegError:
                self.reading.note(_DAMAGED)
                continue
            for frame in frames:
                if frame.is_corrupt or (packet is not None and packet.is_corrupt):
                    self.reading.note(_DAMAGED)
                yield frame

    def _clock(self, head: list[av.Packet]) -> Clock:
        """Settle the frame rate, from the header where the first timestamps bear it out."""
        stream, reading, preparation = self.stream, self.reading, self.reading.preparation
        ticks = [p.dts if self.lacks_display_times else p.pts for p in head if not p.is_discard]
        stamps = sorted(tick * self.tick for tick in ticks if tick is not None)
        if len(stamps) < len(ticks):
            stamps = []
        if len(head) == _HEAD_PACKETS or sum(packet.size for packet in head) >= _HEAD_BYTES:
            stamps = stamps[:-_MOST_REORDERED]  # frames between these may be yet to come
        rate, slack = float(stream.average_rate or stream.guessed_rate or 0), JITTER
        if self.container.format.name == "mpeg":
            slack = _MPEG_SLACK
        if self._has(av.format.Flags.no_timestamps):
            rate = float(self.codec.framerate or rate)
            basis = "the stream's own rate" if self.codec.framerate else "a guess of 25 a second"
            reading.note(f"The file has no timestamps; frames were timed by {basis}.")
        elif (measured := true_rate(stamps, rate)) != rate:
            rate, slack = measured, 0
        reading.rate = rate = rate or 25.0
        if slack and not is_steady(stamps, rate, slack):
            is_lenient = self.is_avi and preparation.fps and not preparation.working_side
            slack = _AVI_SLACK if is_lenient and is_steady(stamps, rate, _AVI_SLACK) else 0
            if slack:
                reading.note("The camera dropped a few frames; the gaps were closed.")
        if slack and rate == float(stream.average_rate or 0):
            reading.promised = stream.frames
        pause = max(_BROADCAST_PAUSE, 3 / rate) if self.is_broadcast else math.inf
        return Clock(reading, rate, slack, pause)

    def promised_seconds(self) -> float:
        stream = self.stream
        if self.is_avi:  # its duration is scaled down to what is left of the file
            return stream.frames * self.tick
        if stream.duration:
            return stream.duration * self.tick
        with suppress(KeyError, ValueError):  # Matroska's tag
            hours, minutes, seconds = map(float, stream.metadata["DURATION"].split(":"))
            return 3600 * hours + 60 * minutes + seconds
        is_alone = len(self.container.streams) == 1  # sound may go on after the picture
        return (self.container.duration or 0) / av.time_base if is_alone else 0


@contextmanager
def _opened(path: Path, reading: Reading, *, head: int = _HEAD_PACKETS) -> Iterator[_Decoding]:
    check_file(path)
    try:
        with path.open("rb") as file:
            # FFmpeg decodes frames just to probe them, which an MP4's index makes needless.
            is_hurried = not head or reading.preparation.working_side
            probing = {"skip_frame": "all"} if is_hurried and file.peek()[4:8] == b"ftyp" else {}
            with av.open(
                file,
                "r",
                options=probing,
                container_options=_NO_PROTOCOL,
                **_ANY_TAGS,
            ) as container:
                yield _Decoding(container, reading, head)
    except av.FFmpegError as error:
        raise InputError(_UNREADABLE) from error


def _main_stream(container: InputContainer, reading: Reading) -> av.VideoStream:
    cover = av.stream.Disposition.attached_pic
    moving = [stream for stream in container.streams.video if not stream.disposition & cover]
    moving = [stream for stream in moving if stream.frames != 1] or moving
    if not moving and container.streams.audio:
        raise InputError("holds sound but no video; replace or remove it")
    if not moving or not moving[0].codec_context or moving[0].codec_context.name in _TEXT_CODECS:
        raise InputError(_UNREADABLE)
    if len(moving) > 1:
        reading.note("The file holds several videos; only the first was read.")
    return moving[0]


def _head(packets: Iterator[av.Packet], most: int) -> Iterator[av.Packet]:
    size = 0
    for packet in itertools.islice(packets, most):
        yield packet
        if (size := size + packet.size) >= _HEAD_BYTES:
            return
