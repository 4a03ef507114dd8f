"""Scanning files, folders and stores with a scorer. Workers decode or read pieces side by side."""

import itertools
import math
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ddlearn.cells.grid import STEP_SECONDS
from ddlearn.detection.alarms import Alarms, confidence_of
from ddlearn.detection.scoring import FOREIGN, Scorer, Scores, allowed_cells, score_piece
from ddlearn.errors import InputError, StoreError
from ddlearn.events import Findings, StepScores, Zones
from ddlearn.parallel import Runner
from ddlearn.recordings.footage import FootageFile
from ddlearn.recordings.index import Index, Source, as_index
from ddlearn.recordings.recording import Log, Piece, Recording, cut
from ddlearn.recordings.stored import IndexedRecording
from ddlearn.sources import Entry
from ddlearn.sources.footage import Unreadable, footage_at
from ddlearn.store.root import looks_like_store

OTHER_VIEW = "It does not show the view that the model was trained on"

_MOSTLY = 0.8


class Scanned(NamedTuple):
    """A recording's scores at every step, or the `problem` that stopped its reading."""

    recording: Recording
    scores: Scores
    log: Log
    problem: str | None


class _Skipped(Unreadable):
    """A file that indexing has left out, and has said so."""


def list_recordings(
    inputs: Index | Source | Iterable[Index | Source],
    runner: Runner,
    *,
    store: Source | None = None,
    skip_bad: bool = False,
) -> list[Recording | Unreadable]:
    """Open files, the content of folders, and stores. With `store`, files are indexed there."""
    found: list[Recording | Unreadable] = []
    for item in [inputs] if isinstance(inputs, str) or not isinstance(inputs, Iterable) else inputs:
        try:
            found += _recordings_of(item, runner, store, skip_bad)
        except (InputError, StoreError) as error:
            if not skip_bad:
                raise
            found.append(Unreadable(str(item), str(error)))
    return _told_apart(found)


def scan_recordings(
    scorer: Scorer, recordings: Sequence[Recording], zones: Zones, runner: Runner
) -> Iterator[Scanned]:
    """Yield each recording's scores, in order, holding one recording's at a time."""
    paths = [one.path for one in recordings if isinstance(one, FootageFile)]
    places = {r.location.url: r.location for r in recordings if isinstance(r, IndexedRecording)}
    paths += [url for url, location in places.items() if location.is_local]
    whole = [Piece(position, 0, max(one.steps, 1)) for position, one in enumerate(recordings)]
    pieces = cut(whole, runner.threads)
    results = runner.stream(
        "scan footage",
        partial(_scan_piece, scorer, zones),
        ((recordings[piece.position], piece) for piece in pieces),
        unit="seconds",
        total=sum(piece.seconds for piece in pieces),
        size=lambda task: task[1].seconds,
        on_driver=bool(paths) and not runner.sees(paths),
    )
    pairs = zip(pieces, results, strict=True)
    for position, own in itertools.groupby(pairs, lambda pair: pair[0].position):
        parts, log, problem, reached = [], Log(), None, 0
        for piece, result in own:
            if len(result.scores.values):  # what could not be read before it raises no alarm
                parts += [Scores.blank(piece.start - reached, len(scorer.labels)), result.scores]
                reached = piece.start + len(result.scores.values)
            log.add(result.log)
            problem = problem or result.problem
        scores = Scores.joined([Scores.blank(0, len(scorer.labels)), *parts])
        scanned = Scanned(recordings[position], scores, log, problem)
        yield scanned if problem else _with_view_checked(scanned)


def find(
    scorer: Scorer,
    listed: Sequence[Recording | Unreadable],
    zones: Zones,
    runner: Runner,
    *,
    threshold: float | None,
    shortest: float,
    keep_scores: bool,
    skip_bad: bool,
) -> Iterator[Findings]:
    """Yield the findings of what `list_recordings` returned."""
    checked = [_checked(one, scorer, zones) for one in listed]
    if not skip_bad and (bad := [one for one in checked if isinstance(one, Unreadable)]):
        raise InputError(bad[0].problem)  # before the long work
    usable = [one for one in checked if not isinstance(one, Unreadable)]
    results = scan_recordings(scorer, usable, zones, runner)
    for one in checked:
        scanned = None if isinstance(one, Unreadable) else next(results)
        if problem := (scanned or one).problem:  # type: ignore[union-attr]
            if not skip_bad:
                raise InputError(problem)
            if not isinstance(one, _Skipped):
                runner.say(f"Skipped {problem}")
            yield Findings(one.id, problem=problem)
        elif scanned:
            for note in scanned.log.sentences():
                runner.say(f"{one.id}: {note}")
            yield findings_of(scanned, scorer, threshold, shortest, keep_scores=keep_scores)
    next(results, None)  # lets the stage report its end


