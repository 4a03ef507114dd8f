"""Measuring a method's accuracy, and training a model."""

from __future__ import annotations

import time
from collections.abc import Mapping
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import numpy as np

from ddlearn.api import trials as sides
from ddlearn.api.recordings import Indexing, evaluate_detector, fit_detector
from ddlearn.api.stores import StorePath, as_clips
from ddlearn.checks import refuse_options, share, whole_number
from ddlearn.clips import Clips, LostFramesError
from ddlearn.compute.description import for_sizes
from ddlearn.descriptors._vectors import VectorDescriptor
from ddlearn.detection.result import EventResult
from ddlearn.display import name_some
from ddlearn.errors import InputError, StoreError
from ddlearn.evaluation.result import Result
from ddlearn.ingestion.restoration import mend_coordinates, restoring_frames
from ddlearn.methods.pegasos_settings import PegasosSettings
from ddlearn.methods.protocol import Setup
from ddlearn.methods.registry import FROZEN_PRESETS, method_named, resolve_settings
from ddlearn.model import Detector, Model
from ddlearn.model.novelty import NoveltyCheck
from ddlearn.model.preprocessing import Preprocessing
from ddlearn.model.trials import run_trials
from ddlearn.parallel import Runner
from ddlearn.parallel.steps import driver_steps
from ddlearn.recordings.index import Index
from ddlearn.sources.labels.options import Columns

if TYPE_CHECKING:
    from distributed import Client


@restoring_frames
def evaluate(
    clips: Clips | Index | StorePath,
    *,
    method: str = "pegasos",
    preset: str = "best",
    descriptors: Any = None,
    settings: Mapping[str, Any] | None = None,
    splits: Any = None,
    trials: int | None = None,
    group_by: Any = None,
    test: Clips | StorePath | None = None,
    events: Any = None,
    model: Detector | StorePath | None = None,
    per_hour: float | None = None,
    labels: Any = None,
    store: StorePath | None = None,
    group_column: str | None = None,
    label_column: str | None = None,
    file_column: str | None = None,
    start_column: str | int | None = None,
    end_column: str | int | None = None,
    time_unit: str | None = None,
    encoding: str | None = None,
    skip_bad: bool = False,
    seed: int = 0,
    client: Client | None = None,
) -> Result | EventResult:
    """Train and test on labelled clips or marked events, computing whatever the store lacks.

    Parameters
    ----------
    clips : Clips or path
        A store, or a folder of footage, which is ingested first at the working size.
    method : {"pegasos", "joint"}
    preset : {"best", "pretrained", "paper", "best-0.1"}
    descriptors : list, optional
        Names, ``"module:object"`` or your own objects, in the place of the preset's.
    settings : dict, optional
        Overrides of the preset's settings, such as ``{"lds_order": 10}``.
    splits : str, list of (train, test) positions, or scikit-learn splitter, optional
        "official", "halves", "folds:K", or "train:N" for N per class. By default the official
        splits if there are any, or else halves.
    trials : int, optional
        How often to draw the splits: by default 10 times, or once for folds.
    group_by : str or sequence, optional
        What drawn splits keep on one side: "group", "video", "none", another column of the label
        table, or one value per item. By default the store's groups; a compiled clip's group is
        its video unless another was given.
    test : Clips or path, optional
        Train on all of `clips` and test on these, in the place of `splits`.
    events : path or DataFrame, optional
        A table of "file", "label", "start" and "end". `clips` are then long recordings, in which
        all that is not marked is background. `splits` is "folds:K", by default 4: blocks of
        recordings or of groups, in order. The settings of clips do not apply.
    model : Detector or path, optional
        With `events`: test this model, and train none.
    per_hour : float, optional
        With `events`: as for `fit`.
    labels, store, group_column, label_column, file_column, encoding, skip_bad : optional
        For a folder: as for `ingest`. By default the store is named after the folder, and lies
        in the current one.
    start_column, end_column, time_unit : optional
        For a label table: as for `ingest`.
    seed : int
    client : distributed.Client, optional
        By default Dask's current client, or else all local cores.

    Returns
    -------
    Result, or with `events` EventResult

    Examples
    --------
    >>> frames, labels = ddlearn.generated.clips(per_class=6, shape=(16, 32, 32))
    >>> clips = ddlearn.ingest(frames, folder / "clips.zarr", labels=labels)
    >>> result = ddlearn.evaluate(clips, splits="folds:3")
    >>> len(result.predictions), result.accuracy > 0.8
    (36, True)
    """
    table = Columns(
        group_column, label_column, file_column, encoding, start_column, end_column, time_unit
    )
    if events is not None:
        _refuse_clip_options(
            method,
            preset,
            descriptors=descriptors,
            set=settings or None,
            trials=trials,
            group_by=group_by,
            test=test,
            labels=labels,
        )
        how = Indexing(table, store, skip_bad, client)
        return evaluate_detector(
            clips, events, how, model=model, splits=splits, per_hour=per_hour, seed=seed
        )
    refuse_options("--events", model=model, per_hour=per_hour)
    started = time.perf_counter()
    learner, seed = method_named(method), whole_number("seed", seed, least=0)
    resolved = resolve_settings(learner, preset, settings)
    early = foreseen(method, preset, descriptors, settings)
    reading: dict[str, Any] = {"store": store, "labels": labels, "skip_bad": skip_bad}
    clips = as_clips(clips, descriptors=early, client=client, **reading, **table._asdict())
    if test is None:
        plan = sides.within(clips, splits, trials, group_by, seed)
    elif splits is None and trials is None:
        plan = sides.across(clips, as_clips(test, client=client), group_by)
    else:
        raise InputError("A test store is one trial of its own. Leave out splits and trials.")
    chosen, notes = for_sizes(learner.descriptors(resolved, descriptors, clips), *plan.views)
    with Runner(client) as runner:
        mend_coordinates(clips, runner)
        setup = Setup(resolved, chosen, runner, seed)
        outcomes = run_trials(learner, plan.trials, setup, frozen=preset in FROZEN_PRESETS)
        notes += sides.leaks(plan, runner)
    shown = _shown(preset, resolved, chosen, seed)
    return Result.gather(
        method=method,
        settings=shown,
        descriptors=[descriptor.name for descriptor in chosen],
        ids=np.concatenate([view.ids for view in plan.views]),
        labels=np.concatenate([view.labels for view in plan.views]),
        videos=[item.video for view in plan.views for item in view.items],
        groups=plan.groups,
        grouped_by=group_by if isinstance(group_by, str) and group_by != "none" else None,
        wording=learner.wording_for(shown, outcomes[0].chosen),
        source=", tested on ".join(PurePath(view.url).name for view in plan.views),
        splits=plan.splits,
        outcomes=outcomes,
        seconds=time.perf_counter() - started,
        notes=[*plan.notes, *notes],
    )


