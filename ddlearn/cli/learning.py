"""The commands that train and measure a model."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import ddlearn
from ddlearn.checks import refuse_options
from ddlearn.cli import options as opt
from ddlearn.cli.options import show, table_text
from ddlearn.cli.recordings import Events, Normal, PerHour, show_events
from ddlearn.errors import InputError

Report = Annotated[str | None, Option(metavar="FILE.html", help="Also write a one-page report.")]
GroupBy = Annotated[
    str | None, Option(metavar="group|video|none|COLUMN", help="What splits keep on one side.")
]

_ITEMS_IN_REPORT = 300


def evaluate(
    *,
    store: opt.Footage,
    labels: opt.Labels = None,
    events: Events = None,
    per_hour: PerHour = None,
    model: Annotated[
        str | None, Option("--model", metavar="MODEL", help="With --events: test this model.")
    ] = None,
    into: opt.Into = None,
    columns: opt.TableFlags,
    skip_bad: opt.SkipBad = False,
    method: opt.Method = "pegasos",
    learner: opt.LearnerFlags,
    splits: Annotated[
        str | None,
        Option(
            metavar="official|halves|folds:K|train:N", help="Default: official if any, else halves."
        ),
    ] = None,
    trials: opt.Trials = None,
    group_by: GroupBy = None,
    labelling: opt.Labelling = None,
    test: Annotated[str | None, Option(metavar="STORE", help="Test on another store.")] = None,
    seed: opt.Seed = 0,
    report: Report = None,
    pictures: Annotated[
        bool, Option("--pictures", help="Play mistakes and examples in the report.")
    ] = False,
    predictions: Annotated[
        str | None, Option(metavar="FILE.csv", help="Write the held-out predictions.")
    ] = None,
    save: Annotated[str | None, Option(metavar="FILE.json", help="Save, for compare.")] = None,
    cluster: opt.Cluster,
    as_json: opt.Json = False,
) -> None:
    """Measure accuracy on clips, or misses and false alarms on recordings, beside baselines."""
    from ddlearn.tables import check_output_path, check_table_path, write_table

    check_report(report)
    if pictures and not report:
        raise InputError("--pictures go into a report. Add --report FILE.html.")
    if predictions:
        check_table_path(predictions)
    if save:
        check_output_path(save)
    choices = learner.parsed()
    reading: dict[str, Any] = {"store": into, "labels": labels, "skip_bad": skip_bad}
    reading |= columns._asdict()
    protocol: dict[str, Any] = {
        "method": method,
        "splits": splits,
        "trials": trials,
        "group_by": group_by,
        "seed": seed,
    }
    if events is not None:
        refuse_options("clips", labelling=labelling, pictures=pictures, save=save)
        with cluster.connected():
            found = ddlearn.evaluate(
                store,
                events=events,
                model=model,
                per_hour=per_hour,
                test=test,
                **reading,
                **choices,
                **protocol,
            )
        assert isinstance(found, ddlearn.EventResult)
        show_events(found, as_json, report, predictions)
        return
    refuse_options("--events", model=model, per_hour=per_hour)
    with cluster.connected():
        clips = _open(store, labelling, descriptors=_foreseen(method, choices), **reading)
        unseen = None if test is None else _open(test, None)
        result = ddlearn.evaluate(clips, test=unseen, **choices, **protocol)
        assert isinstance(result, ddlearn.Result)
        show(as_json, result.to_dict(), result)
        if predictions:
            write_table(result.predictions, predictions)
        if save:
            result.save(save)
        if report:
            write_report(report, result, clips, choices, (unseen or clips) if pictures else None)


def reproduce(
    *,
    dataset: Annotated[str, Argument(help="dyntex++, ucla, scenes15, caltech101 or mit67.")],
    source: opt.Source,
    store: opt.Store,
    trials: opt.Trials = None,
    sweeps: Annotated[bool, Option(help="Also run the paper's sweeps.")] = True,
    seed: opt.Seed = 0,
    cluster: opt.Cluster,
    as_json: opt.Json = False,
) -> None:
    """Run a paper's experiments, and show our figures beside the published ones."""
    with cluster.connected():
        found = ddlearn.reproduce(dataset, source, store, trials=trials, sweeps=sweeps, seed=seed)
    show(as_json, found.to_dict(), found)


