"""Arguments and options that several commands share, and what turns them into calls."""

import functools
import inspect
import json
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any, NamedTuple

from typer import Argument, Exit, Option

from ddlearn.errors import InputError

Records = Sequence[dict[str, Any]]

Source = Annotated[str, Argument(help="A folder of class folders, or a known data set.")]
Store = Annotated[str, Argument(help="A path or URL, such as clips.zarr or s3://lab/clips.zarr.")]
Footage = Annotated[
    str, Argument(metavar="STORE_OR_FOLDER", help="A store, or a folder of footage.")
]
ModelFile = Annotated[str, Argument(help="A model file.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Seed = Annotated[int, Option(metavar="N", help="The random seed.")]
Trials = Annotated[int | None, Option(metavar="N", help="How often to draw the splits.")]

Method = Annotated[str, Option(metavar="pegasos|joint", help="The learner.")]
Descriptors = Annotated[
    str | None, Option(metavar="A,B", help="Names or module:object, in place of the preset's.")
]
OwnDescriptors = Annotated[
    str, Option("--descriptors", metavar="MODULE:OBJECT,...", help="Your own, as in training.")
]
Labelling = Annotated[
    str | None, Option(metavar="NAME", help="Another of the data set's labellings, such as 9.")
]

Labels = Annotated[str | None, Option(metavar="TABLE", help="A CSV, TSV or xlsx table of labels.")]
Folders = Annotated[
    str | None,
    Option(metavar="labels|groups|ignore", help="What the folders' names are. Default: labels."),
]
Into = Annotated[
    str | None, Option("--store", metavar="PATH", help="Where a folder goes. Default: FOLDER.zarr.")
]
Output = Annotated[str | None, Option(metavar="FILE.csv", help="Write a .csv or .parquet table.")]
Append = Annotated[bool, Option("--append", help="Add new items to a finished store.")]
SkipBad = Annotated[bool, Option("--skip-bad", help="List bad files and go on without them.")]


class Cluster(NamedTuple):
    """The flags that say where the work runs."""

    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Work on this Dask cluster.")
    ] = None
    workers: Annotated[
        int | None, Option(min=1, metavar="N", help="Work on a new local cluster.")
    ] = None
    wait: Annotated[
        float | None,
        Option(min=0, metavar="SECONDS", help="How long to wait when there is no worker."),
    ] = None

    @contextmanager
    def connected(self) -> Iterator[None]:
        """Make the cluster that was asked for Dask's current one."""
        from ddlearn.parallel.connection import connect
        from ddlearn.parallel.progress import logging_progress

        try:
            with logging_progress(), connect(self.scheduler, self.workers, wait=self.wait):
                yield
        except KeyboardInterrupt:
            print("\nInterrupted. Run the same command again to go on from here.", file=sys.stderr)
            raise Exit(130) from None


class TableFlags(NamedTuple):
    """The flags that say how to read a table of labels or events."""

    group_column: Annotated[
        str | None, Option(metavar="NAME", help="The table's column of groups, such as patient.")
    ] = None
    label_column: Annotated[
        str | None, Option(metavar="NAME", help="The table's column of labels.")
    ] = None
    file_column: Annotated[
        str | None, Option(metavar="NAME", help="The table's column of files.")
    ] = None
    start_column: Annotated[
        str | None, Option(metavar="NAME", help="The table's column of start times.")
    ] = None
    end_column: Annotated[
        str | None, Option(metavar="NAME", help="The table's column of end times.")
    ] = None
    time_unit: Annotated[
        str | None,
        Option(
            metavar="UNIT",
            help="Of the table's times: s, ms, min, mm.ss, hh:mm, frames (from 0) or "
            "frames-from-1.",
        ),
    ] = None
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="The table's encoding, such as cp1252.")
    ] = None


class FrameFlags(NamedTuple):
    """The flags that say how to prepare frames."""

    skip_frames: Annotated[int, Option(metavar="N", help="Drop the first frames.")] = 0
    fps: Annotated[float | None, Option(metavar="R", help="Bring videos to this frame rate.")] = (
        None
    )
    frames: Annotated[int | None, Option(metavar="N", help="Keep at most this many frames.")] = None
    scale: Annotated[float | None, Option(metavar="S", help="Resize by a factor.")] = None
    short_side: Annotated[int | None, Option(metavar="N", help="Resize the shorter side to N.")] = (
        None
    )
    size: Annotated[str | None, Option(metavar="HxW", help="Resize to this height and width.")] = (
        None
    )
    crop: Annotated[
        str | None,
        Option(metavar="Y,X,H,W|center:HxW", help="Crop, after resizing. Rows come first."),
    ] = None
    channel: Annotated[int | None, Option(metavar="N", help="The one channel to read, from 0.")] = (
        None
    )
    levels: Annotated[
        str | None, Option(metavar="LOW:HIGH", help="Black and white, for pixels of over 8 bits.")
    ] = None


class LearnerFlags(NamedTuple):
    """The flags that choose descriptors and settings."""

    preset: Annotated[
        str, Option(metavar="best|pretrained|paper|best-0.1", help="A named set of settings.")
    ] = "best"
    descriptors: Descriptors = None
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="Override a setting. Repeatable."),
    ] = None

    def parsed(self) -> dict[str, Any]:
        """Return them as the Python functions take them."""
        return self._asdict() | {"settings": parse_settings(self.settings)}


def with_groups_spread(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command take a named tuple of flags as one parameter, which Typer cannot by itself."""
    parameters: list[inspect.Parameter] = []
    groups = {}
    for name, parameter in inspect.signature(command).parameters.items():
        if hasattr(parameter.annotation, "_fields"):
            groups[name] = parameter.annotation
            parameters += inspect.signature(parameter.annotation).parameters.values()
        else:
            parameters.append(parameter)

    @functools.wraps(command, assigned=("__name__", "__doc__"))
    def spread(**flags: object) -> None:
        given = {name: kind(*map(flags.pop, kind._fields)) for name, kind in groups.items()}
        command(**flags, **given)

    by_keyword = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    spread.__signature__ = inspect.Signature(by_keyword)  # type: ignore[attr-defined]
    spread.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return spread


def parse_settings(pairs: list[str] | None) -> dict[str, Any]:
    """Read NAME=VALUE. A value is JSON, True, False or None where it can be, and else text."""
    settings = {}
    for pair in pairs or ():
        name, equals, text = (part.strip() for part in pair.partition("="))
        if not equals:
            raise InputError(f"--set takes NAME=VALUE, such as lds_order=10, not {pair!r}.")
        try:
            value = json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
        except ValueError:
            value = text
        settings[name.replace("-", "_")] = value
    return settings


def table_text(records: Records, names: Sequence[str] | None = None) -> str:
    """Lay records out for a terminal, without pandas, which a small install lacks."""
    from ddlearn.display import as_text, text_width

    def text(value: object) -> str:
        if isinstance(value, list):  # a box, as --zone and --box take it
            return ",".join(map(str, value))
        if isinstance(value, float):
            return "-" if math.isnan(value) else f"{value:.3f}"
        return "-" if value is None else as_text(value)

    if not records:
        return "Nothing to list."
    names = names or list(records[0])
    rows = [[*map(text, names)], *([text(one.get(name)) for name in names] for one in records)]
    widths = [max(map(text_width, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(" " * (n - text_width(cell)) + cell for cell, n in zip(row, widths, strict=True))
        for row in rows
    )


def show(as_json: bool, data: object, text: object) -> None:
    """Print a result in the form that was asked for."""
    print(json.dumps(data, indent=2) if as_json else text)
