"""A model's scores for a whole store, filled in piece by piece from where the user is looking."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ddlearn.cells.grid import STEP_SECONDS
from ddlearn.detection.examples import Part, sample_of
from ddlearn.detection.normal_training import train_normal
from ddlearn.detection.scoring import LOWEST, Scorer, Scores, score_piece
from ddlearn.errors import InputError
from ddlearn.events import Zones
from ddlearn.parallel import Runner
from ddlearn.recordings.annotations import united
from ddlearn.recordings.marks import Marked
from ddlearn.recordings.recording import CHUNK, Log
from ddlearn.recordings.stored import IndexedRecording

_PIECE = 5 * CHUNK  # steps: short enough that retraining never waits long for its turn
_NORMAL_MINUTES = 30

Focus = tuple[str, float]
"""A recording's key, and a time in it."""


class Finder(NamedTuple):
    """A scorer as the page uses it.

    Attributes
    ----------
    scorer : Scorer
    labels : list of str or None
        The class's entry for each column of the scores; None for "unusual".
    held_out : dict of str to ndarray, shape (steps, labels)
        By recording, scores that replace the scorer's own wherever they are above `LOWEST`.
    """

    scorer: Scorer
    labels: Sequence[str | None]
    held_out: Mapping[str, np.ndarray]


class Scan:
    """One finder's scores within some zones.

    Attributes
    ----------
    finder : Finder
    zones : dict of str to Zones
    scores : dict of str to Scores
        For each recording that the finder can take. Steps not yet reached raise no alarm.
    is_done : dict of str to ndarray, shape (steps,)
    refusals : dict of str to str
        Why it cannot take the others.
    """

    def __init__(
        self, finder: Finder, recordings: Sequence[IndexedRecording], zones: Mapping[str, Zones]
    ) -> None:
        self.finder, self.zones, self.refusals = finder, zones, {}
        for recording in recordings:
            try:
                finder.scorer.check(recording.grid, recording.id)
            except InputError as error:
                self.refusals[recording.key] = str(error)
        self._recordings = [one for one in recordings if one.key not in self.refusals]
        self.scores = {r.key: Scores.blank(r.steps, len(finder.labels)) for r in self._recordings}
        self.is_done = {r.key: np.zeros(r.steps, bool) for r in self._recordings}

    def run(self, runner: Runner, focus: Callable[[], Focus]) -> Iterator[float]:
        """Score the recording on show, outwards from its time, and then the others."""
        left = [(r, start) for r in self._recordings for start in range(0, r.steps, _PIECE)]
        total = len(left)
        while left:
            key, time = focus()
            here = time / STEP_SECONDS - _PIECE / 2
            left.sort(key=lambda piece: abs(piece[1] - here) if piece[0].key == key else np.inf)
            batch, left = left[: runner.threads], left[runner.threads :]
            tasks = [(recording, start, self.zones[recording.key]) for recording, start in batch]
            scored = runner.map("scan footage", partial(_score, self.finder.scorer), tasks)
            for (recording, start), scores in zip(batch, scored, strict=True):
                self._enter(recording.key, slice(start, start + _PIECE), scores)
            yield 1 - len(left) / total

    def _enter(self, key: str, steps: slice, scores: Scores) -> None:
        if key in self.finder.held_out and not self.zones[key]:
            held_out = self.finder.held_out[key][steps]
            np.copyto(scores.values, held_out, where=held_out > LOWEST)
        for whole, part in zip(self.scores[key], scores, strict=True):
            whole[steps] = part
        self.is_done[key][steps] = True


def learn_usual(recordings: Sequence[IndexedRecording], runner: Runner) -> Finder:
    """Learn what is usual from a sample of the recordings that have the commonest size."""
    grid = Counter(recording.grid for recording in recordings).most_common(1)[0][0]
    alike = [recording for recording in recordings if recording.grid == grid]
    parts = [Part(at, r, 0, r.steps, 0, np.ones(r.steps, bool), []) for at, r in enumerate(alike)]
    stretches: dict[int, list[tuple[float, float]]] = {}
    for part in sample_of(parts, _NORMAL_MINUTES, np.random.default_rng(0)):
        times = part.start * STEP_SECONDS, part.stop * STEP_SECONDS
        stretches.setdefault(part.position, []).append(times)
    sample = [Marked(alike[at], watched=united(own)) for at, own in sorted(stretches.items())]
    trained = train_normal(sample, runner)
    # Nothing in the sample is unusual to a model that has learned it.
    keys = [one.recording.key for one in sample]
    return Finder(trained.scorer, [None], dict(zip(keys, trained.held_out, strict=True)))


def _score(scorer: Scorer, task: tuple[IndexedRecording, int, Zones]) -> Scores:
    recording, start, zones = task
    return score_piece(scorer, recording, start, min(start + _PIECE, recording.steps), zones, Log())
