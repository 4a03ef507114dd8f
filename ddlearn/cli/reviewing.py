"""The command that serves the review page."""

import json
import sys
import webbrowser
from contextlib import suppress
from typing import Annotated

from typer import Argument, Option

import ddlearn
from ddlearn.cli import options as opt


def review(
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
    group_column: opt.GroupColumn = None,
    label_column: opt.LabelColumn = None,
    file_column: opt.FileColumn = None,
    start_column: opt.StartColumn = None,
    end_column: opt.EndColumn = None,
    time_unit: opt.TimeUnit = None,
    encoding: opt.Encoding = None,
    skip_bad: opt.SkipBad = False,
    port: Annotated[int, Option(metavar="N", help="Default: any that is free.")] = 0,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the link.")] = False,
    scheduler: opt.Scheduler = None,
    workers: opt.Workers = None,
    wait: opt.Wait = None,
    as_json: opt.Json = False,
) -> None:
    """Watch footage in the browser, correct what was found, and retrain."""
    columns = {
        "group_column": group_column,
        "label_column": label_column,
        "file_column": file_column,
        "start_column": start_column,
        "end_column": end_column,
        "time_unit": time_unit,
        "encoding": encoding,
    }
    options = {"model": model, "events": events, "store": store, "skip_bad": skip_bad} | columns
    with (
        opt.working_on(scheduler, workers, wait),
        ddlearn.review(source, **options, clips=clips, port=port, browser=False) as page,  # type: ignore[arg-type]
        suppress(KeyboardInterrupt),
    ):
        print(json.dumps({"url": page.url}) if as_json else page.url, flush=True)
        print("Open this link. Press Ctrl-C to stop.", file=sys.stderr)
        if not no_browser:
            webbrowser.open(page.url)
        page.wait()
