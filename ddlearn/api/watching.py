"""Following a live feed with any kind of model."""

import math
import os
import sys
from collections.abc import Generator
from contextlib import suppress
from threading import Event
from typing import Any

from ddlearn.checks import positive_number, refuse_options
from ddlearn.detection.alarms import level_of
from ddlearn.errors import InputError
from ddlearn.events import Zones
from ddlearn.events.merging import SURE, THRESHOLD, check_merging
from ddlearn.events.zones import Boxes
from ddlearn.model import Detector, Model, load_model
from ddlearn.model.scanning import Stride
from ddlearn.model.watching import ClipFollower, DetectorFollower, Follower, notices
from ddlearn.sources.feeds.feed import Feed, Source
from ddlearn.sources.feeds.urls import is_url


def watch(
    model: Model | Detector | str | os.PathLike[str],
    source: Source,
    *,
    threshold: float | None = None,
    shortest: float = 0.0,
    zones: Boxes = None,
    ignore: Boxes = None,
    fps: float | None = None,
    wait: float | None = None,
    stop: Event | None = None,
    stride: Stride = None,
    sure: float | None = None,
    false_alarms: float | None = None,
) -> Generator[dict[str, Any], None, None]:
    """Announce the events of a live feed as they happen. They are those of ``model.events``.

    What was lost in a drop, or skipped to keep up with a camera, is said on stderr.

    Parameters
    ----------
    model : Model, Detector, or the path of one
    source : str, path, or iterable of ndarray
        An RTSP or HTTP URL, a file that may be growing, a named pipe, "-" for the standard input,
        or uint8 frames of shape (height, width) or, in RGB, (height, width, 3).
    threshold, shortest, zones, ignore
        As for `Detector.events`. An event is announced once it has lasted `shortest` seconds.
    fps : float, optional
        Time the frames by this rate. For arrays, and for streams that have no timestamps.
    wait : float, optional
        How many seconds to wait for a file to grow (by default 10), or for a URL to answer. By
        default a URL must answer at the start, and is waited for without end after that.
    stop : threading.Event, optional
        Set it to end the events that are open, and then the iteration.
    stride, sure, false_alarms
        For a model of clips, as for `Model.events`.

    Yields
    ------
    dict
        "state" is "began" or "ended", and an event's two records share an "id". "file", "label",
        "start", "end", "confidence" and "box" are as in ``scan --json``; in a record that begins
        an event, they describe it so far. "position" is the feed's time at the announcement, and
        "clock" is this machine's, in ISO 8601.

    Examples
    --------
    >>> clips, labels = ddlearn.generated.clips(per_class=2, shape=(8, 16, 16))
    >>> model = ddlearn.fit(ddlearn.ingest(clips, folder / "clips.zarr", labels=labels))
    >>> [notice["state"] for notice in ddlearn.watch(model, iter(clips[0]), threshold=0.1)]
    ['began', 'ended']
    """
    model = _loaded(model)
    where = Zones(zones, ignore)
    follower: Follower
    if isinstance(model, Detector):
        refuse_options("a model of clips", stride=stride, sure=sure, false_alarms=false_alarms)
        level_of(threshold)
        shortest = positive_number("shortest", shortest) if shortest else 0.0
        follower = DetectorFollower(model._scorer, where, threshold, shortest)
    else:
        least, sure = THRESHOLD if threshold is None else threshold, SURE if sure is None else sure
        scanner = model._scanner(where, stride, false_alarms)
        follower = ClipFollower(scanner, model.classes, check_merging(least, shortest, sure))
    fps = None if fps is None else positive_number("fps", fps)
    wait = wait if wait in (None, 0, math.inf) else positive_number("wait", wait)
    return notices(follower, Feed(source, fps=fps, wait=wait, stop=stop or Event(), say=_say))


def refuse_url_as_model(model: object) -> None:
    """Raise if the arguments were swapped, before another message quotes the URL's password."""
    if is_url(model):
        raise InputError("Name the model file first, and then the URL to watch.")


def _loaded(model: Model | Detector | str | os.PathLike[str]) -> Model | Detector:
    refuse_url_as_model(model)
    if isinstance(model, Model | Detector):
        return model
    if not isinstance(model, str | os.PathLike):
        raise InputError(f"watch takes a model or its file first, not a {type(model).__name__}")
    return load_model(model)


def _say(text: str) -> None:
    with suppress(OSError):  # a log on a full disk is no reason to stop watching
        print(text, file=sys.stderr, flush=True)
