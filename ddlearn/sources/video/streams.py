"""What a container says about its streams: which is the video, when it starts, how long it is."""

import itertools
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

import av
from av.container import InputContainer

from ddlearn.errors import InputError
from ddlearn.sources.reader import Reading

UNREADABLE = "cannot be decoded as a video; replace it, or convert it to MP4"
SEVERAL = "The file holds several videos; only the main one was read."

# The first packets are held back, to see whether the header is true.
HEAD_PACKETS = 128
HEAD_BYTES = 2**25

_TEXT_CODECS = frozenset({"ansi", "bintext", "idf", "xbin"})  # FFmpeg would draw these as video


def main_stream(
    container: InputContainer, reading: Reading
) -> tuple[av.VideoStream, list[av.Packet]]:
    """Return the stream that a player shows, and those of its packets that were read to find it."""
    flags = av.stream.Disposition
    videos = [s for s in container.streams.video if not s.disposition & flags.attached_pic]
    videos = [stream for stream in videos if stream.frames != 1] or videos
    if not videos and container.streams.audio:
        raise InputError("holds sound but no video; replace or remove it")
    videos = [s for s in videos if s.codec_context and s.codec_context.name not in _TEXT_CODECS]
    if not videos:
        raise InputError(UNREADABLE)
    read: list[av.Packet] = []
    if len(videos) > 1:  # a cover may be an ordinary track, of one frame
        with suppress(av.FFmpegError):
            read.extend(head(_demuxed(container, videos), HEAD_PACKETS))
        counts = Counter(packet.stream.index for packet in read)
        videos = [stream for stream in videos if counts[stream.index] > 1] or videos
    if len(videos) > 1 and container.format.name == "mpegts":  # they may take turns
        opening = _beside_the_first(read)
        videos = [stream for stream in videos if stream.index in opening] or videos
    if len(videos) > 1:
        reading.note(SEVERAL)
    main = max(videos, key=lambda s: (bool(s.disposition & flags.default), s.width * s.height))
    return main, [packet for packet in read if packet.stream.index == main.index]


def _beside_the_first(packets: list[av.Packet]) -> set[int]:
    """Return the streams that begin before the first has ended."""
    places = [(packet.pos, packet.stream.index) for packet in packets if packet.pos is not None]
    end = max((place for place, index in places if index == min(places)[1]), default=0)
    return {index for place, index in places if place <= end}


def packets_of(container: InputContainer, stream: av.VideoStream) -> Iterator[av.Packet]:
    """Yield a stream's packets from here on."""
    if container.format.name != "mpegts":
        yield from _demuxed(container, [stream])
        return
    position = 0
    for packet in _demuxed(container, [stream]):
        # When the video moves to another id, FFmpeg holds back the old one's last packet.
        if packet.pos is None or packet.pos >= position:
            position = packet.pos or position
            yield packet


def _demuxed(container: InputContainer, videos: list[av.VideoStream]) -> Iterator[av.Packet]:
    with suppress(IndexError):  # PyAV's, at the end of a file that gained a stream on the way
        yield from (packet for packet in container.demux(videos) if packet.size)


def head(packets: Iterator[av.Packet], most: int) -> Iterator[av.Packet]:
    """Yield up to ``most`` packets, or fewer if they are large."""
    size = 0
    for packet in itertools.islice(packets, most):
        yield packet
        if (size := size + packet.size) >= HEAD_BYTES:
            return


def delay_of(container: InputContainer, first_stamp: float | None) -> float:
    """Return the seconds that a player counts before it shows the first frame."""
    if first_stamp is None or container.start_time is None:
        return 0.0
    # Sound encoders start before 0, with samples that are never played.
    return max(first_stamp - max(container.start_time / av.time_base, 0), 0.0)


def promised_seconds(container: InputContainer, stream: av.VideoStream) -> float:
    """Return the length of the video that the header states, or 0."""
    tick = float(stream.time_base or 0)
    if container.format.name == "avi":  # its duration is scaled down to what is left of the file
        return stream.frames * tick
    if stream.duration:
        return stream.duration * tick
    with suppress(KeyError, ValueError):  # Matroska's tag
        hours, minutes, seconds = map(float, stream.metadata["DURATION"].split(":"))
        return 3600 * hours + 60 * minutes + seconds
    is_alone = len(container.streams) == 1  # sound may go on after the picture
    return (container.duration or 0) / av.time_base if is_alone else 0