@restoring_frames
def fit(
    clips: Clips | Index | StorePath,
    *,
    method: str = "pegasos",
    preset: str = "best",
    descriptors: Any = None,
    settings: Mapping[str, Any] | None = None,
    group_by: Any = None,
    false_alarms: float = 0.05,
    events: Any = None,
    normal: bool = False,
    per_hour: float | None = None,
    labels: Any = None,
    store: StorePath | None = None,
    group_column: str | None = None,
    label_column: str | None = None,
    file_column: str | None = None,
    start_column: str | int | None = None,
    end_column: str | int | None = None,
    time_unit: str | None = None,
    encoding: str | None = None,
    skip_bad: bool = False,
    seed: int = 0,
    client: Client | None = None,
) -> Model | Detector:
    """Train on all the labelled clips, or on recordings. Other parameters are as for `evaluate`.

    Parameters
    ----------
    false_alarms : float
        The share of ordinary footage, from groups not seen in training, to flag as unknown.
    events : path or DataFrame, optional
        Learn these marked events of long recordings against all the other time.
    normal : bool
        Learn what is usual in one camera's recordings, less any `events`.
    per_hour : float, optional
        Set a detector's threshold for this many false alarms an hour, on footage held out inside
        training. By default 1 with `normal`, and else for the fewest mistakes of both kinds.

    Returns
    -------
    Model, or with `events` or `normal` Detector

    Examples
    --------
    >>> frames, labels = ddlearn.generated.clips(per_class=6, shape=(16, 32, 32))
    >>> model = ddlearn.fit(ddlearn.ingest(frames[1:], folder / "clips.zarr", labels=labels[1:]))
    >>> model.predict(frames[0]).tolist()
    ['texture-fine']
    """
    table = Columns(
        group_column, label_column, file_column, encoding, start_column, end_column, time_unit
    )
    if events is not None or normal:
        _refuse_clip_options(
            method,
            preset,
            descriptors=descriptors,
            set=settings or None,
            group_by=group_by,
            labels=labels,
            false_alarms=false_alarms != 0.05,
        )
        how = Indexing(table, store, skip_bad, client)
        return fit_detector(clips, events, how, normal=normal, per_hour=per_hour, seed=seed)
    refuse_options("--events or --normal", per_hour=per_hour)
    false_alarms = share("false_alarms", false_alarms)
    early = foreseen(method, preset, descriptors, settings)
    reading: dict[str, Any] = {"store": store, "labels": labels, "skip_bad": skip_bad}
    clips = as_clips(clips, descriptors=early, client=client, **reading, **table._asdict())
    clips = sides.grouped(clips, group_by)
    return train(clips, method, preset, descriptors, settings, seed, client, false_alarms)


