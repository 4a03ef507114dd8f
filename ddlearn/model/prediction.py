"""Answers for files, arrays and stored clips: decode, describe and score, in one task."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from ddlearn.clips import Clips
from ddlearn.compute.description import already_described
from ddlearn.compute.scoring import Scorer, map_blocks
from ddlearn.descriptors.blocks import Block, Fields, describe_clip, describe_clips
from ddlearn.descriptors.footage import Footage
from ddlearn.descriptors.traits import traits_of
from ddlearn.errors import InputError
from ddlearn.model.inputs import Input, Unreadable
from ddlearn.model.novelty import NoveltyCheck
from ddlearn.model.preprocessing import Preprocessing, typical_rate
from ddlearn.parallel import Runner
from ddlearn.parallel.shipping import send_by_value
from ddlearn.sources import Entry
from ddlearn.store import Extent, Frames

_CLIPS_AT_ONCE = 16
_FILES_IN_TASK = 4


@dataclass(frozen=True)
class ClipScorer:
    """All that a worker needs of a model. A row of its holds the probabilities, then the flag."""

    descriptors: list[Any]
    scorer: Scorer
    novelty: NoveltyCheck | None

    def __call__(self, blocks: Sequence[Block]) -> np.ndarray:
        """Turn descriptions of n clips into rows, shape (n, n_classes + 1)."""
        if self.novelty is None:
            return np.pad(self.scorer(blocks), [(0, 0), (0, 1)])
        own = blocks[: len(blocks) - len(self.novelty.extra)]
        return np.column_stack([self.scorer(own), self.novelty.unknown(self.descriptors, blocks)])

    def rows(self, clips: Sequence[Footage], name: str) -> np.ndarray:
        """Describe clips, and return their rows."""
        return self(describe_clips(self.descriptors, clips, name))

    def prepare_to_travel(self) -> None:
        """Send the code of a user's descriptors along with the tasks."""
        for descriptor in self.descriptors:
            send_by_value(descriptor)


@dataclass
class Prediction:
    """The mean row over one input's clips, or why it has none."""

    id: str
    total: Any = 0.0
    count: int = 0
    notes: list[str] = field(default_factory=list)
    problem: str | None = None
    source: Input | None = None

    @property
    def probabilities(self) -> np.ndarray:
        """Shape (n_classes,)."""
        return self.total[:-1] / self.count

    @property
    def unknown(self) -> bool:
        """Whether most of the clips are unlike the training set."""
        return bool(2 * self.total[-1] > self.count)


def predictions(
    inputs: Sequence[Input],
    judge: ClipScorer,
    preprocessing: Preprocessing,
    runner: Runner,
    *,
    whole: bool,
) -> Iterator[Prediction]:
    """Yield a prediction for each file, array and stored item, in order."""
    if runner.client:
        judge.prepare_to_travel()
    for kind, run in itertools.groupby(inputs, type):
        alike: list[Any] = list(run)
        if kind is Unreadable:
            yield from (Prediction(bad.id, problem=bad.problem) for bad in alike)
        elif kind is Entry:
            cut = partial(preprocessing.clips_of, whole=whole)
            on_driver = not runner.sees([entry.path for entry in alike])
            found = _stage(alike, _FILES_IN_TASK, judge, cut, runner, on_driver)
            yield from (replace(v, source=entry) for v, entry in zip(found, alike, strict=True))
        else:
            for clips in alike:
                yield from (
                    replace(v, source=clips) for v in _of_store(clips, judge, preprocessing, runner)
                )


def _of_store(
    clips: Clips, judge: ClipScorer, preprocessing: Preprocessing, runner: Runner
) -> Iterator[Prediction]:
    """Judge stored clips, by their stored descriptions if it has them. Nothing is written."""
    for size in np.unique(clips.sizes, axis=0).tolist():
        preprocessing.check_size(size, clips.url)
    if not preprocessing.is_like(clips):
        runner.say(
            f"Warning: {clips.url} was not prepared as the model's training clips were, and its "
            "frames are judged as they are. To have them prepared alike, give the files."
        )
    on_driver = clips.store.location.is_local and not runner.sees([clips.url])
    if runner.client is None or not on_driver:
        runner.reach(clips.store)
        in_one_piece = clips.lengths.max() <= (preprocessing.longest or np.inf)
        rate = typical_rate(clips)
        timed_alike = preprocessing.fps is None or (
            rate is not None and bool(rate) == bool(preprocessing.fps)
        )
        if (
            in_one_piece
            and timed_alike
            and (stored := already_described(clips, judge.descriptors, runner))
        ):
            rows = map_blocks("predict", judge, stored, clips.slots, runner)
            yield from (Prediction(id_, row, 1) for id_, row in zip(clips.ids, rows, strict=True))
            return
    colour = any(traits_of(descriptor).wants_colour for descriptor in judge.descriptors)
    cut = partial(_stored_clips, clips.store.frames(clips.catalog), preprocessing, colour)
    extents = [clips.catalog.extent(slot) for slot in clips.slots]
    yield from _stage(extents, _CLIPS_AT_ONCE, judge, cut, runner, on_driver)


def _stored_clips(
    frames: Frames, preprocessing: Preprocessing, colour: bool, extent: Extent, notes: list[str]
) -> Iterator[Footage]:
    return preprocessing.clips_of_stored(frames.read(extent, colour=colour), extent.fps)


Cutter = Callable[[Any, list[str]], Iterator[Footage]]


def _stage(
    sources: Sequence[Any],
    size: int,
    judge: ClipScorer,
    cut: Cutter,
    runner: Runner,
    on_driver: bool,
) -> Iterator[Prediction]:
    batches = runner.batches(sources, size)
    sizes = [len(batch) for batch in batches]
    task = partial(_judge_batch, judge, cut)
    for found in runner.map(
        "predict", task, batches, sizes=sizes, unit="items", on_driver=on_driver
    ):
        yield from found


def _judge_batch(
    judge: ClipScorer, cut: Cutter, sources: Sequence[Entry | Extent]
) -> list[Prediction]:
    found = [Prediction(source.id) for source in sources]
    described = _described(judge, cut, sources, found)
    while waiting := list(itertools.islice(described, _CLIPS_AT_ONCE)):
        owners, descriptions = zip(*waiting, strict=True)
        blocks = [Block.stack(column) for column in zip(*descriptions, strict=True)]
        for prediction, row in zip(owners, judge(blocks), strict=True):
            prediction.total, prediction.count = prediction.total + row, prediction.count + 1
    return found


def _described(
    judge: ClipScorer, cut: Cutter, sources: Sequence[Any], found: Sequence[Prediction]
) -> Iterator[tuple[Prediction, list[Fields]]]:
    for source, prediction in zip(sources, found, strict=True):
        try:
            for clip in cut(source, prediction.notes):
                yield prediction, [describe_clip(d, clip, source.id) for d in judge.descriptors]
        except InputError as error:
            prediction.problem = str(error)
