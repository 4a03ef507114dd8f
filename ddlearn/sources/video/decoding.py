"""One pass over an open video: packets to frames, frames to timed pictures, and seeking."""

import itertools
import math
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import Enum
from functools import partial

import av
import numpy as np
from av.container import InputContainer

from ddlearn.errors import InputError
from ddlearn.limits import MAX_VIDEO_PIXELS, check_frame_size
from ddlearn.sources.reader import Picture, Reading
from ddlearn.sources.video import streams
from ddlearn.sources.video.clock import JITTER, Clock, is_steady, true_rate
from ddlearn.sources.video.landmarks import Landmark, Landmarks
from ddlearn.sources.video.painter import PLANAR, Painter

_MOST_REORDERED = 16
# Capture cards leave a few empty frames in an AVI. Stores and models made with an fps and without
# a working side have always counted only the others.
_AVI_SLACK = 10.5
_MPEG_SLACK = 2.5  # this format stamps only some frames, and FFmpeg guesses the rest
_BROADCAST_PAUSE = 10.0  # as FFmpeg's own tool has it
_SEEK_MARGINS = (0, 2, 16)  # seconds; a seek can land too late
_RUN_UP = 2**20  # bytes before a key frame, in which a broadcast repeats its table of streams
_PLACES = 16
_MISSING_FRAMES = 5  # sound files end up to this far short of their headers

_DAMAGED = "Parts of the video are damaged; the frames that could be decoded were kept."
_CUT_OFF = "The video is cut off: it ends sooner than its header says."
_RESIZED = "The frame size changes in mid-file; all frames got the first size."
_RESTARTED = "The timestamps start afresh in mid-file; the parts were joined."


