"""Cutting and pasting real footage, for the benchmarks of recordings. The results are generated."""

import itertools
from fractions import Fraction

import av
import cv2


def read(path, start=0.0, end=float("inf"), size=(None, None)):
    """Return a stretch's RGB frames, and their rate."""
    with av.open(str(path)) as container:
        rate = container.streams.video[0].average_rate
        frames = container.decode(video=0)
        stop = None if end == float("inf") else round(end * rate)
        kept = itertools.islice(frames, round(start * rate), stop)
        shape = {"height": size[0], "width": size[1], "interpolation": "AREA"}
        return [frame.to_ndarray(format="rgb24", **shape) for frame in kept], float(rate)


def write(path, frames, rate, **options):
    frames = iter(frames)
    first = next(frames)
    with av.open(str(path), "w") as container:
        stream = container.add_stream(
            "libx264",
            Fraction(rate).limit_denominator(1001),
            {"crf": "20", "preset": "veryfast"} | options,
            height=first.shape[0],
            width=first.shape[1],
        )
        for frame in itertools.chain([first], frames):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())
    return path


def pasted(frames, rate, clip, clip_rate, start, seconds, box):
    """Yield the frames, with a clip playing in a box (x, y, width, height) for some seconds."""
    x, y, width, height = box
    for number, frame in enumerate(frames):
        if 0 <= (since := number / rate - start) < seconds:
            frame = frame.copy()
            patch = clip[int(since * clip_rate) % len(clip)]
            frame[y : y + height, x : x + width] = cv2.resize(
                patch, (width, height), interpolation=cv2.INTER_AREA
            )
        yield frame
