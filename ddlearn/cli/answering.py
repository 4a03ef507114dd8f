"""The commands that use a model on new footage."""

import sys
from typing import Annotated, Any

from typer import Argument, Option

import ddlearn
from ddlearn.cli import options as opt
from ddlearn.cli.options import show, table_text, working_on
from ddlearn.errors import InputError

FalseAlarms = Annotated[
    float | None,
    Option(metavar="SHARE", help="Ordinary footage to flag as unknown. Default: as in fit."),
]


def predict(
    model: opt.ModelFile,
    files: Annotated[list[str], Argument(help="Videos, images, arrays, folders or stores.")],
    output: opt.Output = None,
    skip_bad: opt.SkipBad = False,
    whole: Annotated[
        bool, Option("--whole", help="Judge all of a video, though trained with --frames.")
    ] = False,
    false_alarms: FalseAlarms = None,
    neighbors: Annotated[
        int, Option(min=0, metavar="N", help="Also show the N nearest training items.")
    ] = 0,
    descriptors: opt.OwnDescriptors = "",
    scheduler: opt.Scheduler = None,
    workers: opt.Workers = None,
    wait: opt.Wait = None,
    as_json: opt.Json = False,
) -> None:
    """Label new footage, with every class's score."""
    from ddlearn.display import as_text, name_some, rounded
    from ddlearn.model import answers
    from ddlearn.tables import check_table_path, write_table

    if output:
        check_table_path(output)
    loaded = _load(model, descriptors)
    with working_on(scheduler, workers, wait):
        judge = loaded._judge(false_alarms)
        found = loaded._predictions(files, judge, whole=whole, skip_bad=skip_bad, client=None)
    found = [prediction for prediction in found if not prediction.problem]
    if not found:
        raise InputError("None of the inputs could be judged.")
    rows = [answers.row(prediction, loaded.classes) for prediction in found]
    if output:
        write_table(rows, output)
    records, lines = [], []
    for prediction, row in zip(found, rows, strict=True):
        scores = dict(zip(loaded.classes.tolist(), prediction.probabilities.tolist(), strict=True))
        records.append({name: row[name] for name in answers.LEADING} | {"scores": scores})
        cells = [as_text(row["file"]), as_text(row["label"]), rounded(row["confidence"], 2)]
        # A script that reads the lines can count on three fields.
        lines.append("\t".join(cells + ["unknown"] * (row["unknown"] and sys.stdout.isatty())))
        if neighbors:
            table = loaded._neighbors(loaded._opening(prediction), neighbors)
            records[-1]["neighbors"] = table.to_dict("records")
            lines.append(table_text(table))
    if unknown := [row["file"] for row in rows if row["unknown"]]:
        print(f"Unlike the training clips, so unknown: {name_some(unknown)}.", file=sys.stderr)
    wrote = f"Wrote {len(rows):,} rows to {output}."
    show(as_json, records, wrote if output and not neighbors else "\n".join(lines))


def scan(
    model: opt.ModelFile,
    file: Annotated[str, Argument(help="A video larger or longer than the training clips.")],
    events: Annotated[bool, Option("--events", help="Merge the windows into stretches.")] = False,
    threshold: Annotated[
        float | None, Option(metavar="P", help="An event's least confidence. Default: 0.5.")
    ] = None,
    shortest: Annotated[
        float | None, Option(metavar="SECONDS", help="An event's least length. Default: 0.")
    ] = None,
    output: opt.Output = None,
    plot: Annotated[
        str | None, Option(metavar="FILE.png", help="Draw the events' timeline.")
    ] = None,
    stride: Annotated[
        str | None,
        Option(metavar="TxHxW", help="The window's step. Default: its size; half for events."),
    ] = None,
    false_alarms: FalseAlarms = None,
    descriptors: opt.OwnDescriptors = "",
    scheduler: opt.Scheduler = None,
    workers: opt.Workers = None,
    wait: opt.Wait = None,
    as_json: opt.Json = False,
) -> None:
    """Slide a window over a video, and label each time and place, or list its events."""
    from ddlearn.tables import check_output_path, check_table_path, replacing, write_table

    given = {"threshold": threshold, "shortest": shortest}
    merging: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    if not events and (merging or plot):
        raise InputError("--threshold, --shortest and --plot go with --events.")
    if output:
        check_table_path(output)
    if plot and check_output_path(plot).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"Cannot draw {plot}. Name a .png, .svg or .pdf file.")
    loaded = _load(model, descriptors)
    with working_on(scheduler, workers, wait):
        if events:
            table = loaded.events(file, stride=stride, false_alarms=false_alarms, **merging)
        else:
            found = loaded.scan(file, stride=stride, false_alarms=false_alarms)
            wanted = found[["label", "confidence", "unknown"]]
            table = wanted.to_dataframe(["time", "y", "x"]).reset_index()
    if output:
        write_table(table, output)
    if plot:
        with replacing(plot) as unfinished:
            loaded.plot_events(table).savefig(unfinished, dpi=144)
    show(as_json, table.to_dict("records"), table_text(table) if len(table) else "No events.")


def _load(model: str, descriptors: str) -> "ddlearn.Model":
    own = [name.strip() for name in descriptors.split(",") if ":" in name]
    return ddlearn.load_model(model, descriptors=own)