class Decoding:
    """An open video, with its first frame decoded.

    Parameters
    ----------
    container : InputContainer
    reading : Reading
    head : int
        The packets to read ahead, to check the header's frame rate.
    given : (stream, iterator of packets), optional
        The video and its packets, where another thread reads the container.
    """

    def __init__(
        self,
        container: InputContainer,
        reading: Reading,
        head: int = streams.HEAD_PACKETS,
        *,
        given: tuple[av.VideoStream, Iterator[av.Packet]] | None = None,
    ) -> None:
        self.container, self.reading = container, reading
        self.stream, read = (given[0], []) if given else streams.main_stream(container, reading)
        self.codec = self.stream.codec_context
        check_frame_size(self.codec.height or 1, self.codec.width or 1, MAX_VIDEO_PIXELS)
        if not self.codec.is_open:
            self.codec.options = {"max_pixels": str(MAX_VIDEO_PIXELS)}
            self.codec.thread_count, self.codec.thread_type = reading.threads, "AUTO"
        self.tick = float(self.stream.time_base or 0)
        self.lacks_display_times = container.format.name in ("avi", "asf")
        self.is_broadcast = self._has(av.format.Flags.ts_discont)
        self._is_damaged = False  # since the last picture
        self._ends_in_damage = False
        self._position = max((p.pos or 0 for p in read), default=0)  # of the last packet read
        self._end = 0.0  # of the last picture, once all are read
        packets = given[1] if given else itertools.chain(read, self._packets())
        held = list(streams.head(packets, head))
        self.clock = self._clock(held)
        frames = self._decoded(itertools.chain(held, packets))
        first = next(frames, None)
        if first is None:
            raise InputError(streams.UNREADABLE)
        self.first, self.frames = first, itertools.chain([first], frames)
        self.delay = self._delay(held)
        aspect = self.stream.sample_aspect_ratio or self.codec.sample_aspect_ratio
        self.painter = Painter(first, aspect, reading)

    def pictures(self) -> Iterator[Picture]:
        """Yield the frames from here on, timed as a player shows them."""
        painter, reading, clock = self.painter, self.reading, self.clock
        time = duration = 0.0
        stored = None
        for frame in self.frames:
            restarts = clock.restarts
            time, duration = clock.tell(self._stamp(frame), frame.duration * self.tick)
            time += self.delay
            if self._is_damaged:
                reading.report(time, _DAMAGED)
            if clock.restarts > restarts:
                reading.report(time, _RESTARTED)
            if stored not in (None, (frame.height, frame.width)):
                reading.report(time, _RESIZED)
            self._is_damaged, stored = False, (frame.height, frame.width)
            draw, in_colour = partial(painter.draw, frame), partial(painter.in_colour, frame)
            planes = partial(painter.planes, frame) if frame.format.name in PLANAR else None
            yield Picture(draw, painter.size, time, duration, in_colour, planes)
        self._end = time + duration
        if self._is_damaged or self._ends_in_damage:
            reading.report(self._end, _DAMAGED)
        if self._is_cut_off():
            reading.report(self._end, _CUT_OFF)

    def next_part(self) -> int | None:
        """Return the byte at which a joined recording could begin, once all pictures are read."""
        is_alone = streams.SEVERAL not in self.reading.notes
        may_go_on = is_alone and self._position and self.container.format.name == "mpegts"
        return self._position + 1 if may_go_on else None

    def follow(self, earlier: "Decoding") -> None:
        """Go on in time, and in size, from the end of an earlier part."""
        self.delay, self.painter = earlier._end, earlier.painter
        self.reading.rate = earlier.clock.rate
        self.reading.report(self.delay, _RESTARTED)

    def duration(self) -> float | None:
        """Return the time at which the header says that the video ends, or 0. It is then spent.

        None is for joined broadcasts, whose length FFmpeg misjudges from their two ends.
        """
        if self.container.format.name in ("mpeg", "mpegts") and not self._runs_evenly():
            return None
        promised = streams.promised_seconds(self.container, self.stream)
        counts_from_first_frame = self.stream.duration and not self.lacks_display_times
        return promised + self.delay if counts_from_first_frame else promised

    def seek(self, start: float, landmarks: Landmarks) -> bool:
        """Move to the last key frame before ``start``. After a failure the video is spent."""
        start -= self.delay
        if start <= 0:
            return True
        origin = self._stamp(self.first)
        if origin is None:
            return False
        if self.is_broadcast:
            with suppress(av.FFmpegError):
                while self._survey(landmarks, origin, start):
                    pass
                if landmark := landmarks.before(start):
                    if landmark.origin != origin:
                        self.reading.note(_RESTARTED)
                    return self._resume(self._packets_from(landmark), landmark.origin, start)
            return False
        for margin in (margin for margin in _SEEK_MARGINS if margin < start):
            with suppress(av.FFmpegError):
                self.container.seek(int((origin + start - margin) / self.tick), stream=self.stream)
                packets = itertools.dropwhile(lambda p: not p.is_keyframe, self._packets())
                if self._resume(packets, origin, start):
                    return True
        return False

    def _resume(self, packets: Iterable[av.Packet], origin: float, start: float) -> bool:
        """Go on with these packets, if their first frame comes no later than ``start``."""
        self._is_damaged = False
        frames = self._decoded(packets)
        frame = next(frames, None)
        stamp = None if frame is None else self._stamp(frame)
        if frame is None or stamp is None or not 0 <= stamp - origin <= start:
            return False
        self.frames = itertools.chain([frame], frames)
        self.clock.skip(origin, keeps_beat=self.reading.origin is not None)
        return True

    def _survey(self, landmarks: Landmarks, origin: float, until: float) -> bool:
        """Find key frames without decoding. Return whether there is another part to survey."""
        last = landmarks.last or Landmark(0.0, 0, origin)
        if last.time > until:
            return False
        reached = None
        for packet in self._packets_from(last):
            if packet.dts is not None:
                before, reached = reached, packet.dts * self.tick
                if before is not None and not 0 <= reached - before < _BROADCAST_PAUSE:
                    return self._cross(landmarks, last, packet.pos or 0, until)
            if packet.is_keyframe and packet.pts is not None and packet.pos is not None:
                time = packet.pts * self.tick - last.origin
                last = Landmark(time, packet.pos, last.origin)
                landmarks.add(last)
                if time > until:
                    break
        return False

    def _cross(self, landmarks: Landmarks, last: Landmark, join: int, until: float) -> bool:
        """Decode across a join, so that the clock bridges it just as it does from the start."""
        positions = {}

        def packets() -> Iterator[av.Packet]:
            for packet in self._packets_from(last):
                if packet.is_keyframe and (packet.pos or 0) >= max(join, last.position + 1):
                    positions[packet.pts] = packet.pos or 0
                yield packet

        self.clock.skip(last.origin)
        for frame in self._decoded(packets()):
            time, _ = self.clock.tell(self._stamp(frame), 0)
            if time > until:
                break
            if frame.key_frame and frame.pts in positions:
                found = Landmark(time, positions[frame.pts], self.clock.origin or 0)
                landmarks.add(found, spacing=0)
                return (landmarks.last or last).position >= found.position
        return False

    def _runs_evenly(self) -> bool:
        """Tell whether timestamps rise at a fairly even pace, at a few places through the file."""
        stamps: list[int] = []
        with suppress(av.FFmpegError):
            for place in range(_PLACES + 1):
                position = int((self.container.size or 0) * min(place / _PLACES, 0.98))
                self.container.seek(position, unsupported_byte_offset=True)
                stamps += itertools.islice((p.dts for p in self._packets() if p.dts is not None), 1)
        gaps = np.diff(stamps)
        return len(gaps) == _PLACES and gaps.min() > 0 and gaps.max() < 4 * np.median(gaps)

    def _packets_from(self, landmark: Landmark) -> Iterator[av.Packet]:
        self.container.seek(max(landmark.position - _RUN_UP, 0), unsupported_byte_offset=True)
        packets = itertools.dropwhile(lambda p: (p.pos or 0) < landmark.position, self._packets())
        for first in itertools.islice(packets, 1):
            # Some demuxers work timestamps out from earlier ones, and lose count in a jump.
            drift = (first.pts or 0) * self.tick - landmark.origin - landmark.time
            if not landmark.position or abs(drift) < 0.5 / self.clock.rate:
                yield first
                yield from packets

    def _packets(self) -> Iterator[av.Packet]:
        try:
            for packet in streams.packets_of(self.container, self.stream):
                self._position = packet.pos or self._position
                yield packet
        except av.FFmpegError:
            self._ends_in_damage = True

    def _decoded(self, packets: Iterable[av.Packet]) -> Iterator[av.VideoFrame]:
        # Where transport streams were joined, their counter jumps. FFmpeg takes that for a loss,
        # two packets before the key frame that opens the new part.
        is_flagged: deque[bool] = deque(maxlen=3 if self.container.format.name == "mpegts" else 1)
        for packet in self._sparing(packets):
            if packet.is_keyframe:
                is_flagged.clear()
            is_flagged.append(packet.is_corrupt)
            self._is_damaged |= len(is_flagged) == is_flagged.maxlen and is_flagged[0]
            yield from self._frames_of(packet)
        self._is_damaged |= len(is_flagged) > 1 and any(list(is_flagged)[-2:])
        yield from self._frames_of(None)  # drains the decoder

    def _sparing(self, packets: Iterable[av.Packet]) -> Iterator[av.Packet]:
        """Let the decoder drop each frame that neither the reading nor another frame needs.

        No pixel or time of the others changes. Only H.264 says reliably which frames are referred
        to. A frame's end must be known, so it takes a later frame that was sent before it.
        """
        is_needed, clock = self.reading.is_needed, self.clock
        has_stamps = not self.lacks_display_times and not self.is_broadcast
        if is_needed is None or self.codec.name != "h264" or not has_stamps:
            yield from packets
            return
        stamps: deque[int] = deque(maxlen=_MOST_REORDERED)
        for packet in packets:
            stamp, is_spare = packet.pts, False
            if packet.is_keyframe or stamp is None:
                stamps.clear()
            elif (later := [s for s in stamps if s > stamp]) and clock.origin is not None:
                times = (clock.unrounded(s * self.tick - clock.origin) for s in (stamp, min(later)))
                is_plain = not clock.restarts and not self.first.interlaced_frame
                is_spare = is_plain and not is_needed(*(time + self.delay for time in times))
            if stamp is not None and not packet.is_discard:  # an edit list may hide a frame
                stamps.append(stamp)
            self.codec.skip_frame = "NONREF" if is_spare else "DEFAULT"
            yield packet

    def _frames_of(self, packet: av.Packet | None) -> Iterator[av.VideoFrame]:
        try:
            frames = self.codec.decode(packet)
        except av.FFmpegError:
            self._is_damaged = True
            return
        for frame in frames:
            self._is_damaged |= frame.is_corrupt
            yield frame

    def _has(self, flag: Enum) -> bool:
        return bool(self.container.format.flags & flag.value)

    def _stamp(self, frame: av.VideoFrame) -> float | None:
        # Where display times are lacking, FFmpeg's guesses at them are out of order.
        ticks = frame.dts if self.lacks_display_times and self.codec.has_b_frames else frame.pts
        return None if ticks is None else ticks * self.tick

    def _delay(self, head: list[av.Packet]) -> float:
        """Return the time of the first frame. Less than a frame is a muxer's rounding."""
        stamp = self._stamp(self.first)
        if self.lacks_display_times:  # the decoder's own delay is in the frame's stamp
            stamp = head[0].dts * self.tick if head and head[0].dts is not None else None
        delay = streams.delay_of(self.container, stamp)
        longest = _BROADCAST_PAUSE if self.is_broadcast else math.inf
        return delay if 1 / (self.reading.rate or 1) < delay < longest else 0.0

    def _is_cut_off(self) -> bool:
        if self.is_broadcast:
            return False  # it has no header
        if self.container.format.name == "asf" and len(self.container.streams) > 1:
            return False  # it gives every stream the length of the longest
        # Some headers count from the first frame, and some from timestamp 0.
        reached = self._end - self.delay + max(self.clock.origin or 0, 0)
        promised = streams.promised_seconds(self.container, self.stream)
        return reached + _MISSING_FRAMES / (self.reading.rate or 1) < promised

    def _clock(self, head: list[av.Packet]) -> Clock:
        """Settle the frame rate, from the header where the first timestamps bear it out."""
        stream, reading, preparation = self.stream, self.reading, self.reading.preparation
        ticks = [p.dts if self.lacks_display_times else p.pts for p in head if not p.is_discard]
        stamps = sorted(tick * self.tick for tick in ticks if tick is not None)
        if len(stamps) < len(ticks):
            stamps = []
        if len(head) == streams.HEAD_PACKETS or sum(p.size for p in head) >= streams.HEAD_BYTES:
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
            is_avi = self.container.format.name == "avi" and reading.is_clip
            is_lenient = is_avi and preparation.fps and not preparation.working_side
            slack = _AVI_SLACK if is_lenient and is_steady(stamps, rate, _AVI_SLACK) else 0
            if slack:
                reading.note("The camera dropped a few frames; the gaps were closed.")
        if slack and rate == float(stream.average_rate or 0):
            reading.promised = stream.frames
        pause = max(_BROADCAST_PAUSE, 3 / rate) if self.is_broadcast else math.inf
        return Clock(rate, slack, pause, counts_frames=reading.is_clip)
