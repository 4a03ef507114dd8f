"""Choosing frames by their times."""

import itertools
import math
from collections.abc import Iterable, Iterator

from ddlearn.errors import InputError
from ddlearn.sources.preparation import Preparation
from ddlearn.sources.reader import Picture, Reading

_TICK_TOLERANCE = 1e-6  # keeps 30 / 29.999999999 from shifting every frame by one
_TIME_TOLERANCE = 1e-3  # many containers, and people, round times to milliseconds


def select(
    pictures: Iterable[Picture], preparation: Preparation, origin: float | None = None
) -> Iterator[tuple[Picture, float | None]]:
    """Apply the steps in time (skip, resample, stop), and give each picture its new time.

    With an ``origin``, the pictures continue a video whose first chosen frame had that time.
    """
    later = itertools.islice(pictures, preparation.skip_frames if origin is None else 0, None)
    return itertools.islice(_resampled(later, preparation.fps, origin), preparation.frames)


def length_after(preparation: Preparation, length: int, rate: float | None) -> int:
    """Return how many of ``length`` evenly spaced frames `select` yields."""
    kept = max(length - preparation.skip_frames, 0)
    if preparation.fps and rate:
        kept = _ticks_before(kept / rate, preparation.fps)
    return min(kept, preparation.frames or kept)


def within(pictures: Iterable[Picture], end: float, reading: Reading) -> Iterator[Picture]:
    """Yield the pictures that begin from ``reading.start`` up to ``end``."""
    held, reached = None, 0.0
    for picture in pictures:
        if picture.time is None:
            raise InputError("has no frame times, so it cannot be cut; give it no start or end")
        reached = picture.time + picture.duration
        if picture.time >= end - _TIME_TOLERANCE:
            if held:
                held = held._replace(duration=end - (held.time or 0))
            break
        if picture.time >= reading.start - _TIME_TOLERANCE:
            if held:
                yield held
            held = picture
    else:
        if held and reached + held.duration < end < math.inf:
            reading.note("The video ends before the end time that was given.")
    if held is None:
        cause = "ends before" if reached <= reading.start + _TIME_TOLERANCE else "has no frame in"
        raise InputError(f"{cause} the stretch from {reading.start:g} s; correct its times")
    yield held


def _resampled(
    pictures: Iterator[Picture], fps: float | None, origin: float | None
) -> Iterator[tuple[Picture, float | None]]:
    """Yield the picture on show at each tick of a clock from ``origin``, or from the first."""
    shown = next(pictures, None)
    if shown is None:
        return
    if fps is None or shown.time is None:
        yield from ((picture, picture.time) for picture in itertools.chain([shown], pictures))
        return
    start = shown.time if origin is None else origin
    tick = _ticks_before(shown.time - start, fps)
    while shown:
        following = next(pictures, None)
        until = (following.time or 0) if following else (shown.time or 0) + shown.duration
        while tick < _ticks_before(until - start, fps):
            yield shown, start + tick / fps
            tick += 1
        shown = following


def _ticks_before(seconds: float, fps: float) -> int:
    return math.ceil(seconds * fps - _TICK_TOLERANCE)