def fit(
    *,
    store: opt.Footage,
    model: opt.ModelFile,
    labels: opt.Labels = None,
    events: Events = None,
    normal: Normal = False,
    per_hour: PerHour = None,
    into: opt.Into = None,
    columns: opt.TableFlags,
    skip_bad: opt.SkipBad = False,
    method: opt.Method = "pegasos",
    learner: opt.LearnerFlags,
    labelling: opt.Labelling = None,
    group_by: GroupBy = None,
    false_alarms: Annotated[
        float, Option(metavar="SHARE", help="Ordinary footage to flag as unknown.")
    ] = 0.05,
    seed: opt.Seed = 0,
    cluster: opt.Cluster,
    as_json: opt.Json = False,
) -> None:
    """Train on labelled clips, marked events or normal footage, and write a model file."""
    from ddlearn.model.archive import check_destination

    check_destination(model)
    reading: dict[str, Any] = {"store": into, "labels": labels, "skip_bad": skip_bad}
    reading |= columns._asdict()
    with cluster.connected():
        source: Any = store
        if events is not None or normal:
            refuse_options("clips", labelling=labelling)
        else:
            refuse_options("--events or --normal", per_hour=per_hour)
            early = _foreseen(method, learner.parsed())
            source, reading = _open(store, labelling, descriptors=early, **reading), {}
        trained = ddlearn.fit(
            source,
            **reading,
            events=events,
            normal=normal,
            per_hour=per_hour,
            group_by=group_by,
            false_alarms=false_alarms,
            method=method,
            **learner.parsed(),
            seed=seed,
        )
        trained.save(model)
    facts = {"model": model, "classes": trained.classes.tolist(), "settings": trained.settings}
    show(as_json, facts, trained)


def compare(
    *,
    first: Annotated[str, Argument(metavar="A.json", help="A result from evaluate --save.")],
    second: Annotated[str, Argument(metavar="B.json", help="Another, of the same items.")],
    cluster: opt.Cluster,
    as_json: opt.Json = False,
) -> None:
    """Give B's accuracy less A's, paired, with its interval. It needs no cluster, and uses none."""
    difference = ddlearn.compare(first, second)
    show(as_json, difference.to_dict(), difference)


def neighbors(
    *,
    store: opt.Store,
    item: Annotated[str, Argument(metavar="ITEM_OR_FILE", help="An id in the store, or a file.")],
    n: Annotated[int, Option("-n", "--count", metavar="N", help="How many to show.")] = 5,
    learner: opt.LearnerFlags,
    labelling: opt.Labelling = None,
    seed: opt.Seed = 0,
    cluster: opt.Cluster,
    as_json: opt.Json = False,
) -> None:
    """Show the most similar clips, with each descriptor's share of the distance."""
    with cluster.connected():
        table = ddlearn.neighbors(_open(store, labelling), item, n=n, **learner.parsed(), seed=seed)
    records = table.to_dict("records")
    show(as_json, records, table_text(records))


def _open(source: str, labelling: str | None, **options: Any) -> "ddlearn.Clips":
    from ddlearn.api.stores import as_clips

    clips = as_clips(source, **options)
    return clips if labelling is None else clips.relabel(labelling)


def _foreseen(method: str, choices: dict[str, Any]) -> list[Any]:
    from ddlearn.api.learning import foreseen

    return foreseen(method, **choices)


def check_report(path: str | None) -> None:
    """Refuse a report's path before the long work."""
    if path is None:
        return
    target = Path(path)
    if target.suffix.lower() not in (".html", ".htm") or not target.parent.is_dir():
        raise InputError(
            f"Cannot write the report {path}. Name an .html file in an existing folder."
        )


def write_report(
    path: str,
    result: "ddlearn.Result",
    clips: "ddlearn.Clips",
    choices: dict[str, Any],
    pictures: "ddlearn.Clips | None",
) -> None:
    """Write a result's page, with the distances between a sample of its clips."""
    matrix = None
    sample = clips.select(labels=clips.classes)[:: -(-len(result.ids) // _ITEMS_IN_REPORT)]
    if result.weights is not None:  # what is weighed is distances
        with suppress(InputError):  # but a user's descriptor may have features alone
            values = ddlearn.distances(sample, **choices).compute(scheduler="threads").values
            matrix = (values, sample.labels, result.descriptors)
    result.report(path, frames=pictures is not None, distances=matrix, pictures=pictures)
    print(f"Wrote {path}.", file=sys.stderr)
