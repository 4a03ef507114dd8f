"""The commands that use a model on new footage."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import ddlearn
from ddlearn.cli import options as opt
from ddlearn.cli.options import Records, show, table_text
from ddlearn.errors import InputError

FalseAlarms = Annotated[
    float | None,
    Option(metavar="SHARE", help="Ordinary footage to flag as unknown. Default: as in fit."),
]
Zone = Annotated[
    list[str] | None, Option("--zone", metavar="X,Y,W,H", help="Look only here. Repeatable.")
]
Ignore = Annotated[
    list[str] | None, Option(metavar="X,Y,W,H", help="Do not look here. Repeatable.")
]
Threshold = Annotated[
    float | None,
    Option(metavar="P", help="An event's least confidence. Default: the model's, or 0.5."),
]
Shortest = Annotated[
    float | None, Option(metavar="SECONDS", help="An event's least length. Default: 0.")
]
Stride = Annotated[
    str | None,
    Option(metavar="TxHxW", help="A clip model's step. Default: a window; half for events."),
]
Sure = Annotated[
    float | None,
    Option(metavar="P", help="A clip model's lone window above this is an event. Default: 0.9."),
]


def predict(
    *,
    model: opt.ModelFile,
    files: Annotated[list[str], Argument(help="Videos, images, arrays, folders or stores.")],
    output: opt.Output = None,
    group_by: Annotated[
        str | None,
        Option(metavar="folder|COLUMN", help="Answer for each folder, or each group in a column."),
    ] = None,
    labels: Annotated[
        str | None, Option(metavar="TABLE", help="A table with each file's group.")
    ] = None,
    threshold: Annotated[
        list[str] | None,
        Option(metavar="LABEL=P", help="Answer LABEL exactly when its score reaches P."),
    ] = None,
    skip_bad: opt.SkipBad = False,
    whole: Annotated[
        bool, Option("--whole", help="Take all of a video, though trained with --frames.")
    ] = False,
    false_alarms: FalseAlarms = None,
    neighbors: Annotated[
        int, Option(min=0, metavar="N", help="Also show the N nearest training items.")
    ] = 0,
    explain: Annotated[
        str | None,
        Option(metavar="FILE.png|FOLDER", help="Draw when and where each answer's evidence lay."),
    ] = None,
    descriptors: opt.OwnDescriptors = "",
    cluster: opt.Cluster,
    as_json: opt.Json = False,
) -> None:
    """Label new footage, with every class's score."""
    from ddlearn.display import as_text, name_some, rounded
    from ddlearn.model.answers import prediction_row
    from ddlearn.tables import check_table_path, write_table

    if output:
        check_table_path(output)
    if len(threshold or ()) > 1:
        raise InputError("--threshold is for one class only. Give it once.")
    loaded = load(model, descriptors)
    if not isinstance(loaded, ddlearn.Model):
        raise InputError(f"{model} finds events in recordings, and labels no clips. Use scan.")
    with cluster.connected():
        records = loaded.predict_records(
            files,
            neighbors=neighbors,
            explain=explain,
            group_by=group_by,
            labels=labels,
            threshold=threshold[0] if threshold else None,
            whole=whole,
            skip_bad=skip_bad,
            false_alarms=false_alarms,
        )
    if not records:
        raise InputError("None of the inputs could be read.")
    if output:
        write_table(map(prediction_row, records), output)
    lines, name = [], "group" if "group" in records[0] else "file"
    for record in records:
        cells = [
            as_text(record[name]),
            as_text(record["label"]),
            rounded(record["confidence"], 2),
        ]
        # A script that reads the lines can count on three fields.
        lines.append("\t".join(cells + ["unknown"] * (record["unknown"] and sys.stdout.isatty())))
        if neighbors:
            lines.append(table_text(record["neighbors"]))
    if unknown := [record[name] for record in records if record["unknown"]]:
        print(f"Unlike the training clips, so unknown: {name_some(unknown)}.", file=sys.stderr)
    wrote = f"Wrote {len(records):,} rows to {output}."
    show(as_json, records, wrote if output and not neighbors else "\n".join(lines))


