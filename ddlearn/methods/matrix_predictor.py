"""What DL-PEGASOS keeps after training on a matrix, and how it answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ddlearn.clips import Clips
from ddlearn.compute.description import describe
from ddlearn.descriptors.blocks import Block, compare
from ddlearn.descriptors.protocol import Descriptor
from ddlearn.descriptors.traits import traits_of
from ddlearn.errors import InputError
from ddlearn.learn.pegasos import DLPegasos
from ddlearn.learn.search import exact_nearest
from ddlearn.methods.protocol import Predictor, require
from ddlearn.parallel import Runner
from ddlearn.store import Descriptions

# Descriptions up to this size are loaded at once, so that the model outlives its store.
_EAGER_BYTES = 1 << 30
_BYTES_AT_ONCE = 8 << 20


@dataclass(eq=False)
class MatrixPredictor(Predictor):
    """Learned weights, and the descriptions of the training items that they compare against.

    A reference that is too large to hold stays in the store, under `slots`.
    """

    classes: np.ndarray
    descriptors: Sequence[Descriptor]
    estimator: DLPegasos
    ids: np.ndarray
    labels: np.ndarray
    references: list[Block | Descriptions]
    slots: np.ndarray

    @classmethod
    def on(
        cls, clips: Clips, descriptors: list[Descriptor], estimator: DLPegasos, runner: Runner
    ) -> Self:
        """Gather what a model trained on `clips` needs."""
        stored = describe(clips, descriptors, runner)
        is_small = len(clips) * sum(one.item_bytes for one in stored) <= _EAGER_BYTES
        held = [one.block(clips.slots) if is_small else one for one in stored]
        classes = estimator.classes_
        return cls(classes, descriptors, estimator, clips.ids, clips.labels, held, clips.slots)

    def probabilities(self, blocks: Sequence[Block]) -> np.ndarray:
        # The pruned search reads scattered references, which only pays when they are in memory.
        if not (votes_by_neighbors(self.estimator) and isinstance(self.references[0], Block)):
            return self.estimator.predict_proba(self._distances(blocks))
        queries = ([b.take(np.array([row])) for b in blocks] for row in range(len(blocks[0])))
        found = [self._search(query, self.estimator.neighbors_needed_) for query in queries]
        indices, terms = map(np.array, zip(*found, strict=True))
        return self.estimator.proba_neighbors(indices, terms.sum(axis=2))

    def nearest(self, query: Sequence[Block], k: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        indices, terms = self._search(query, k)
        return self.ids[indices], self.labels[indices], terms

    @property
    def weights(self) -> np.ndarray:
        """The weights on normalised distances, shape (n_descriptors,) or (n_classes, ...)."""
        return self.estimator.weights_

    def facts(self) -> dict[str, Any]:
        """Return what a summary of the model shows."""
        names = [descriptor.name for descriptor in self.descriptors]
        rows = np.atleast_2d(self.weights).round(3).tolist()
        titles = ["weights"] if self.weights.ndim == 1 else [f"weights, {c}" for c in self.classes]
        weights = {
            t: dict(zip(names, row, strict=True)) for t, row in zip(titles, rows, strict=True)
        }
        return {**weights, "chosen in training": self.estimator.chosen_}

    def get_state(self) -> dict[str, Any]:
        """Return JSON values and arrays."""
        blocks = [self._block(index) for index in range(len(self.descriptors))]
        return {
            "estimator": self.estimator.get_state(),
            "ids": self.ids.tolist(),
            "labels": self.labels.tolist(),
            "references": [{"fields": block.fields, "rows": block.rows} for block in blocks],
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any], descriptors: list[Descriptor]) -> Self:
        """Undo `get_state`."""
        estimator = DLPegasos.from_state(state["estimator"])
        ids, labels = np.array(state["ids"], dtype=object), np.array(state["labels"])
        blocks = [Block(**block) for block in state["references"]]
        n, d, k = len(ids), len(descriptors), len(estimator.classes_)
        parts = [values for block in blocks for values in (block.rows, *block.fields.values())]
        require(len(blocks) == d and {len(x) for x in (labels, *parts)} == {n}, "training items")
        for block in blocks:
            longest = [v.shape[1] if v.ndim > 1 else 1 for v in block.fields.values()]
            require(block.rows.max(axis=0).tolist() == longest, "descriptions")
        require(np.array_equal(np.unique(labels), estimator.classes_), "labels and classes")
        shapes: dict[str, list[tuple[int, ...]]] = {
            "scales": [(d,)],
            "weights": [(d,), (k, d)],
            "classifier_codes": [(n,)],
            "classifier_combination": [(d,), (k, d)],
            "classifier_coefficients": [(n,)],
            "classifier_duals": [(n, k)],
            "classifier_intercepts": [(k, k) if "classifier_duals" in state["estimator"] else (k,)],
        }
        for name in shapes.keys() & state["estimator"].keys():
            require(np.shape(state["estimator"][name]) in shapes[name], "classifier's arrays")
        return cls(estimator.classes_, descriptors, estimator, ids, labels, [*blocks], np.arange(n))

    def _search(self, query: Sequence[Block], k: int) -> tuple[np.ndarray, np.ndarray]:
        weights = self.estimator.combination()
        if weights.ndim == 2:  # as in kNN, a reference is measured by its class's share of each
            weights = weights / self.weights.sum(axis=1, keepdims=True)
            weights = weights[np.searchsorted(self.classes, self.labels)]
        return exact_nearest(
            lambda index, positions: self._measure(index, query[index], positions)[0],
            np.broadcast_to(weights, (len(self.ids), len(query))),
            [traits_of(descriptor).cost for descriptor in self.descriptors],
            min(k, len(self.ids)),
        )

    def _block(self, index: int, positions: np.ndarray | None = None) -> Block:
        held = self.references[index]
        if isinstance(held, Block):
            return held if positions is None else held.take(positions)
        return held.block(self.slots if positions is None else self.slots[positions])

    def _measure(self, index: int, query: Block, positions: np.ndarray) -> np.ndarray:
        step = max(_BYTES_AT_ONCE // self.references[index].item_bytes, 1)
        parts = np.split(positions, range(step, len(positions), step))
        descriptor, found = self.descriptors[index], []
        for part in parts:
            known = self._block(index, part)
            if _layout(descriptor, query) != _layout(descriptor, known):
                raise InputError(
                    f"The model's {descriptor.name} descriptions differ in shape from this clip's. "
                    "The clip has another size than those in training, or the model is damaged."
                )
            found.append(compare(descriptor, query, known))
        return np.hstack(found)

    def _distances(self, blocks: Sequence[Block]) -> np.ndarray:
        distances = np.zeros((len(blocks[0]), len(self.ids), len(blocks)), np.float32)
        for index in np.flatnonzero(np.atleast_2d(self.weights).any(axis=0)).tolist():
            distances[:, :, index] = self._measure(index, blocks[index], np.arange(len(self.ids)))
        return distances


def votes_by_neighbors(estimator: DLPegasos) -> bool:
    """Tell whether the nearest training items alone decide the answer."""
    return estimator.chosen_["classifier"] == "knn" and estimator.weights_.ndim == 1


def _layout(descriptor: Descriptor, block: Block) -> dict[str, tuple[int, ...]]:
    free = 1 + traits_of(descriptor).per_frame
    return {name: values.shape[free:] for name, values in block.fields.items()}