def findings_of(
    scanned: Scanned,
    scorer: Scorer,
    threshold: float | None = None,
    shortest: float = 0.0,
    *,
    keep_scores: bool = False,
) -> Findings:
    """Turn a recording's scores into its events."""
    recording, scores, seconds = scanned.recording, scanned.scores, round(scanned.log.seconds, 3)
    alarms = Alarms(scorer, recording.grid, threshold)
    notices = [*alarms.push(0, scores, seconds), *alarms.close(seconds)]
    events = [e for state, e in notices if state == "ended" and e.end - e.start >= shortest - 1e-6]
    per_step = None
    if keep_scores:
        x, y, width, height = np.moveaxis(recording.grid.to_pixels(scores.boxes), -1, 0)
        times = (np.arange(len(x)) + 0.5) * STEP_SECONDS
        confidences = confidence_of(scores.values)
        per_step = StepScores(times, scorer.labels, confidences, x + width / 2, y + height / 2)
    events.sort(key=lambda event: (event.start, event.label))
    return Findings(recording.id, recording.path, seconds, events, per_step)


def _recordings_of(
    item: Index | Source, runner: Runner, store: Source | None, skip_bad: bool
) -> Sequence[Recording | Unreadable]:
    if not isinstance(item, str | os.PathLike) or looks_like_store(item):
        return as_index(item, runner)._recordings
    if store is not None:
        index = as_index(item, runner, store=store, skip_bad=skip_bad)
        is_file = not Path(item).expanduser().is_dir()
        named = [
            replace(r, id=os.fspath(item if is_file else Path(item, r.id)))
            for r in index._recordings
        ]
        return [*named, *itertools.starmap(_Skipped, index.skipped.items())]
    notes: list[str] = []
    entries = footage_at(item, of_images=False, skip=looks_like_store, notes=notes)
    for note in notes:
        runner.say(note)
    return [_opened(entry) for entry in entries]


def _told_apart(found: list[Recording | Unreadable]) -> list[Recording | Unreadable]:
    """Keep what was given twice once, and put its store before a name that several have."""
    unique = {(x.id, x.location.url if isinstance(x, IndexedRecording) else ""): x for x in found}
    names = Counter(name for name, _ in unique)
    return [
        replace(one, id=f"{one.location}/{one.id}")
        if isinstance(one, IndexedRecording) and names[one.id] > 1
        else one
        for one in unique.values()
    ]


def _opened(entry: Entry | Unreadable) -> Recording | Unreadable:
    try:
        return entry if isinstance(entry, Unreadable) else FootageFile.open(entry)
    except InputError as error:
        return Unreadable(entry.id, str(error))


def _checked(one: Recording | Unreadable, scorer: Scorer, zones: Zones) -> Recording | Unreadable:
    try:
        if not isinstance(one, Unreadable):
            scorer.check(one.grid, one.id)
            allowed_cells(zones, one.grid, one.id)
    except InputError as error:
        return Unreadable(one.id, str(error))
    return one


def _scan_piece(scorer: Scorer, zones: Zones, task: tuple[Recording, Piece]) -> Scanned:
    (recording, piece), log = task, Log()
    stop = (
        piece.stop if piece.stop < recording.steps else math.inf
    )  # a header may promise too little
    try:
        scores = score_piece(scorer, recording, piece.start, stop, zones, log)
    except InputError as error:
        return Scanned(recording, Scores.blank(0, len(scorer.labels)), log, str(error))
    return Scanned(recording, scores, log, None)


def _with_view_checked(scanned: Scanned) -> Scanned:
    is_foreign = (scanned.scores.causes == FOREIGN).any(axis=1)
    if is_foreign.sum() > _MOSTLY * len(is_foreign):
        cure = "it is of another camera, or the camera was moved. Fit a model on this view"
        return scanned._replace(problem=f"{scanned.recording.id}: {OTHER_VIEW}: {cure}.")
    if is_foreign.any():
        note = f"{OTHER_VIEW}, so nothing was reported."
        scanned.log.notes.append(note)
        scanned.log.incidents += [
            (step * STEP_SECONDS, note) for step in np.flatnonzero(is_foreign)
        ]
    return scanned
