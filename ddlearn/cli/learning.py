"""The commands that train, measure and use a model."""

import sys
import tempfile
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import ddlearn
from ddlearn.cli import options as opt
from ddlearn.cli.options import parse_settings, show, working_on
from ddlearn.errors import InputError

Report = Annotated[str | None, Option(metavar="FILE.html", help="Also write a one-page report.")]

_ITEMS_IN_REPORT = 300


def demo(
    report: Report = None,
    scheduler: opt.Scheduler = None,
    workers: opt.Workers = None,
    wait: opt.Wait = None,
    as_json: opt.Json = False,
) -> None:
    """Run the whole job on generated clips."""
    _check_report(report)
    print(
        "The clips are generated. Two classes each differ only in texture, layout or motion, so "
        "their weights should favour lbp, phog or martin.",
        file=sys.stderr,
    )
    frames, labels = ddlearn.generated.clips()
    with tempfile.TemporaryDirectory() as folder, working_on(scheduler, workers, wait):
        clips = ddlearn.ingest(frames, Path(folder, "demo.zarr"), labels=labels)
        settings = {"weighting": "per_class", "classifier": "logistic"}
        result = ddlearn.evaluate(clips, preset="paper", settings=settings, trials=3)
        result.notes.append("These clips are generated.")
        if report:
            _write_report(report, result, clips, {"preset": "paper"})
    show(as_json, result.to_dict(), result)


def evaluate(
    store: opt.Store,
    method: opt.Method = "pegasos",
    preset: opt.Preset = "best",
    descriptors: opt.Descriptors = None,
    settings: opt.Settings = None,
    splits: Annotated[
        str | None,
        Option(
            metavar="official|halves|folds:K|train:N", help="Default: official if any, else halves."
        ),
    ] = None,
    trials: opt.Trials = None,
    group_by: Annotated[
        str | None, Option(metavar="group|video|none", help="What splits keep on one side.")
    ] = None,
    labelling: opt.Labelling = None,
    test: Annotated[str | None, Option(metavar="STORE", help="Test on another store.")] = None,
    seed: opt.Seed = 0,
    report: Report = None,
    scheduler: opt.Scheduler = None,
    workers: opt.Workers = None,
    wait: opt.Wait = None,
    as_json: opt.Json = False,
) -> None:
    """Measure a method's accuracy, beside its baselines."""
    _check_report(report)
    choices: dict[str, Any] = {
        "preset": preset,
        "descriptors": descriptors,
        "settings": parse_settings(settings),
    }
    with working_on(scheduler, workers, wait):
        clips = _open(store, labelling)
        result = ddlearn.evaluate(
            clips,
            method=method,
            splits=splits,
            trials=trials,
            group_by=group_by,
            test=test,
            seed=seed,
            **choices,
        )
        show(as_json, result.to_dict(), result)
        if report:
            _write_report(report, result, clips, choices if method == "pegasos" else None)


def reproduce(
    dataset: Annotated[str, Argument(help="dyntex++, ucla, scenes15, caltech101 or mit67.")],
    source: opt.Source,
    store: opt.Store,
    trials: opt.Trials = None,
    sweeps: Annotated[bool, Option(help="Also run the paper's sweeps.")] = True,
    seed: opt.Seed = 0,
    scheduler: opt.Scheduler = None,
    workers: opt.Workers = None,
    wait: opt.Wait = None,
    as_json: opt.Json = False,
) -> None:
    """Run a paper's experiments, and show our figures beside the published ones."""
    with working_on(scheduler, workers, wait):
        found = ddlearn.reproduce(dataset, source, store, trials=trials, sweeps=sweeps, seed=seed)
    show(as_json, found.to_dict(), found)


def fit(
    store: opt.Store,
    model: opt.ModelFile,
    method: opt.Method = "pegasos",
    preset: opt.Preset = "best",
    descriptors: opt.Descriptors = None,
    settings: opt.Settings = None,
    labelling: opt.Labelling = None,
    seed: opt.Seed = 0,
    scheduler: opt.Scheduler = None,
    workers: opt.Workers = None,
    wait: opt.Wait = None,
    as_json: opt.Json = False,
) -> None:
    """Train on a whole store, and write a model file."""
    from ddlearn.model.archive import check_destination

    check_destination(model)
    with working_on(scheduler, workers, wait):
        trained = ddlearn.fit(
            _open(store, labelling),
            method=method,
            preset=preset,
            descriptors=descriptors,
            settings=parse_settings(settings),
            seed=seed,
        )
        trained.save(model)
    facts = {"model": model, "classes": trained.classes.tolist(), "settings": trained.settings}
    show(as_json, facts, trained)