def scan(
    *,
    model: opt.ModelFile,
    files: Annotated[list[str], Argument(help="Videos, folders or stores.")],
    events: Annotated[
        bool, Option("--events", help="Merge a clip model's windows into events.")
    ] = False,
    threshold: Threshold = None,
    shortest: Shortest = None,
    zones: Zone = None,
    ignore: Ignore = None,
    output: opt.Output = None,
    scores: Annotated[
        str | None, Option(metavar="FILE.csv", help="Write each step's best score and place.")
    ] = None,
    cut: Annotated[
        str | None, Option(metavar="FOLDER", help="Write each event as an MP4 file.")
    ] = None,
    plot: Annotated[
        str | None, Option(metavar="FILE.png", help="Draw the events' timeline.")
    ] = None,
    skip_bad: opt.SkipBad = False,
    store: Annotated[
        str | None, Option(metavar="PATH", help="Keep a detector's index of the footage here.")
    ] = None,
    stride: Stride = None,
    sure: Sure = None,
    false_alarms: FalseAlarms = None,
    descriptors: opt.OwnDescriptors = "",
    cluster: opt.Cluster,
    as_json: opt.Json = False,
) -> None:
    """Find what happens when and where in long videos: as events, or window by window."""
    from ddlearn.events.scanning import scan_for_events
    from ddlearn.events.tables import event_records, write_events
    from ddlearn.tables import check_output_path, check_table_path, replacing

    if output:
        check_table_path(output)
    if output and scores and Path(output).resolve() == Path(scores).resolve():
        raise InputError("--output and --scores are different tables. Give each its own file.")
    if plot and check_output_path(plot).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"Cannot draw {plot}. Name a .png, .svg or .pdf file.")
    loaded = load(model, descriptors)
    is_of_clips = isinstance(loaded, ddlearn.Model)
    of_clips = _given(stride=stride, sure=sure, false_alarms=false_alarms)
    of_detectors = _given(store=store)
    for name in of_detectors if is_of_clips else of_clips:
        kind = "a detector, from fit --events or --normal" if is_of_clips else "a model of clips"
        raise InputError(f"--{name.replace('_', '-')} goes with {kind}, which {model} is not.")
    options = of_clips | of_detectors | _given(zones=zones, ignore=ignore, skip_bad=skip_bad)
    of_events = _given(threshold=threshold, shortest=shortest, scores=scores, cut=cut)
    if is_of_clips and not (events or of_events or plot or sure is not None):
        with cluster.connected():
            windows = loaded.scan_records(files, **options)
        _show_windows(windows, output, as_json)
        return
    with cluster.connected():
        findings = scan_for_events(loaded, files, **options, **of_events)
    if not (seconds := {one.file: one.seconds for one in findings if not one.problem}):
        raise InputError("None of the inputs could be read.")
    records = event_records(findings)
    if output:
        write_events(findings, output, extras=["unknown"] * is_of_clips)
    if plot:
        from ddlearn.viz.timeline import plot_timeline

        with replacing(plot) as unfinished:
            plot_timeline(records, loaded.classes, seconds).savefig(unfinished, dpi=144)
    show(as_json, records, table_text(records) if records else "No events.")


def load(model: str, descriptors: str) -> Any:
    """Read a model file of either kind, with the descriptors that ``--descriptors`` names."""
    own = [name.strip() for name in descriptors.split(",") if ":" in name]
    return ddlearn.load_model(model, descriptors=own)


def _given(**options: object) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _show_windows(windows: Records, output: str | None, as_json: bool) -> None:
    from ddlearn.model.answers import window_row
    from ddlearn.tables import write_table

    if not windows:
        raise InputError("None of the inputs could be read.")
    if output:
        write_table(map(window_row, windows), output)
    shown = ["file", "start", "end", "box", "label", "confidence", "unknown"]
    show(as_json, windows, table_text(windows, shown))
