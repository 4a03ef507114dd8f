"""The command that indexes long recordings, and the options of the commands that learn on them."""

import sys
from typing import Annotated

from typer import Argument, Option

import ddlearn
from ddlearn.cli import options as opt

Events = Annotated[
    str | None,
    Option(
        "--events",
        metavar="TABLE",
        help="Marked events in long recordings: file, label, start, end.",
    ),
]
Normal = Annotated[bool, Option("--normal", help="Learn what is usual for one camera.")]
PerHour = Annotated[
    float | None,
    Option(metavar="RATE", help="False alarms an hour. Default: fewest mistakes; 1 with --normal."),
]


def index(
    *,
    source: Annotated[str, Argument(help="A video, or a folder of them.")],
    store: opt.Store,
    skip_bad: opt.SkipBad = False,
    cluster: opt.Cluster,
    as_json: opt.Json = False,
) -> None:
    """Decode long recordings once, so that training, scanning and searching need not."""
    with cluster.connected():
        recordings = ddlearn.index(source, store, skip_bad=skip_bad)
    opt.show(as_json, recordings.to_dict(), recordings)


def show_events(
    result: "ddlearn.EventResult", as_json: bool, report: str | None, alarms: str | None
) -> None:
    """Print an `EventResult`, and write the files that were asked for."""
    from ddlearn.events.tables import write_events

    opt.show(as_json, result.to_dict(), result)
    if alarms:
        write_events(result._findings, alarms)
    if report:
        result.report(report)
        print(f"Wrote {report}.", file=sys.stderr)
