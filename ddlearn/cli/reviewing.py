"""The command that serves the review page."""

import json
import sys
import webbrowser
from contextlib import suppress
from typing import Annotated, Any

from typer import Argument, Option

import ddlearn
from ddlearn.cli import options as opt


def review(
    *,
    source: Annotated[str, Argument(help="A video, a folder of footage, or any store.")],
    model: Annotated[str | None, Option(metavar="FILE", help="Show what this model finds.")] = None,
    events: Annotated[
        str | None, Option(metavar="TABLE", help="Add this table's marks to the store's.")
    ] = None,
    clips: Annotated[
        bool, Option("--clips", help="The folder holds short clips or images, to label whole.")
    ] = False,
    store: Annotated[
        str | None, Option(metavar="PATH", help="Where the index or the clips are kept.")
    ] = None,
    columns: opt.TableFlags,
    skip_bad: opt.SkipBad = False,
    port: Annotated[int, Option(metavar="N", help="Default: any that is free.")] = 0,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the link.")] = False,
    cluster: opt.Cluster,
    as_json: opt.Json = False,
) -> None:
    """Watch footage in the browser, correct what was found, and retrain."""
    options: dict[str, Any] = columns._asdict()
    options |= {"model": model, "events": events, "store": store, "skip_bad": skip_bad}
    with (
        cluster.connected(),
        ddlearn.review(source, clips=clips, port=port, browser=False, **options) as page,
        suppress(KeyboardInterrupt),
    ):
        print(json.dumps({"url": page.url}) if as_json else page.url, flush=True)
        print("Open this link. Press Ctrl-C to stop.", file=sys.stderr)
        if not no_browser:
            webbrowser.open(page.url)
        page.wait()
