"""Footage that a browser cannot play, converted a few seconds at a time."""

import io
import itertools
from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

from ddlearn.cells.grid import TICKS_A_SECOND
from ddlearn.errors import InputError
from ddlearn.sources import Entry, Preparation, open_entry
from ddlearn.sources.entry import naming
from ddlearn.sources.levels import choose_levels
from ddlearn.sources.reader import Picture, Reading

_BROWSER_SUFFIXES = {".m4v", ".mov", ".mp4", ".webm"}
_PIXELS_IN_PIECE = 6e7  # about a second of 1080p, so that a seek does not wait long
_LONGEST_PIECE = 4  # seconds
_TICK = Fraction(1, 90_000)
_BT601 = 6  # the matrix by which FFmpeg converts RGB
_ENCODER = {"preset": "ultrafast", "tune": "zerolatency", "crf": "18"}
_FRAGMENTED = {"movflags": "empty_moov+default_base_moof+frag_keyframe"}


class _Footage(NamedTuple):
    entry: Entry
    preparation: Preparation
    size: tuple[int, int]
    rate: float
    piece_seconds: int


def may_play(path: Path) -> bool:
    """Tell whether a browser knows the container. Only the browser knows its own codecs."""
    return path.suffix.lower() in _BROWSER_SUFFIXES and path.is_file()


def about(path: Path) -> dict[str, object]:
    """Return what the page's player must know before it asks for pictures."""
    footage = _opened(path)
    with naming(path):
        seconds = footage.entry.reader.duration()
    return {
        "height": footage.size[0],
        "width": footage.size[1],
        "rate": footage.rate,
        "seconds": seconds or footage.entry.length(footage.preparation) / footage.rate,
        "piece_seconds": footage.piece_seconds,
        "may_play": may_play(path),
    }


def piece(path: Path, number: int) -> bytes:
    """Return one piece as a fragmented MP4 whose times start at 0, upright and at full size."""
    footage, buffer = _opened(path), io.BytesIO()
    start = number * footage.piece_seconds
    with naming(path), av.open(buffer, "w", format="mp4", options=_FRAGMENTED) as container:
        rate = Fraction(footage.rate).limit_denominator(1001)
        stream = container.add_stream("libx264", rate=rate, options=_ENCODER)
        # Browsers need 4:2:0 colour, which needs even sides.
        stream.height, stream.width = (side + side % 2 for side in footage.size)
        stream.pix_fmt, stream.codec_context.time_base = "yuv420p", _TICK
        stream.codec_context.colorspace = _BT601
        for picture, begins, ends in _on_show(footage, start, start + footage.piece_seconds):
            frame = av.VideoFrame.from_ndarray(_rgb(picture, footage.size), "rgb24")
            frame.pts, frame.time_base = round((begins - start) / _TICK), _TICK
            for packet in stream.encode(frame):  # without latency, this is the frame's own
                packet.duration = round((ends - begins) / _TICK)
                container.mux(packet)
    if not buffer.getvalue():
        raise InputError(f"{path} has no picture at {start} s.")
    return buffer.getvalue()


def _opened(path: Path) -> _Footage:
    with naming(path):
        return _opened_at(path, path.stat().st_mtime_ns)


@lru_cache(maxsize=64)
def _opened_at(path: Path, modified: int) -> _Footage:
    entry = open_entry(path)
    preparation = Preparation(colour=True, levels=choose_levels([entry.reader], None))
    size, rate = entry.reader.size(), entry.frame_rate() or TICKS_A_SECOND
    seconds = int(np.clip(_PIXELS_IN_PIECE / (size[0] * size[1] * rate), 1, _LONGEST_PIECE))
    return _Footage(entry, preparation, size, rate, seconds)


def _on_show(footage: _Footage, start: float, end: float) -> Iterator[tuple[Picture, float, float]]:
    """Yield each picture with its time on show. No gap is left, since a browser stalls at one."""
    reading = Reading(footage.preparation, start=max(start - 1 / footage.rate, 0))
    pictures = (
        p if p.time is not None else p._replace(time=number / footage.rate)
        for number, p in enumerate(footage.entry.reader.pictures(reading))
    )
    reached = start
    for picture, following in itertools.pairwise(itertools.chain(pictures, [None])):
        assert picture is not None
        last_end = (picture.time or 0) + (picture.duration or 1 / footage.rate)
        until = min((following.time or 0) if following else last_end, end)
        if until > reached + 1e-4:
            yield picture, reached, until
            reached = until
        if until == end:
            return


def _rgb(picture: Picture, size: tuple[int, int]) -> np.ndarray:
    shown = picture.in_colour(size) if picture.in_colour else picture.draw(size)[0]
    rgb = np.dstack([shown] * 3) if shown.ndim == 2 else shown
    return np.pad(rgb, [(0, size[0] % 2), (0, size[1] % 2), (0, 0)], "edge")