def predict(
    model: opt.ModelFile,
    files: Annotated[list[str], Argument(help="Videos, images, arrays or folders of frames.")],
    neighbors: Annotated[
        int, Option(min=0, metavar="N", help="Also show the N nearest training items.")
    ] = 0,
    descriptors: opt.OwnDescriptors = "",
    scheduler: opt.Scheduler = None,
    workers: opt.Workers = None,
    wait: opt.Wait = None,
    as_json: opt.Json = False,
) -> None:
    """Label new files, with a confidence."""
    loaded = _load(model, descriptors)
    with working_on(scheduler, workers, wait):
        confidences = loaded.predict_proba(files)
    answers, lines = [], []
    for file, row in zip(files, confidences, strict=True):
        label, confidence = loaded.classes.tolist()[row.argmax()], float(row.max())
        answers.append({"file": file, "label": label, "confidence": confidence})
        lines.append(f"{file}\t{label}\t{confidence:.2f}")
        if neighbors:
            table = loaded.neighbors(file, n=neighbors)
            answers[-1]["neighbors"] = table.to_dict("records")
            lines.append(_as_text(table))
    show(as_json, answers, "\n".join(lines))


def scan(
    model: opt.ModelFile,
    file: Annotated[str, Argument(help="A video larger or longer than the training clips.")],
    stride: Annotated[
        str | None, Option(metavar="TxHxW", help="The window's step. Default: its size.")
    ] = None,
    descriptors: opt.OwnDescriptors = "",
    as_json: opt.Json = False,
) -> None:
    """Slide a window over a video, and label each time and place."""
    found = _load(model, descriptors).scan(file, stride=stride)
    table = found[["label", "confidence"]].to_dataframe(["time", "y", "x"]).reset_index()
    show(as_json, table.to_dict("records"), _as_text(table))


def neighbors(
    store: opt.Store,
    item: Annotated[str, Argument(metavar="ITEM_OR_FILE", help="An id in the store, or a file.")],
    n: Annotated[int, Option("-n", "--count", metavar="N", help="How many to show.")] = 5,
    preset: opt.Preset = "best",
    descriptors: opt.Descriptors = None,
    settings: opt.Settings = None,
    labelling: opt.Labelling = None,
    seed: opt.Seed = 0,
    scheduler: opt.Scheduler = None,
    workers: opt.Workers = None,
    wait: opt.Wait = None,
    as_json: opt.Json = False,
) -> None:
    """Show the most similar clips, with each descriptor's share of the distance."""
    with working_on(scheduler, workers, wait):
        table = ddlearn.neighbors(
            _open(store, labelling),
            item,
            n=n,
            preset=preset,
            descriptors=descriptors,
            settings=parse_settings(settings),
            seed=seed,
        )
    show(as_json, table.to_dict("records"), _as_text(table))


def _open(store: str, labelling: str | None) -> "ddlearn.Clips":
    clips = ddlearn.open_store(store)
    return clips if labelling is None else clips.relabel(labelling)


def _load(model: str, descriptors: str) -> "ddlearn.Model":
    own = [name.strip() for name in descriptors.split(",") if ":" in name]
    return ddlearn.load_model(model, descriptors=own)


def _as_text(table: Any) -> str:
    return table.to_string(index=False, float_format="{:.3f}".format)


def _check_report(path: str | None) -> None:
    if path is None:
        return
    target = Path(path)
    if target.suffix.lower() not in (".html", ".htm") or not target.parent.is_dir():
        raise InputError(
            f"Cannot write the report {path}. Name an .html file in an existing folder."
        )


def _write_report(
    path: str, result: "ddlearn.Result", clips: "ddlearn.Clips", choices: dict[str, Any] | None
) -> None:
    matrix = None
    if choices is not None:
        sample = clips.select(slice(None, None, -(-len(clips) // _ITEMS_IN_REPORT)))
        values = ddlearn.distances(sample, **choices).compute(scheduler="threads").values
        matrix = (values, sample.labels, result.descriptors)
    result.report(path, frames=clips.examples(), distances=matrix)
    print(f"Wrote {path}.", file=sys.stderr)
