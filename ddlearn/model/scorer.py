"""From clips to scores: the one path for new files, stored clips and the windows of a scan."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ddlearn.compute.scoring import Scorer
from ddlearn.descriptors.blocks import Block, Fields, describe_each, stack_descriptions
from ddlearn.descriptors.footage import Footage
from ddlearn.methods.protocol import AnyDescriptor
from ddlearn.model.novelty import NoveltyCheck
from ddlearn.parallel.shipping import send_by_value

CLIPS_AT_ONCE = 16


@dataclass(frozen=True)
class ClipScorer:
    """All that a worker needs of a model.

    Scores are a structured array, shape (n_clips,), with the fields "probabilities" and "unknown".

    Attributes
    ----------
    descriptors : list
        The model's own, and then those that only `novelty` needs.
    """

    descriptors: list[AnyDescriptor]
    probabilities: Scorer
    novelty: NoveltyCheck | None

    def __call__(self, blocks: Sequence[Block]) -> np.ndarray:
        """Score a block of descriptions for each descriptor."""
        extra = len(self.novelty.extra) if self.novelty else 0
        found = self.probabilities(blocks[: len(blocks) - extra])
        scores = np.zeros(
            len(found), [("probabilities", float, found.shape[1:]), ("unknown", bool)]
        )
        scores["probabilities"] = found
        if self.novelty:
            scores["unknown"] = self.novelty.unknown(self.descriptors, blocks)
        return scores

    def score(self, clips: Iterable[Footage], name: str) -> Iterator[np.ndarray]:
        """Yield the scores of clips in batches, holding one clip at a time."""
        return self.score_described(describe_each(self.descriptors, clips, name))

    def score_described(self, described: Iterator[list[Fields]]) -> Iterator[np.ndarray]:
        """Yield in batches the scores of what `describe_each` yields."""
        while batch := list(itertools.islice(described, CLIPS_AT_ONCE)):
            yield self(stack_descriptions(batch))

    def prepare_to_travel(self) -> None:
        """Send the code of a user's descriptors along with the tasks."""
        for descriptor in self.descriptors:
            send_by_value(descriptor)
