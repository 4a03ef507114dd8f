"""Writing each event as a video that any player opens."""

import itertools
import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from os import PathLike
from pathlib import Path, PurePath

import av
import numpy as np

from ddlearn.display import as_text
from ddlearn.errors import InputError
from ddlearn.events.findings import Event, Findings
from ddlearn.sources import Frame, Preparation, open_entry
from ddlearn.tables import replacing

_TICKS_A_SECOND = 90_000
_BT601 = 6  # the matrix by which FFmpeg converts RGB
_UNTIMED_RATE = 25.0
_NAME_PART_BYTES = 80  # two parts and the times stay under the usual limit of 255


class ExcerptFolder:
    """A folder of events as MP4 files, named after their file, times and label."""

    def __init__(self, folder: str | PathLike[str]) -> None:
        self.folder = Path(folder).expanduser()
        self._taken: set[str] = set()
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot make the folder {folder}: {error.strerror}.") from error

    def add(self, findings: Findings) -> None:
        """Write one file's events. A failure is only told, so that the result is not lost."""
        for event in findings.events:
            try:
                if findings.path is None:
                    raise InputError("there is no video file to cut them from")
                target = self.folder / self._name(findings.file, event)
                write_excerpt(findings.path, event.start, event.end, target)
            except InputError as error:
                text = (
                    f"the events of {findings.file} from {event.start:g} on were not cut: {error}"
                )
                print(f"Warning: {as_text(text)}", file=sys.stderr)
                return

    def _name(self, file: str, event: Event) -> str:
        stem = (
            f"{_safe(PurePath(file).stem)}_{event.start:.1f}-{event.end:.1f}_{_safe(event.label)}"
        )
        names = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
        name = next(name for name in names if name.casefold() not in self._taken)
        self._taken.add(name.casefold())
        return f"{name}.mp4"


def write_excerpt(source: str, start: float, end: float, target: Path) -> None:
    """Encode a stretch of a file as H.264, upright, at its displayed size and without sound."""
    frames, rate = _stretch(source, start, end)
    first = next(frames)
    tick = Fraction(1, _TICKS_A_SECOND)
    with (
        replacing(target) as partial,
        partial.open("wb") as file,
        av.open(file, "w", format="mp4") as container,
    ):
        stream = container.add_stream(
            "libx264", rate=Fraction(rate).limit_denominator(1001), options={"preset": "veryfast"}
        )
        # Players need 4:2:0 colour, which needs even sides.
        padding = [(0, side % 2) for side in first.grey.shape] + [(0, 0)]
        stream.height, stream.width = (side + side % 2 for side in first.grey.shape)
        stream.pix_fmt, stream.codec_context.time_base = "yuv420p", tick
        stream.codec_context.colorspace = _BT601  # or players guess by the size
        for index, frame in enumerate(itertools.chain([first], frames)):
            rgb = np.dstack([frame.grey] * 3) if frame.colour is None else frame.colour
            picture = av.VideoFrame.from_ndarray(np.pad(rgb, padding, "edge"), "rgb24")
            seconds = index / rate if frame.time is None else frame.time - (first.time or 0)
            picture.pts, picture.time_base = round(seconds * _TICKS_A_SECOND), tick
            container.mux(stream.encode(picture))
        container.mux(stream.encode())


def _stretch(source: str, start: float, end: float) -> tuple[Iterator[Frame], float]:
    """Return the frames and their rate. Footage without times is cut by counting frames."""
    entry, in_colour = open_entry(source), Preparation(colour=True)
    if rate := entry.frame_rate():
        # An event shorter than a frame still gets one.
        segment = max(min(start, end - 1 / rate), 0), max(end, 1 / rate)
        return replace(entry, segment=segment).timed(in_colour), rate
    return itertools.islice(entry.timed(in_colour), int(start), int(end)), _UNTIMED_RATE


def _safe(text: object) -> str:
    """Keep letters and digits of any script, and nothing that a shell or a path would read."""
    plain = re.sub(r"[\W_]+", "-", str(text)).strip("-")
    return plain.encode()[:_NAME_PART_BYTES].decode(errors="ignore") or "unnamed"
