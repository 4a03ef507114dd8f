"""Bringing a store's cells up to date with some files. Workers decode, describe and write."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ddlearn.cells.descriptors import DESCRIPTORS, activity
from ddlearn.cells.grid import STEP_SECONDS, steps_in
from ddlearn.errors import InputError, StoreError
from ddlearn.parallel import Runner
from ddlearn.recordings.admission import UNSETTLED_STEPS, Admission, inspect, is_untouched
from ddlearn.recordings.catalog import Listed, read_catalog, save_catalog
from ddlearn.recordings.footage import FootageFile
from ddlearn.recordings.recording import CHUNK, Log, Piece, cut
from ddlearn.recordings.stored import IndexedRecording
from ddlearn.sources import Entry
from ddlearn.store import Location, Store

_UNSTATED_STEPS = 10 * CHUNK  # the first guess at a length that no header states
_UNREADABLE = "A stretch could not be read at all, and counts as still."


class Indexed(NamedTuple):
    """The files' recordings, the seconds of them that are new, and each bad file's problem."""

    store: Store
    recordings: list[IndexedRecording]
    computed_seconds: float
    skipped: dict[str, str]


@dataclass
class _Job:
    """A recording that is unfinished. Its arrays have room for `len(done)` steps."""

    line: Listed
    footage: FootageFile
    stored: IndexedRecording
    done: np.ndarray
    known: int  # how many steps were done before this run
    log: Log = field(default_factory=Log)
    problem: str | None = None


class _Computed(NamedTuple):
    activity: np.ndarray
    checksums: np.ndarray
    log: Log
    problem: str | None


def index_entries(
    entries: Sequence[Entry], location: Location, runner: Runner, *, skip_bad: bool
) -> Indexed:
    """Compute what the store lacks of these files. It is only read if it lacks nothing."""
    store = Store.find(location)
    catalog = read_catalog(store) if store else []
    if store and not catalog and store.catalog().items:
        raise StoreError(f"{store} holds clips. Recordings need a store of their own.")
    lines = _finished(entries, catalog, store)
    computed = 0.0
    skipped: dict[str, str] = {}
    if store is None or len(lines) < len(entries):
        runner.start()
        store = store or Store.create(location)
        lease, catalog = runner.hold(store), read_catalog(store)
        lines = _finished(entries, catalog, store)
        waiting = [entry for entry in entries if entry.id not in lines]
        jobs = _jobs(waiting, catalog, store, runner, lines, skipped, skip_bad)
        _run(jobs, runner)
        for job in jobs:
            computed += _finish(job, runner, skipped)
        lease.confirm()
        save_catalog(store, catalog)
    if skipped and (not skip_bad or len(skipped) == len(entries)):
        raise _refusal(skipped)
    for problem in skipped.values():
        runner.say(f"Skipped {problem}")
    usable = [entry.id for entry in entries if entry.id not in skipped]
    recordings = [replace(lines[id_].in_store(store), id=id_) for id_ in usable]
    return Indexed(store, recordings, computed, skipped)


def _finished(
    entries: Sequence[Entry], catalog: list[Listed], store: Store | None
) -> dict[str, Listed]:
    by_path = {line.path: line for line in catalog}
    return {
        entry.id: line
        for entry in entries
        if store and (line := by_path.get(str(entry.path))) and is_untouched(line)
        if _is_whole(line, store)
    }


def _is_whole(line: Listed, store: Store) -> bool:
    return line.steps is not None and not line.in_store(store).lost_chunks(line.steps)


def _jobs(
    entries: list[Entry],
    catalog: list[Listed],
    store: Store,
    runner: Runner,
    lines: dict[str, Listed],
    skipped: dict[str, str],
    skip_bad: bool,
) -> list[_Job]:
    """Enter the files in the catalog and in `lines`, and make room for those that need work."""
    inspected = list(runner.map("open recordings", inspect, entries, unit="files", on_driver=True))
    skipped |= {e.id: one.problem for e, one in zip(entries, inspected, strict=True) if one.problem}
    if skipped and not skip_bad:  # before the long work
        raise _refusal(skipped)
    unfinished, admission = [], Admission(catalog, store)
    for found in (one for one in inspected if one.footage):
        assert found.footage is not None
        line, note = admission.admit(found)
        lines[found.footage.id] = line
        if note:
            runner.say(note)
        if not _is_whole(line, store):
            line.steps = None
            unfinished.append((line, found.footage))
    save_catalog(store, catalog)
    return [_start(line, footage, line.in_store(store)) for line, footage in unfinished]


def _start(line: Listed, footage: FootageFile, stored: IndexedRecording) -> _Job:
    try:
        before = stored.series("activity") >= 0
    except StoreError:  # there is none yet
        before = np.zeros(0, bool)
    for chunk in stored.lost_chunks(len(before)):
        before[chunk * CHUNK : (chunk + 1) * CHUNK] = False
    known = int(before.sum())
    before[np.flatnonzero(before)[-UNSETTLED_STEPS:]] = False
    # A spare step shows whether the footage goes on for longer than its header says.
    done = np.zeros(max(footage.steps or _UNSTATED_STEPS, len(before)) + 1, bool)
    done[: len(before)] = before
    stored.declare(len(done))
    return _Job(line, footage, stored, done, known)


def _run(jobs: list[_Job], runner: Runner) -> None:
    on_driver = not runner.sees([job.footage.path for job in jobs])
    starts = [0] * len(jobs)
    while jobs:
        stretches = [
            Piece(position, *run)
            for position, (job, start) in enumerate(zip(jobs, starts, strict=True))
            for run in _lacking(job.done, start)
        ]
        pieces = cut(stretches, runner.threads)
        tasks = [(jobs[p.position].footage, jobs[p.position].stored, p) for p in pieces]
        for index, computed in runner.as_completed(
            "index footage",
            _index_piece,
            tasks,
            sizes=[piece.seconds for piece in pieces],
            unit="seconds",
            on_driver=on_driver,
        ):
            job, start = jobs[pieces[index].position], pieces[index].start
            job.stored.record(start, computed.activity, computed.checksums)
            job.done[start : start + len(computed.activity)] = True
            job.log.add(computed.log)
            job.problem = job.problem or computed.problem
        jobs = [job for job in jobs if job.done[-1] and not job.problem]
        starts = [len(job.done) for job in jobs]
        for job in jobs:
            job.done = np.pad(job.done, (0, max(len(job.done), CHUNK)))
            job.stored.declare(len(job.done))


def _lacking(done: np.ndarray, start: int) -> list[tuple[int, int]]:
    """Return runs of steps to compute. Each goes on to its chunk's end, so none shares a chunk."""
    firsts = np.flatnonzero(~done[start:]) + start
    runs: list[tuple[int, int]] = []
    for first in firsts[np.unique(firsts // CHUNK, return_index=True)[1]].tolist():
        stop = min(first - first % CHUNK + CHUNK, len(done))
        runs.append((runs.pop()[0] if runs and runs[-1][1] == first else first, stop))
    return runs


def _index_piece(task: tuple[FootageFile, IndexedRecording, Piece]) -> _Computed:
    footage, stored, piece = task
    log = Log()
    try:
        parts = list(footage.describe(piece.start, piece.stop, log))
    except InputError as error:
        return _Computed(np.zeros(0), np.zeros(0), log, str(error))
    if not parts:
        return _Computed(np.zeros(0), np.zeros(0), log, None)
    for name in DESCRIPTORS:
        stored.write(piece.start, {name: np.concatenate([part.cells[name] for part in parts])})
    activities = [activity(part.cells["flow"]).mean(axis=(1, 2)) for part in parts]
    checksums = [part.checksums for part in parts]
    return _Computed(np.concatenate(activities), np.concatenate(checksums), log, None)


def _finish(job: _Job, runner: Runner, skipped: dict[str, str]) -> float:
    """Cut the arrays to the footage's length, and return the seconds that are new."""
    if job.problem or not job.done.any():
        skipped[job.footage.id] = job.problem or f"{job.footage.id}: holds no frames"
        return 0.0
    line, steps = job.line, int(np.flatnonzero(job.done)[-1]) + 1
    for start, stop in _holes(job.done[:steps]):
        shape = (stop - start, *job.stored.grid.shape)
        still = {name: np.zeros((*shape, d.bins), np.uint8) for name, d in DESCRIPTORS.items()}
        job.stored.write(start, still)
        job.stored.record(start, np.zeros(stop - start), np.zeros(stop - start, np.uint32))
        job.log.notes.append(_UNREADABLE)
        job.log.incidents.append((start * STEP_SECONDS, _UNREADABLE))
    job.stored.finish(steps)
    for note in job.log.sentences():
        if note not in line.notes:
            runner.say(f"{job.footage.id}: {note}")
            line.notes.append(note)
    is_exact = steps_in(job.log.seconds) in (steps, steps + 1)
    line.steps, line.seconds = (
        steps,
        round(job.log.seconds if is_exact else steps * STEP_SECONDS, 3),
    )
    return max(line.seconds - job.known * STEP_SECONDS, 0.0)


def _holes(done: np.ndarray) -> list[list[int]]:
    return np.flatnonzero(np.diff(~done, prepend=False, append=False)).reshape(-1, 2).tolist()


def _refusal(skipped: dict[str, str]) -> InputError:
    shown = "\n".join(f"  {problem}" for problem in itertools.islice(skipped.values(), 10))
    return InputError(
        f"{len(skipped):,} of the files cannot be read:\n{shown}\n"
        "Replace them, or go on without them with --skip-bad."
    )
