"""Predictions for files, arrays and stored clips: decode, describe and score, in one task."""

import itertools
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from ddlearn.clips import Clips
from ddlearn.compute.description import already_described
from ddlearn.compute.scoring import map_blocks
from ddlearn.descriptors.blocks import Fields, describe_each
from ddlearn.descriptors.footage import Footage
from ddlearn.descriptors.traits import traits_of
from ddlearn.display import name_some
from ddlearn.errors import InputError
from ddlearn.model.inputs import Input, Unreadable
from ddlearn.model.preprocessing import Preprocessing
from ddlearn.model.scorer import CLIPS_AT_ONCE, ClipScorer
from ddlearn.parallel import Runner
from ddlearn.sources import Entry
from ddlearn.store import Extent, Frames

_FILES_IN_TASK = 4

# Cuts a file or a stored item into clips, and adds to a list of notes.
_Cutter = Callable[[Any, list[str]], Iterator[Footage]]


@dataclass
class Prediction:
    """The mean scores over one input's clips, or why it has none."""

    id: str
    n_clips: int = 0
    n_unknown: int = 0
    summed: np.ndarray | float = 0.0
    notes: list[str] = field(default_factory=list)
    problem: str | None = None
    source: Input | None = None

    @property
    def probabilities(self) -> np.ndarray:
        """Shape (n_classes,)."""
        return np.divide(self.summed, self.n_clips)

    @property
    def unknown(self) -> bool:
        """Whether most of the clips are unlike the training set."""
        return 2 * self.n_unknown > self.n_clips

    def add(self, probabilities: np.ndarray, unknown: bool) -> None:
        """Count one more clip."""
        self.summed = self.summed + probabilities
        self.n_clips += 1
        self.n_unknown += bool(unknown)


def predict(
    inputs: Sequence[Input],
    scorer: ClipScorer,
    preprocessing: Preprocessing,
    runner: Runner,
    *,
    whole: bool = False,
    skip_bad: bool = False,
) -> list[Prediction]:
    """Return a prediction for each file, array and stored item, in order, and say their notes."""
    if runner.client:
        scorer.prepare_to_travel()
    found, concerned = [], defaultdict(list)
    for prediction in _of_inputs(inputs, scorer, preprocessing, runner, whole):
        if prediction.problem and not skip_bad:
            raise InputError(prediction.problem)
        if prediction.problem:
            runner.say(f"Skipped {prediction.problem}")
        for note in prediction.notes:
            concerned[note].append(prediction.id)
        found.append(prediction)
    for note, ids in concerned.items():
        runner.say(f"Warning: {name_some(ids, limit=3)}: {note}")
    return found


def _of_inputs(
    inputs: Sequence[Input],
    scorer: ClipScorer,
    preprocessing: Preprocessing,
    runner: Runner,
    whole: bool,
) -> Iterator[Prediction]:
    for kind, run in itertools.groupby(inputs, type):
        alike: list[Any] = list(run)
        if kind is Unreadable:
            yield from (Prediction(bad.id, problem=bad.problem) for bad in alike)
        elif kind is Entry:
            cut = partial(preprocessing.clips_of, whole=whole)
            on_driver = not runner.sees([entry.path for entry in alike])
            found = _from_frames(alike, _FILES_IN_TASK, scorer, cut, runner, on_driver)
            yield from (replace(one, source=entry) for one, entry in zip(found, alike, strict=True))
        else:
            for clips in alike:
                found = _of_store(clips, scorer, preprocessing, runner)
                yield from (replace(one, source=clips) for one in found)


def _of_store(
    clips: Clips, scorer: ClipScorer, preprocessing: Preprocessing, runner: Runner
) -> Iterator[Prediction]:
    """Predict stored clips, by their stored descriptions if those serve. Nothing is written."""
    for size in np.unique(clips.sizes, axis=0).tolist():
        preprocessing.check_size(size, clips.url)
    if warning := preprocessing.warning_for(clips):
        runner.say(warning)
    on_driver = clips.store.location.is_local and not runner.sees([clips.url])
    cached: dict[int, np.void] = {}
    if runner.client is None or not on_driver:
        runner.reach(clips.store)
        slots = clips.slots[preprocessing.takes_whole(clips)]
        if len(slots) and (
            stored := already_described(clips.at(slots), scorer.descriptors, runner)
        ):
            scores = map_blocks("predict", scorer, stored, slots, runner)
            cached = dict(zip(slots, scores, strict=True))
    colour = any(traits_of(descriptor).wants_colour for descriptor in scorer.descriptors)
    cut = partial(_stored_clips, clips.store.frames(clips.catalog), preprocessing, colour)
    extents = [clips.catalog.extent(slot) for slot in clips.slots if slot not in cached]
    fresh = deque(_from_frames(extents, CLIPS_AT_ONCE, scorer, cut, runner, on_driver))
    for slot, id_ in zip(clips.slots, clips.ids, strict=True):
        if slot in cached:
            prediction = Prediction(id_)
            prediction.add(*cached[slot].item())
            yield prediction
        else:
            yield fresh.popleft()


def _stored_clips(
    frames: Frames, preprocessing: Preprocessing, colour: bool, extent: Extent, notes: list[str]
) -> Iterator[Footage]:
    return preprocessing.clips_of_stored(frames.read(extent, colour=colour), extent.fps)


def _from_frames(
    sources: Sequence[Entry | Extent],
    batch_size: int,
    scorer: ClipScorer,
    cut: _Cutter,
    runner: Runner,
    on_driver: bool,
) -> Iterator[Prediction]:
    batches = runner.batches(sources, batch_size)
    sizes = [len(batch) for batch in batches]
    task = partial(_predict_batch, scorer, cut)
    found = runner.map("predict", task, batches, sizes=sizes, unit="items", on_driver=on_driver)
    return itertools.chain.from_iterable(found)


def _predict_batch(
    scorer: ClipScorer, cut: _Cutter, sources: Sequence[Entry | Extent]
) -> list[Prediction]:
    predictions = [Prediction(source.id) for source in sources]
    owners: deque[Prediction] = deque()  # of the clips that are described and not yet scored

    def described() -> Iterator[list[Fields]]:
        for source, prediction in zip(sources, predictions, strict=True):
            try:
                clips = cut(source, prediction.notes)
                for descriptions in describe_each(scorer.descriptors, clips, source.id):
                    owners.append(prediction)
                    yield descriptions
            except InputError as error:
                prediction.problem = str(error)

    for batch in scorer.score_described(described()):
        for probabilities, unknown in batch.tolist():
            owners.popleft().add(probabilities, unknown)
    return predictions
