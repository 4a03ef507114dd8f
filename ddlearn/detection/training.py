"""Learning marked events: a latent support vector machine for each label, with hard negatives.

Workers max-pool each template over regions and marked stretches; the driver finds the margin.
One template is trained on everything, and one without each fold, whose scores set the threshold.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from ddlearn.cells.grid import STEP_SECONDS
from ddlearn.detection import mining
from ddlearn.detection.counting import highest
from ddlearn.detection.examples import Examples, Part, examples_of, sample_of
from ddlearn.detection.scoring import LOWEST, Scorer, score_piece
from ddlearn.detection.templates import FEATURE_SETS, EventScorer, FeatureSet, Template, cosines
from ddlearn.detection.thresholds import level_for_fewest_errors, level_for_rate, peaks_of
from ddlearn.display import name_some
from ddlearn.errors import InputError
from ddlearn.events import Zones
from ddlearn.learn.latent import Whitening, separate
from ddlearn.parallel import Runner
from ddlearn.recordings.index import in_words
from ddlearn.recordings.marks import Marked
from ddlearn.recordings.recording import Log

T = TypeVar("T")

_ROUNDS = 4
_DRAWN, _DRAWN_KEPT, _HARD_IN_ROUND = 8000, 500, 400  # windows of background
_SAMPLE_MINUTES = 40
_LEAST_SPREAD = 0.15  # of scores, whose margin is at 1
# Average precisions, which decide whether a richer set of features is taken.
_CLEAR_GAIN, _GOOD_ENOUGH, _FLAWLESS = 0.07, 0.95, 0.99
_EVERYTHING = -1  # the fold of the template that holds nothing out


class Trained(NamedTuple):
    """A scorer, and how its like did on the footage that was held out inside training.

    Attributes
    ----------
    scorer : Scorer
    held_out : list of ndarray, shape (steps, labels)
        Each recording's scores, on the scorer's scale.
    notes : list of str
    """

    scorer: Scorer
    held_out: list[np.ndarray]
    notes: list[str]


class _Candidate(NamedTuple):
    template: Template
    held_out: list[np.ndarray]
    events: np.ndarray  # each event's highest held-out score
    background: np.ndarray  # the peaks of the held-out scores elsewhere

    @property
    def average_precision(self) -> float:
        events, rivals = np.sort(self.events)[::-1], np.sort(self.background)
        found = np.arange(1, len(events) + 1)
        return float(np.mean(found / (found + len(rivals) - np.searchsorted(rivals, events))))


def train_events(
    marked: Sequence[Marked], runner: Runner, *, per_hour: float | None = None, seed: int = 0
) -> Trained:
    """Learn each label against all other watched time. A score of 0 is the threshold."""
    labels = sorted({mark.label for one in marked for mark in one.marks})
    if not labels:
        raise InputError("No event is marked. Give rows with a label, or learn with --normal.")
    rng = np.random.default_rng(seed)
    lessons = [examples_of(label, marked, rng) for label in labels]
    templates, columns, notes = [], [], []
    for examples in lessons:
        sample = sample_of(examples.parts, _SAMPLE_MINUTES, rng)
        best = _Trainer(examples, sample, marked, runner, seed).best()
        spread = max(float(best.events.std()) / 2, _LEAST_SPREAD)
        if per_hour is None:
            level = level_for_fewest_errors(best.events, best.background, spread)
        else:
            hours = sum(part.background.sum() for part in examples.parts) * STEP_SECONDS / 3600
            level = level_for_rate(best.background, per_hour / len(labels) * hours, spread / 2)
            notes += too_short(per_hour / len(labels), hours)
            notes += _too_strict(examples.label, best.events >= level)
        weights, bias = best.template.weights / spread, (best.template.bias - level) / spread
        templates.append(replace(best.template, weights=weights, bias=bias))
        columns.append([np.where(x > LOWEST, (x - level) / spread, LOWEST) for x in best.held_out])
        notes += _cautions(examples, len(best.events)) + _motionless(examples.label, marked)
    held_out = [np.column_stack(own) for own in zip(*columns, strict=True)]
    return Trained(EventScorer(templates), held_out, list(dict.fromkeys(notes)))


def too_short(per_hour: float, hours: float) -> list[str]:
    """Return a note if the footage is too short to show such a rate of false alarms."""
    if per_hour * hours >= 1:
        return []
    return [
        f"{in_words(3600 * hours)} of footage cannot show a rate of false alarms of {per_hour:.2g} "
        f"an hour, so the threshold is a projection. {in_words(10800 / per_hour)} would measure it."
    ]


def _too_strict(label: str, is_found: np.ndarray) -> list[str]:
    if is_found.mean() >= 0.5:
        return []
    return [
        f"At that rate, only {is_found.sum():,} of {len(is_found):,} held-out events of {label!r} "
        "are found. Raise --per-hour or leave it out, or add footage."
    ]


def _motionless(label: str, marked: Sequence[Marked]) -> list[str]:
    """Marks in which nothing changes are usually on another clock."""
    still = []
    for one in marked:
        if marks := [mark for mark in one.marks if mark.label == label]:
            activity = one.recording.series("activity")
            starts = [m.start for m in marks if not highest(activity, m.start, m.end)]
            still += [f"{one.recording.id} at {start:g} s" for start in starts]
    if not still:
        return []
    return [
        f"Nothing moves in {len(still):,} of the events of {label!r}: {name_some(still)}. "
        "Detectors go by motion, so check those times."
    ]


def _cautions(examples: Examples, count: int) -> list[str]:
    if count == 1:
        return [
            f"{examples.label!r} is marked once, so none could be held out: its threshold is a "
            "guess and its figures flatter. Mark more; search --like finds candidates."
        ]
    if examples.is_split_in_time:
        return [
            f"{examples.label!r} is marked in only one recording or group, so stretches of that "
            "were held out. Expect less on other footage."
        ]
    return []


@dataclass(frozen=True)
class _Trainer:
    """Trains one label. Early rounds see a `sample` of the footage, and the last one all of it."""

    examples: Examples
    sample: list[Part]
    marked: Sequence[Marked]
    runner: Runner
    seed: int

    def best(self) -> _Candidate:
        """Keep to motion, which carries over to other cameras, unless more is clearly better."""
        plain, *others = FEATURE_SETS
        best = self._candidate(plain)
        if len(best.events) == 1 or best.average_precision >= _GOOD_ENOUGH:
            return best
        bar = min(best.average_precision + _CLEAR_GAIN, _FLAWLESS)
        for kind in others:
            if bar < 1 and (rival := self._candidate(kind)).average_precision > bar:
                best, bar = rival, rival.average_precision
        return best

    def _candidate(self, kind: FeatureSet) -> _Candidate:
        label, parts = self.examples.label, self.examples.parts
        templates = self._templates(kind)
        held_out = [np.full(one.recording.steps, LOWEST) for one in self.marked]
        scorers = {fold: EventScorer([template]) for fold, template in templates.items()}
        scored = self._map("score held-out footage", partial(_score_part, scorers), parts)
        for part, values in zip(parts, scored, strict=True):
            held_out[part.position][part.start : part.stop] = values
        events, background = [], []
        for one, values in zip(self.marked, held_out, strict=True):
            events += [highest(values, m.start, m.end) for m in one.marks if m.label == label]
            background.append(peaks_of(values, one.background(label, margin=1.5 * STEP_SECONDS)))
        return _Candidate(
            templates[_EVERYTHING], held_out, np.array(events), np.concatenate(background)
        )

    def _templates(self, kind: FeatureSet) -> dict[int, Template]:
        label, window, parts, _ = self.examples
        draw = partial(
            mining.draw_background, kind, window, _DRAWN / _steps(self.sample), self.seed
        )
        drawn = self._map("sample background", draw, self.sample)
        drawn_folds = np.repeat([part.fold for part in self.sample], [len(one) for one in drawn])
        windows = np.concatenate(drawn)
        moments = cosines(window) @ windows
        whitening = Whitening.fit(windows[:, window // 2], moments)

        with_bags = [part for part in self.sample if part.bags]
        guess = partial(mining.find_oddest, kind, window, whitening)
        guesses = self._map("locate events", guess, with_bags)
        templates, negatives = {}, {}
        for fold in [_EVERYTHING, *sorted({part.fold for part in parts})]:
            own = [m for m, part in zip(guesses, with_bags, strict=True) if part.fold != fold]
            easy = moments[drawn_folds != fold]
            if own and len(easy):  # else this fold is scored by the template of everything
                positives = np.array([one.moments for one in _best_of_bags(own).values()])
                direction = whitening.apply(positives).mean(axis=0)
                templates[fold] = Template(label, kind, window, *whitening.unwhiten(direction))
                negatives[fold] = [easy[:: max(len(easy) // _DRAWN_KEPT, 1)]]

        shares = {bag.number: bag.share for part in with_bags for bag in part.bags}
        for footage in [self.sample] * (_ROUNDS - 1) + [parts]:
            task = partial(mining.mine, templates, 3 * _HARD_IN_ROUND / _steps(footage))
            results = self._map("mine hard negatives", task, footage)
            for fold in list(templates):
                mined = [result[fold] for result in results if fold in result]
                best = _best_of_bags(mined)
                hard = sorted((n for one in mined for n in one.negatives), key=lambda n: -n.score)
                negatives[fold].append(np.array([one.moments for one in hard[:_HARD_IN_ROUND]]))
                weights, bias = separate(
                    np.array([one.moments for one in best.values()]),
                    np.array([shares[number] for number in best]),
                    np.concatenate(negatives[fold]),
                    whitening,
                )
                templates[fold] = Template(label, kind, window, weights, bias)
        return templates

    def _map(self, stage: str, function: Callable[[Part], T], parts: list[Part]) -> list[T]:
        return map_parts(self.runner, stage, function, parts)


def map_parts(
    runner: Runner, stage: str, function: Callable[[Part], T], parts: list[Part]
) -> list[T]:
    """Apply a function to each part on the workers. Short parts share a task."""
    batches = runner.batches(parts, 8)
    sizes = [round(_steps(batch) * STEP_SECONDS) for batch in batches]
    results = runner.map(stage, partial(_each, function), batches, sizes=sizes, unit="seconds")
    return [result for batch in results for result in batch]


def _each(function: Callable[[Part], T], parts: list[Part]) -> list[T]:
    return [function(part) for part in parts]


def _steps(parts: Sequence[Part]) -> int:
    return sum(part.stop - part.start for part in parts)


def _best_of_bags(results: Sequence[mining.Mined]) -> dict[int, mining.Found]:
    best: dict[int, mining.Found] = {}
    for mined in results:
        for number, found in mined.positives.items():
            mining.keep_best(best, number, found)
    return best


def _score_part(scorers: dict[int, EventScorer], part: Part) -> np.ndarray:
    scorer = scorers.get(part.fold, scorers[_EVERYTHING])
    return score_piece(scorer, part.recording, part.start, part.stop, Zones(), Log()).values[:, 0]