def train(
    clips: Clips,
    method: str,
    preset: str,
    descriptors: Any,
    settings: Mapping[str, Any] | None,
    seed: int,
    client: Client | None,
    false_alarms: float | None = None,
) -> Model:
    """Do the work of `fit`. Without `false_alarms`, the model flags nothing."""
    learner, seed = method_named(method), whole_number("seed", seed, least=0)
    resolved = resolve_settings(learner, preset, settings)
    clips, notes = sides.learnable(clips)
    if lone := [label for label, count in clips.classes.items() if count == 1]:
        raise InputError(
            f"The class {name_some(lone)} has one item, and learning needs two of each. "
            "Add another, or leave the class out."
        )
    chosen, resized = for_sizes(learner.descriptors(resolved, descriptors, clips), clips)
    with Runner(client) as runner:
        mend_coordinates(clips, runner)
        for note in (*notes, *resized):
            runner.say(note)
        with driver_steps(runner, "train", 1, "tasks") as step:
            predictor = learner.fit(clips, Setup(resolved, chosen, runner, seed).fitted_on(clips))
            step()
        own, novelty = predictor.descriptors, None
        if false_alarms is not None:
            try:
                novelty = NoveltyCheck.fit(clips, own, runner, false_alarms=false_alarms, seed=seed)
            except LostFramesError:
                raise
            except StoreError as error:  # a store that is busy or read-only can still train
                runner.say(f"Warning: this model will flag nothing as unknown. {error}")
    preprocessing = Preprocessing.of(clips, own, frozen=preset in FROZEN_PRESETS)
    return Model(method, _shown(preset, resolved, chosen, seed), preprocessing, predictor, novelty)


def foreseen(
    method: str, preset: str, descriptors: Any, settings: Mapping[str, Any] | None
) -> list[Any]:
    """Check the settings before a folder is decoded, and return the descriptors that they fix."""
    resolved = resolve_settings(method_named(method), preset, settings)
    is_fixed = isinstance(resolved, PegasosSettings) and descriptors is None
    return resolved.resolve(None, with_distance=False) if is_fixed else []


def _refuse_clip_options(method: str, preset: str, **given: object) -> None:
    kind = "clips, not with --events or --normal"
    refuse_options(kind, method=method != "pegasos", preset=preset != "best", **given)


def _shown(preset: str, settings: Any, descriptors: list[Any], seed: int) -> dict[str, Any]:
    """Return the settings as used: a descriptor given as an object keeps its own parameters."""
    plain = {name: list(v) if isinstance(v, tuple) else v for name, v in vars(settings).items()}
    names = [descriptor.name for descriptor in descriptors]
    shown = {"preset": preset, **plain, "descriptors": names, "seed": seed}
    for descriptor in (one for one in descriptors if not isinstance(one, VectorDescriptor)):
        from ddlearn.descriptors import (
            LBP,
            Martin,
        )  # they import Numba, which `best` can do without

        if isinstance(descriptor, Martin):
            shown["lds_order"] = descriptor.order
        elif isinstance(descriptor, LBP):
            shown["lbp_ground"] = descriptor.ground
    return shown
