"""Indexing long recordings, and training, measuring and searching on their index."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ddlearn.cells.grid import STEP_SECONDS
from ddlearn.checks import positive_number, whole_number
from ddlearn.detection.counting import count_events, tracks_of
from ddlearn.detection.normal_training import PER_HOUR, train_normal
from ddlearn.detection.result import EventResult
from ddlearn.detection.searching import Hit, query_of, search_recordings
from ddlearn.detection.training import Trained, train_events
from ddlearn.detection.validation import cross_validate, validate_scorer
from ddlearn.display import name_some
from ddlearn.errors import InputError
from ddlearn.events import Box
from ddlearn.events.zones import BoxLike
from ddlearn.model import Detector, load_model
from ddlearn.parallel import Runner
from ddlearn.recordings.footage import FootageFile
from ddlearn.recordings.index import Index, Source, as_index
from ddlearn.recordings.marks import Marked, read_marks
from ddlearn.recordings.signatures import known_among, signatures_of
from ddlearn.recordings.stored import IndexedRecording
from ddlearn.sources import open_entry
from ddlearn.sources.labels.options import Columns

if TYPE_CHECKING:
    from distributed import Client


class Indexing(NamedTuple):
    """How to get from a source and a table to recordings with marks."""

    columns: Columns
    store: Source | None
    skip_bad: bool
    client: Client | None


def index(
    source: Source,
    store: Source | None = None,
    *,
    skip_bad: bool = False,
    storage_options: Mapping[str, Any] | None = None,
    client: Client | None = None,
) -> Index:
    """Decode recordings once, and keep statistics for each short step and small cell.

    Calling it again computes only what is new, grown, unfinished or lost. `fit`, `evaluate` and
    `search` call it themselves.

    Parameters
    ----------
    source : path
        A video, or a folder of them. A store is opened as it is.
    store : path or URL, optional
        By default named after `source`, in the current folder.
    skip_bad : bool
        Leave out files that cannot be read. `Index.skipped` lists them.
    storage_options : dict, optional
        For fsspec. They go to the workers, and are never stored.
    client : distributed.Client, optional
        By default Dask's current client, or else all local cores.

    Returns
    -------
    Index

    Examples
    --------
    >>> _ = ddlearn.generated.recordings(folder / "videos", count=2, seconds=8)
    >>> recordings = ddlearn.index(folder / "videos", folder / "videos.zarr")
    >>> recordings.seconds, recordings.cells("00.mp4")["flow"].shape
    (16.0, (20, 6, 8, 32))
    """
    with Runner(client) as runner:
        return as_index(
            source, runner, store=store, skip_bad=skip_bad, storage_options=storage_options
        )


def fit_detector(
    source: object,
    events: Any,
    how: Indexing,
    *,
    normal: bool,
    per_hour: float | None,
    seed: int,
) -> Detector:
    """Do the work of `fit` for recordings."""
    per_hour, seed = _checked(per_hour, seed, events)
    with Runner(how.client) as runner:
        recordings = _reached(source, runner, how.store, how.skip_bad)
        marked = [Marked(recording) for recording in recordings]
        if events is not None:
            marked, notes = read_marks(events, recordings, how.columns, keep_all=normal)
            for note in notes:
                runner.say(note)
        detector, trained = train_detector(
            marked, runner, normal=normal, per_hour=per_hour, seed=seed
        )
        for note in trained.notes:
            runner.say(note)
    return detector


def train_detector(
    marked: Sequence[Marked],
    runner: Runner,
    *,
    normal: bool = False,
    per_hour: float | None = None,
    seed: int = 0,
) -> tuple[Detector, Trained]:
    """Train on recordings with their marks, and return the held-out scores too."""
    trained = (train_normal if normal else train_events)(
        marked, runner, per_hour=per_hour, seed=seed
    )
    labels = trained.scorer.labels
    tracks = tracks_of(marked, labels, trained.held_out)
    watched = (min(m.is_watched().sum() * STEP_SECONDS, m.recording.seconds) for m in marked)
    settings = {
        "per_hour": per_hour or (PER_HOUR if normal else None),
        "seed": seed,
        "recordings": len(marked),
        "seconds": round(sum(watched), 1),
        "held_out": {
            label: count_events([t for t in tracks if t.label == label], intervals=False)
            for label in labels
        },
    }
    signatures = signatures_of(one.recording for one in marked)
    return Detector(trained.scorer, settings, signatures), trained


def evaluate_detector(
    source: object,
    events: Any,
    how: Indexing,
    *,
    model: Detector | Source | None,
    splits: object,
    per_hour: float | None,
    seed: int,
) -> EventResult:
    """Do the work of `evaluate` for recordings."""
    per_hour, seed = _checked(per_hour, seed, events)
    detector = load_model(model) if isinstance(model, str | os.PathLike) else model
    if detector is not None and not isinstance(detector, Detector):
        raise InputError(
            "--model takes a detector, from fit --events or --normal, not a model of clips."
        )
    if detector is not None and (splits is not None or per_hour is not None):
        raise InputError("A trained model is tested as it is. Leave out --splits and --per-hour.")
    with Runner(how.client) as runner:
        recordings = _reached(source, runner, how.store, how.skip_bad)
        marked, notes = read_marks(events, recordings, how.columns)
        if detector is None:
            result = cross_validate(marked, splits, runner, per_hour=per_hour, seed=seed)
        else:
            result = validate_scorer(detector._scorer, marked, runner)
            if seen := known_among((one.recording for one in marked), detector._signatures):
                notes.append(
                    f"The model was trained on at least {len(seen):,} of these recordings, so the "
                    f"figures flatter it: {name_some(seen)}. Test on others, or leave out --model."
                )
    return replace(result, notes=[*notes, *result.notes])


def search_like(
    source: object,
    example: Source,
    *,
    start: float | None,
    end: float | None,
    box: BoxLike | None,
    n: int,
    client: Client | None,
) -> list[Hit]:
    """Do the work of `search` for an example."""
    if not all(math.isfinite(time or 0) for time in (start, end)):
        raise InputError("--start and --end take a number of seconds.")
    footage = FootageFile.open(open_entry(example))
    query = query_of(footage, start or 0.0, end, None if box is None else Box.parse(box))
    with Runner(client) as runner:
        return search_recordings(query, _reached(source, runner), n, runner)


def _reached(
    source: object, runner: Runner, store: Source | None = None, skip_bad: bool = False
) -> list[IndexedRecording]:
    found = as_index(source, runner, store=store, skip_bad=skip_bad)
    runner.reach(found._store)
    return found._recordings


def _checked(per_hour: float | None, seed: int, events: Any) -> tuple[float | None, int]:
    if isinstance(events, str | os.PathLike) and not Path(events).expanduser().exists():
        raise InputError(f"There is no table of events at {events}.")  # before the long work
    rate = None if per_hour is None else positive_number("per_hour", per_hour)
    return rate, whole_number("seed", seed, least=0)
