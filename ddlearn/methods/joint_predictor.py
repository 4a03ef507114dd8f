"""A trained joint learner, which needs no store: predictions, state and plots."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Self

import cv2
import numpy as np

from ddlearn.descriptors.blocks import Block, describe_clips
from ddlearn.descriptors.footage import Footage
from ddlearn.descriptors.protocol import PatchDescriptor
from ddlearn.errors import InputError
from ddlearn.learn.calibration import Calibration
from ddlearn.learn.joint.model import Dictionary, as_grids, probabilities
from ddlearn.learn.joint.shards import MemoryShards
from ddlearn.methods.protocol import Predictor, require
from ddlearn.viz import joint_plots

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_WORDS_SHOWN = 12
_PATCHES_SHOWN = 8
_THUMBNAIL = 32


@dataclass(eq=False)
class JointPredictor(Predictor):
    """The classes, and a dictionary for each patch descriptor.

    Without a `temperature`, its scores are not calibrated.
    """

    classes: np.ndarray
    descriptors: Sequence[PatchDescriptor]
    dictionaries: Sequence[Dictionary]
    temperature: float | None = None

    def probabilities(self, blocks: Sequence[Block]) -> np.ndarray:
        parts = [
            dictionary.scores(MemoryShards.of(self._grids(index, blocks[index])))
            for index, dictionary in enumerate(self.dictionaries)
        ]
        return probabilities(np.sum(parts, axis=0), self.temperature)

    def get_state(self) -> dict[str, Any]:
        """Return JSON values and arrays for `from_state`."""
        state: dict[str, Any] = {"classes": self.classes.tolist(), "temperature": self.temperature}
        for index, dictionary in enumerate(self.dictionaries):
            state |= {f"{name}_{index}": value for name, value in vars(dictionary).items()}
        return state

    @classmethod
    def from_state(cls, state: Mapping[str, Any], descriptors: Sequence[PatchDescriptor]) -> Self:
        """Undo `get_state`."""
        dictionaries = [
            Dictionary(
                **{field.name: state[f"{field.name}_{index}"] for field in fields(Dictionary)}
            )
            for index in range(len(descriptors))
        ]
        n_classes = len(state["classes"])
        for one in dictionaries:
            n_words, n_regions = len(one.words), len(one.regions)
            require(one.words.ndim == 2 and one.words.shape == one.first_words.shape, "words")
            require(one.mirror is None or one.mirror.shape == (one.words.shape[1] - 1,), "words")
            require(one.regions.shape[1:] == (3, 2), "regions")
            require(one.weights.shape == (n_classes, n_regions, n_words), "weights and words")
            require(one.intercepts.shape == (n_classes,), "intercepts and classes")
            require(one.mean_responses.shape == (n_regions, n_words), "responses and words")
            require(one.word_use.shape == (n_classes, n_words), "classes and words")
        temperature = (
            None if state.get("temperature") is None else Calibration.from_state(state).temperature
        )
        return cls(np.array(state["classes"]), descriptors, dictionaries, temperature)

    def facts(self) -> dict[str, Any]:
        """Return a few figures for display."""
        return {
            "words": sum(len(dictionary.words) for dictionary in self.dictionaries),
            "regions": len(self.dictionaries[0].regions),
            "rounds": max(len(dictionary.energy) - 1 for dictionary in self.dictionaries),
        }

    def plot_energy(self) -> Figure:
        """Draw the energy by round."""
        pairs = zip(self.descriptors, self.dictionaries, strict=True)
        return joint_plots.plot_energy({d.name: dictionary.energy for d, dictionary in pairs})

    def plot_word_use(self) -> Figure:
        """Draw what each word adds to each class's lead, on that class's training items."""
        use = np.hstack([dictionary.word_use for dictionary in self.dictionaries])
        return joint_plots.plot_word_use(use, self.classes.tolist())

    def plot_words(self, items: Sequence[Footage], *, words: Sequence[int] | None = None) -> Figure:
        """Draw the patches of `items` that words answer to most, before and after learning.

        Parameters
        ----------
        items : sequence of Footage
            Each gives a word at most one patch.
        words : sequence of int, optional
            Indices that run through the dictionaries in turn. By default the 12 most used.
        """
        use = np.concatenate([dictionary.word_use.sum(axis=0) for dictionary in self.dictionaries])
        chosen = np.argsort(-use)[:_WORDS_SHOWN] if words is None else np.atleast_1d(words)
        if chosen.dtype.kind != "i" or not np.isin(chosen, np.arange(len(use))).all():
            raise InputError(f"words must be indices from 0 to {len(use) - 1}, not {words!r}.")
        if not len(items):
            raise InputError("plot_words needs at least one item to take patches from.")
        found = [self._best_patches(clip, chosen) for clip in items]
        scores, patches = (np.stack(part, axis=2) for part in zip(*found, strict=True))
        best = np.argsort(-scores)[..., :_PATCHES_SHOWN, None, None]
        before, after = np.take_along_axis(patches, best, axis=2)
        return joint_plots.plot_words(before, after, chosen.tolist())

    def plot_evidence(self, clip: Footage) -> Figure:
        """Draw where in one item the winning class's evidence lies, summed over time."""
        frames, blocks = clip.frames, describe_clips(self.descriptors, [clip], "an item")
        label = int(self.probabilities(blocks).argmax())
        _, height, width = frames.shape
        evidence = np.zeros((height, width))
        for index, dictionary in enumerate(self.dictionaries):
            credit = dictionary.evidence(self._grids(index, blocks[index])[0], label).sum(axis=0)
            evidence += cv2.resize(credit * credit.size, (width, height))
        blurred = cv2.GaussianBlur(evidence, (0, 0), max(height, width) / 40)
        return joint_plots.plot_evidence(frames[len(frames) // 2], blurred, self.classes[label])

    def _grids(self, index: int, block: Block) -> np.ndarray:
        source = f"The descriptor {self.descriptors[index].name!r}"
        return as_grids(block.value, source, self.dictionaries[index].words.shape[1] - 1)

    def _best_patches(self, clip: Footage, words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each word's best response and patch, both with the axes (before and after, words)."""
        owners, within = np.divmod(words, len(self.dictionaries[0].words))
        blocks = describe_clips(self.descriptors, [clip], "an item")
        grids = [self._grids(index, block)[0] for index, block in enumerate(blocks)]
        scores = np.empty((2, len(words)))
        patches = np.empty((2, len(words), _THUMBNAIL, _THUMBNAIL), np.uint8)
        for row, (owner, word) in enumerate(zip(owners, within, strict=True)):
            dictionary, size = self.dictionaries[owner], getattr(self.descriptors[owner], "size", 0)
            for stage, vectors in enumerate((dictionary.first_words, dictionary.words)):
                responses = grids[owner] @ vectors[word, :-1].astype(np.float32)
                scores[stage, row] = responses.max()
                patches[stage, row] = _thumbnail(clip.frames, responses, size)
        return scores, patches


def _thumbnail(frames: np.ndarray, responses: np.ndarray, least_side: int) -> np.ndarray:
    """Cut out the best patch, taking the grid's patches to overlap by half."""
    stride = np.array(frames.shape) / (np.array(responses.shape) + 1)
    time, y, x = (np.array(np.unravel_index(responses.argmax(), responses.shape)) + 1) * stride
    height, width = (max(round(2 * step), least_side, 1) for step in stride[1:])
    patch = cv2.getRectSubPix(frames[int(time)], (width, height), (x - 0.5, y - 0.5))
    return cv2.resize(patch, (_THUMBNAIL, _THUMBNAIL))
