"""The command that follows a live feed."""

import json
import signal
from threading import Event
from typing import Annotated, Any

from typer import Argument, Option

from ddlearn.cli import answering
from ddlearn.cli import options as opt

_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def watch(
    model: opt.ModelFile,
    source: Annotated[
        str,
        Argument(envvar="DDLEARN_FEED", help="An RTSP or HTTP URL, a growing file, a pipe, or - ."),
    ],
    threshold: answering.Threshold = None,
    shortest: answering.Shortest = None,
    zones: answering.Zone = None,
    ignore: answering.Ignore = None,
    wait: Annotated[
        float | None,
        Option(
            min=0,
            metavar="SECONDS",
            help="How long to wait for more footage. Default: 10 for a file, for ever for a URL.",
        ),
    ] = None,
    fps: Annotated[
        float | None, Option(metavar="R", help="The rate of a stream that has no timestamps.")
    ] = None,
    stride: answering.Stride = None,
    sure: answering.Sure = None,
    false_alarms: answering.FalseAlarms = None,
    descriptors: opt.OwnDescriptors = "",
    as_json: Annotated[bool, Option("--json", help="Print one JSON object a line.")] = False,
) -> None:
    """Announce the events of a live feed as they begin and end."""
    stop = _stop_on_signal()
    from ddlearn.api import watching

    watching.refuse_url_as_model(model)
    for notice in watching.watch(
        answering.load(model, descriptors),
        source,
        threshold=threshold,
        shortest=shortest or 0.0,
        zones=zones,
        ignore=ignore,
        fps=fps,
        wait=wait,
        stop=stop,
        stride=stride,
        sure=sure,
        false_alarms=false_alarms,
    ):
        print(json.dumps(notice) if as_json else _line(notice), flush=True)


def _stop_on_signal() -> Event:
    """Return an event that the first signal sets. A second signal ends the process at once."""
    stop = Event()

    def handle(*_: object) -> None:
        for number in _ENDING_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        stop.set()

    for number in _ENDING_SIGNALS:
        signal.signal(number, handle)
    return stop


def _line(notice: dict[str, Any]) -> str:
    from ddlearn.display import as_text

    end = f" to {notice['end']:.1f} s" if notice["state"] == "ended" else ""
    fields = [
        notice["clock"][:19].replace("T", " "),
        notice["state"],
        as_text(notice["label"]),
        f"from {notice['start']:.1f} s{end}",
        f"confidence {notice['confidence']:.2f}",
        "box " + ",".join(map(str, notice["box"])),
    ]
    return "  ".join([*fields, notice["distance"]] if "distance" in notice else fields)
