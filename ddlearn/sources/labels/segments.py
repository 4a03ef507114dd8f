"""The ids of the clips that a table's times mark."""

import re

Segment = tuple[float, float | None]  # seconds; an end of None is the end of the video

_PART = re.compile(r"@(t\d+y\d+x\d+|[\d.]+s-([\d.]+s|end))$")


def segment_id(video: str, segment: Segment | None) -> str:
    """Name a stretch by its video and times, such as ``day1/a.mp4@12s-18.5s``."""
    if segment is None:
        return video
    start, end = segment
    return f"{video}@{_spelled(start)}-{'end' if end is None else _spelled(end)}"


def lineage(id_: str) -> list[str]:
    """Return an id, then those of the stretch and the video that it was cut from."""
    whole = _PART.sub("", id_) if "@" in id_ else id_
    return [id_] if whole == id_ else [id_, *lineage(whole)]


def _spelled(time: float) -> str:
    return f"{time:f}".rstrip("0").rstrip(".") + "s"
