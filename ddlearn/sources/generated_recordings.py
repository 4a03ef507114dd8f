"""Generated recordings of one yard, for the demo, the notebooks and the tests."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import av
import cv2
import numpy as np

from ddlearn.checks import positive_number, whole_number, whole_numbers
from ddlearn.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_FPS = 10
_SECONDS = {"fall": 1.2, "fire": 2.4}
_TURN = 8  # seconds, in which one event happens
_FIGURE = 0.3  # a person's height, as a share of the frame's


class _Happening(NamedTuple):
    label: str
    start: float
    x: float  # of its foot, as shares of the frame
    y: float


def generated_recordings(
    folder: str | os.PathLike[str],
    *,
    count: int = 4,
    seconds: float = 32,
    labels: Sequence[str] = ("fall", "fire"),
    size: tuple[int, int] = (96, 128),
    seed: int = 0,
) -> pd.DataFrame:
    """Write videos of a yard with a pond and passers-by, where something happens every 8 s.

    Parameters
    ----------
    folder : path
        It gets ``00.mp4``, ``01.mp4`` and so on.
    count : int
    seconds : float
        The length of each.
    labels : sequence of {"fall", "fire"}
        What happens, in turn. With none, the footage is normal.
    size : (height, width)
    seed : int

    Returns
    -------
    DataFrame
        The event table: "file", "label", "start", "end", "x", "y", "width" and "height".

    Examples
    --------
    >>> ddlearn.generated.recordings(folder, count=1, seconds=16)["label"].tolist()
    ['fall', 'fire']
    """
    import pandas as pd

    if unknown := set(labels) - set(_SECONDS):
        raise InputError(f"labels can hold 'fall' and 'fire', not {sorted(unknown)}")
    height, width = (
        2 * (n // 2) for n in whole_numbers("size", size, count=2, form="HxW", least=32)
    )
    seconds, target = positive_number("seconds", seconds), Path(folder).expanduser()
    target.mkdir(parents=True, exist_ok=True)
    rows: list[tuple] = []
    for number in range(whole_number("count", count)):
        rng, name = np.random.default_rng([seed, number]), f"{number:02}.mp4"
        script = [
            _Happening(
                labels[(number + turn) % len(labels)],
                round(turn * _TURN + rng.uniform(2, 4), 1),
                rng.uniform(0.2, 0.7),
                rng.uniform(0.6, 0.95),
            )
            for turn in range(int(seconds // _TURN) if labels else 0)
        ]
        frames = _frames(script, seconds, (height, width), rng)
        write_video(target / name, frames, (height, width))
        side = round(_FIGURE * height)
        for label, start, x, y in script:
            left = round(x * width - side * (0.5 if label == "fire" else 0.15))
            box = left, round(y * height) - side, side, side
            rows.append((name, label, start, round(start + _SECONDS[label], 1), *box))
    return pd.DataFrame(
        rows, columns=["file", "label", "start", "end", "x", "y", "width", "height"]
    )


def write_video(path: Path, frames: Iterable[np.ndarray], size: tuple[int, int]) -> None:
    """Encode RGB frames of `size` (height, width) as H.264, at 10 a second."""
    with av.open(str(path), "w") as container:
        options = {"preset": "veryfast", "g": "50", "threads": "1"}
        stream = container.add_stream("libx264", _FPS, options, height=size[0], width=size[1])
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())


def _frames(
    script: list[_Happening], seconds: float, size: tuple[int, int], rng: np.random.Generator
) -> Iterator[np.ndarray]:
    height, width = size
    yard, tall = _yard(size), _FIGURE * height
    pond = np.s_[height // 10 : height // 4, 7 * width // 10 : 19 * width // 20]
    rows, columns = np.indices(yard[pond].shape[:2]) * 96 / height
    # Each passer-by has a time of passing the middle, a speed, a path and a shade.
    walkers = rng.uniform([0, 0.1, 0.55, 20], [1, 0.18, 0.98, 90], (int(seconds / 5) + 2, 4))
    walkers[:, 0] = 5 * (np.arange(len(walkers)) + walkers[:, 0] - 0.5)
    walkers[:, 1] *= rng.choice([-1, 1], len(walkers))
    for time in np.arange(round(seconds * _FPS)) / _FPS:
        frame = yard.copy()
        ripple = 25 * np.sin(0.9 * rows + 6 * time + 2 * np.sin(0.3 * columns + time))
        frame[pond] = np.array([70, 120, 170]) + ripple[..., None]
        for middle, speed, path, shade in walkers[np.abs(walkers[:, 0] - time) < 6]:
            foot = (0.5 + speed * (time - middle)) * width, path * height
            _draw_figure(frame, foot, tall, 0, shade, np.sin(7 * (time - middle)))
        for label, start, x, y in (one for one in script if -4 < time - one.start < 5):
            since = time - start
            if label == "fire" and 0 <= since < _SECONDS[label]:
                _draw_flames(frame, (x * width, y * height), tall, rng)
            elif label == "fall":  # somebody walks in, topples, lies, and is gone
                tilt = np.clip(since / _SECONDS[label], 0, 1) ** 2 * np.pi / 2
                foot = (x + 0.14 * min(since, 0)) * width, y * height
                _draw_figure(frame, foot, tall, tilt, 50, np.sin(7 * min(since, 0)))
        yield frame


def _yard(size: tuple[int, int]) -> np.ndarray:
    height, width = size
    grain = cv2.resize(np.random.default_rng(0).normal(0, 5, (24, 32)), (width, height))
    yard = np.full((height, width, 3), (175, 170, 160), np.uint8)
    yard[: height // 3] = (110, 150, 100)
    for left in (0.05, 0.25, 0.45):
        yard[height // 20 : height // 4, int(left * width) : int((left + 0.13) * width)] = (
            150,
            90,
            70,
        )
    return (yard + grain[..., None]).astype(np.uint8)


def _draw_figure(
    frame: np.ndarray,
    foot: tuple[float, float],
    tall: float,
    tilt: float,
    shade: float,
    stride: float,
) -> None:
    up = tall * np.array([np.sin(tilt), -np.cos(tilt)])
    hip, neck, head = (foot + share * up for share in (0.42, 0.72, 0.9))
    toes = [foot + np.array([sign * 0.14 * tall * stride, 0]) for sign in (-1, 1)]
    strokes = [(hip, toes[0], 0.08), (hip, toes[1], 0.08), (hip, neck, 0.17), (head, head, 0.17)]
    for start, end, thickness in strokes:
        ends = (np.rint(16 * point).astype(int).tolist() for point in (start, end))
        colour = (shade, shade, shade + 40)
        cv2.line(frame, *ends, colour, max(round(thickness * tall), 1), cv2.LINE_AA, 4)  # type: ignore[call-overload]


def _draw_flames(
    frame: np.ndarray, foot: tuple[float, float], tall: float, rng: np.random.Generator
) -> None:
    for across, up in rng.uniform([-1, 0], [1, 1], (14, 2)):
        middle = round(foot[0] + 0.35 * tall * across * (1 - up)), round(foot[1] - 0.8 * tall * up)
        axes = max(round(0.08 * tall), 1), max(round(0.17 * tall), 1)
        cv2.ellipse(frame, middle, axes, 0, 0, 360, (255, int(60 + 170 * up), 20), -1, cv2.LINE_AA)
