"""Measuring a detector on recordings that it has not seen, by the calls of `fit` and `scan`."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ddlearn.detection.counting import OVERLAP, too_brief, tracks_of
from ddlearn.detection.examples import FOLDS, deal, group_of
from ddlearn.detection.finding import findings_of, scan_recordings
from ddlearn.detection.result import EventResult
from ddlearn.detection.scoring import LOWEST, Scorer
from ddlearn.detection.training import train_events
from ddlearn.display import name_some
from ddlearn.errors import InputError
from ddlearn.events import Findings, Zones
from ddlearn.parallel import Runner
from ddlearn.recordings.marks import Marked


def cross_validate(
    marked: Sequence[Marked], splits: object, runner: Runner, *, per_hour: float | None, seed: int
) -> EventResult:
    """Train without each block of recordings or groups in turn, and scan that block."""
    groups = [group_of(one) for one in marked]
    kind = "groups" if any(one.group for one in marked) else "recordings"
    with_events = len({group for group, one in zip(groups, marked, strict=True) if one.marks})
    if with_events < 2:
        raise InputError(
            f"Evaluating holds out whole {kind}, so it needs events in at least two, and the table "
            f"marks them in {with_events}. Mark another, or test a trained model with --model."
        )
    count = _count_folds(splits, len(set(groups)), kind)
    folds = np.array(deal(groups, [(len(one.marks), one.recording.steps) for one in marked], count))
    labels = sorted({mark.label for one in marked for mark in one.marks})
    scanned: dict[int, tuple[np.ndarray, Findings]] = {}
    notes: list[str] = []
    for number, fold in enumerate(used := np.unique(folds), start=1):
        runner.say(f"Fold {number} of {len(used)}.")
        training = [one for one, own in zip(marked, folds, strict=True) if own != fold]
        try:
            scorer, _, cautions = train_events(training, runner, per_hour=per_hour, seed=seed)
        except InputError as error:
            names = name_some([one.recording.id for one in training])
            raise InputError(f"Fold {number} trains only on {names}, where {error}") from error
        notes += [f"In some folds: {note}" for note in cautions]
        notes += [
            f"{label!r} is marked in one fold only, and so was missed there."
            for label in labels
            if label not in scorer.labels
        ]
        tested = np.flatnonzero(folds == fold).tolist()
        results = _scan(scorer, [marked[at] for at in tested], labels, runner)
        scanned |= dict(zip(tested, results, strict=True))
    protocol = f"{len(used)} blocks of {kind}, each held out in turn"
    return _result(marked, labels, [scanned[at] for at in range(len(marked))], protocol, notes)


def validate_scorer(scorer: Scorer, marked: Sequence[Marked], runner: Runner) -> EventResult:
    """Scan with a trained scorer. To one of normal footage, every marked event is unusual."""
    labels, notes = list(scorer.labels), []
    if scorer.causes:
        marked = [replace(m, marks=[x._replace(label=labels[0]) for x in m.marks]) for m in marked]
    if others := sorted({x.label for one in marked for x in one.marks} - set(labels)):
        notes.append(
            f"The model has no label {name_some(others)}, so that counts as background. "
            f"It has {name_some(labels)}."
        )
    return _result(marked, labels, _scan(scorer, marked, labels, runner), "a trained model", notes)


def _scan(
    scorer: Scorer, marked: Sequence[Marked], labels: list[str], runner: Runner
) -> list[tuple[np.ndarray, Findings]]:
    recordings, results = [one.recording for one in marked], []
    for recording in recordings:
        scorer.check(recording.grid, recording.id)
    for scanned in scan_recordings(scorer, recordings, Zones(), runner):
        if scanned.problem:
            raise InputError(scanned.problem)
        values = np.full((scanned.recording.steps, len(labels)), LOWEST)
        values[:, [labels.index(label) for label in scorer.labels]] = scanned.scores.values
        results.append((values, findings_of(scanned, scorer)))
    return results


def _result(
    marked: Sequence[Marked],
    labels: list[str],
    scanned: list[tuple[np.ndarray, Findings]],
    protocol: str,
    notes: list[str],
) -> EventResult:
    scores, findings = zip(*scanned, strict=True)
    source = marked[0].recording.location.url.rpartition("/")[2]
    tracks = tracks_of(marked, labels, scores)
    if brief := sum(map(too_brief, tracks)):
        notes.append(
            f"{brief:,} of the marks are too brief to overlap any alarm by {OVERLAP}, so they "
            "lower the average precision even if found. The other figures count them as usual."
        )
    return EventResult(tracks, findings, source, protocol, list(dict.fromkeys(notes)))


def _count_folds(splits: object, groups: int, kind: str) -> int:
    if splits is None or splits == "halves":
        return min(FOLDS if splits is None else 2, groups)
    match = re.fullmatch(r"folds:(\d+)", str(splits).strip())
    if not match or int(match[1]) < 2:
        raise InputError(f'With --events, splits is "halves" or "folds:K" from 2, not {splits!r}.')
    if int(match[1]) > groups:
        raise InputError(
            f"{splits} needs {match[1]} {kind}, and there are {groups}. Ask for fewer."
        )
    return int(match[1])
