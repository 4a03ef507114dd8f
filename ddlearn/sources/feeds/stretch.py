"""Part of a feed with nothing missing, which can be read as a file is."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from threading import Event
from typing import Self

import av
import numpy as np

from ddlearn.errors import InputError
from ddlearn.limits import check_frame_size
from ddlearn.sources.arrays import clip_shape
from ddlearn.sources.entry import Entry
from ddlearn.sources.feeds.connection import Opened
from ddlearn.sources.pixels import picture_of
from ddlearn.sources.preparation import Preparation
from ddlearn.sources.reader import Picture, Reader, Reading, Size
from ddlearn.sources.video import streams
from ddlearn.sources.video.decoding import Decoding

_MOST_BEFORE_A_FRAME = 1024  # packets; a feed may be joined just after a key frame
_HEAD = 8  # packets that are read ahead to check the frame rate; a file's would delay the start


@dataclass
class FeedStretch(Reader):
    """Consecutive frames, timed from the first. They can be read only once.

    Attributes
    ----------
    rate : float, optional
        Frames a second.
    start : float
        The time in the feed at which it begins.
    reached : float
        The end of the latest picture, in its own time. Pictures with no time leave it at 0.
    is_over : bool
        Whether the last picture has been read.
    fps : float, optional
        A rate by which to time the pictures, whatever times they have.
    """

    _read: Callable[[Reading], Iterable[Picture]]
    _size: Size
    rate: float | None
    _deep_samples: Callable[[int | None], Iterable[np.ndarray]] = lambda _: ()
    start: float = 0.0
    reached: float = 0.0
    is_over: bool = False
    fps: float | None = None
    stop: Event = field(default_factory=Event)
    path = None

    @classmethod
    def of_entry(cls, entry: Entry) -> Self:
        """Take all of a finished file or an array."""
        if entry.is_image:
            raise InputError("is a still image; give a video")
        reader = entry.reader
        return cls(reader.pictures, reader.size(), entry.frame_rate(), reader.deep_samples)

    @classmethod
    def of_frames(cls, frames: Iterator[np.ndarray]) -> Self | None:
        """Take arrays as they come, if any do."""
        # A camera's driver may fill the same buffer again while the last frame is still in use.
        copies = map(np.array, frames)
        if (first := next(copies, None)) is None:
            return None
        if first.ndim < 2 or clip_shape(first.shape) != (1, *first.shape):
            raise InputError(
                f"a frame has the shape (height, width) or (height, width, 3), not {first.shape}"
            )
        check_frame_size(*first.shape[:2])

        def read(reading: Reading) -> Iterator[Picture]:
            for frame in itertools.chain([first], copies):
                if frame.shape != first.shape:
                    raise InputError(f"a frame of {frame.shape} follows those of {first.shape}")
                yield picture_of(frame, reading)

        return cls(read, (first.shape[0], first.shape[1]), None)

    @classmethod
    def of_packets(cls, opened: Opened, packets: Iterator[av.Packet], *, is_first: bool) -> Self:
        """Decode a frame to learn the size and rate. Its packets are decoded again when read."""
        codec, seen = opened.stream.codec_context, []
        head = 0 if codec.has_b_frames else _HEAD  # a few reordered frames look like a gap

        def decoding(reading: Reading, given: Iterator[av.Packet]) -> Decoding:
            if codec.is_open:
                codec.flush_buffers()
            return Decoding(opened.container, reading, head, given=(opened.stream, given))

        def remembered() -> Iterator[av.Packet]:
            for packet in streams.head(packets, _MOST_BEFORE_A_FRAME):
                seen.append(packet)
                yield packet

        def read(reading: Reading) -> Iterator[Picture]:
            video = decoding(reading, itertools.chain(seen, packets))
            video.delay *= is_first  # it counts from the start of the connection
            return video.pictures()

        trial = decoding(Reading(Preparation()), remembered())
        painter, deep = trial.painter, trial.painter.deep_format
        samples = [painter.array(trial.first, deep)] if deep else []
        return cls(read, painter.size, trial.reading.rate, lambda _: samples)

    def pictures(self, reading: Reading) -> Iterator[Picture]:
        """Yield the pictures, until they end or `stop` is set."""
        for number, picture in enumerate(self._read(reading)):
            if self.fps:
                picture = picture._replace(time=number / self.fps, duration=1 / self.fps)
            if picture.time is not None:
                self.reached = picture.time + picture.duration
            reading.incidents.clear()  # over months they would fill the memory
            yield picture
            if self.stop.is_set():
                break
        self.is_over = True

    def size(self) -> Size:
        """Return the size at which the first frame is displayed."""
        return self._size

    def deep_samples(self, channel: int | None) -> Iterator[np.ndarray]:
        """Yield what is known of the first frames, if they have more than 8 bits."""
        return iter(self._deep_samples(channel))
