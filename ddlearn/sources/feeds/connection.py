"""One opening of a feed. A thread reads its packets, so that a silent source blocks nobody."""

import errno
import itertools
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from queue import Empty, Full, Queue
from threading import Event, Thread
from typing import NamedTuple

import av
from av.container import InputContainer

from ddlearn.errors import InputError
from ddlearn.sources.feeds.inlets import POLL, SILENCE, Inlet
from ddlearn.sources.preparation import Preparation
from ddlearn.sources.reader import Reading
from ddlearn.sources.video import streams

MOST_LAG = 10.0  # seconds behind a live source, beyond which footage is skipped
NO_VIDEO = "it holds no video that can be decoded"

_MOST_BYTES = 2**25
_LEAST_PACKET_BYTES = 2**16  # so that at most 512 packets wait
_USUAL_GAP = 1 / 25  # seconds, between packets whose timestamps say nothing


class Opened(NamedTuple):
    """A container and its video."""

    container: InputContainer
    stream: av.VideoStream


class Connection:
    """Hands over a source's packets, and passes over those that there is no time for.

    Attributes
    ----------
    problem : str, optional
        Why it could not be opened, or broke off. FFmpeg's errors quote the URL, so none is kept.
    has_ended : bool
        Whether the last packet has been handed over.
    heard_at : float
        When the latest packet came in, by `time.monotonic`.
    """

    def __init__(self, inlet: Inlet, stop: Event) -> None:
        self.problem: str | None = None
        self.has_ended = False
        self.heard_at = time.monotonic()
        self._inlet, self._stop, self._closed = inlet, stop, Event()
        self._queue = _PacketQueue(_MOST_BYTES)
        self._lag = self._gap = 0.0  # seconds behind the source, and between the last two packets
        self._stamp: float | None = None
        self._held: list[av.Packet] = []
        Thread(target=self._read, name="ddlearn feed", daemon=True).start()

    def opened(self) -> Opened | None:
        """Wait until the source is open. None means that it failed, or that we were stopped."""
        first = self._take()
        return first if isinstance(first, Opened) else None

    def close(self) -> None:
        """Let the thread close the source."""
        self._closed.set()

    def packets(self) -> Iterator[av.Packet]:
        """Yield packets until they end, or until their user is `MOST_LAG` behind a live source."""
        while self._lag <= MOST_LAG and (packet := self._next()) is not None:
            given_at = time.monotonic()
            yield packet
            if self._inlet.is_live:
                self._lag += time.monotonic() - given_at

    def catch_up(self) -> float:
        """Skip to the first key frame that is not late, and return the seconds skipped."""
        skipped = 0.0
        while (packet := self._next()) is not None:
            if packet.is_keyframe and not self._lag:
                self._held.append(packet)
                break
            skipped += self._gap
        return skipped

    def _next(self) -> av.Packet | None:
        """Take a packet. Each pays off as much of the lag as it lasts."""
        if self._held:
            return self._held.pop()
        packet = self._take()
        if not isinstance(packet, av.Packet):
            return None
        ticks, before = packet.pts if packet.dts is None else packet.dts, self._stamp
        self._stamp = None if ticks is None else float(ticks * (packet.time_base or 0))
        gap = -1 if before is None or self._stamp is None else self._stamp - before
        self._gap = gap if 0 <= gap < SILENCE else _USUAL_GAP
        self._lag = max(self._lag - self._gap, 0)
        return packet

    def _take(self) -> Opened | av.Packet | None:
        while not (self.has_ended or self._stop.is_set()):
            try:
                item = self._queue.get(timeout=POLL)
            except Empty:
                self._lag = 0.0
                continue
            if isinstance(item, Exception):
                raise item
            self.has_ended = item is None
            return item
        self.has_ended = True
        return None

    def _read(self) -> None:
        # With FFmpeg's log switched on, it would print the URL and the credentials that it sends.
        with av.logging.Capture() as log:
            try:
                with self._inlet.open(self._closed) as container:
                    self._pass_on(container, log)
                    self._closed.wait()  # the decoder belongs to the container
            except (av.FFmpegError, InputError, OSError) as error:
                self.problem = _reason(error)
                self._put(None)
            except Exception as error:
                self._put(error)

    def _pass_on(self, container: InputContainer, log: list) -> None:
        stream, read = streams.main_stream(container, Reading(Preparation()))
        self._put(Opened(container, stream))
        try:
            for packet in itertools.chain(read, streams.packets_of(container, stream)):
                self.heard_at = time.monotonic()
                log.clear()
                if not self._put(packet):
                    return
        except (av.FFmpegError, OSError) as error:
            self.problem = _reason(error)
        self._put(None)

    def _put(self, item: object) -> bool:
        while not self._closed.is_set():
            with suppress(Full):
                self._queue.put(item, timeout=POLL)
                return True
        return False


class _PacketQueue(Queue):
    """A queue whose size is in bytes."""

    def _init(self, maxsize: int) -> None:
        self.queue, self._bytes = deque(), 0

    def _qsize(self) -> int:
        return self._bytes

    def _put(self, item: object) -> None:
        self.queue.append(item)
        self._bytes += _weight(item)

    def _get(self) -> object:
        self._bytes -= _weight(item := self.queue.popleft())
        return item


def _weight(item: object) -> int:
    return max(getattr(item, "size", 0), _LEAST_PACKET_BYTES)


def _reason(error: Exception) -> str:
    if isinstance(error, av.ExitError):
        return f"no answer for {SILENCE:g} s"
    if isinstance(error, av.FFmpegError) and error.errno == errno.EIO:
        return "the connection was closed"
    if isinstance(error, av.InvalidDataError | av.EOFError):
        return NO_VIDEO
    return str(error) if isinstance(error, InputError) else getattr(error, "strerror", None) or ""
