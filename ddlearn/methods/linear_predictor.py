"""What the linear route keeps after training, and how it answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from ddlearn.compute.scoring import Scorer
from ddlearn.descriptors.blocks import Block, features_of
from ddlearn.descriptors.colour import filled_where_grey
from ddlearn.errors import InputError
from ddlearn.learn.linear.classifier import Classifier
from ddlearn.learn.linear.scaling import Scaling
from ddlearn.learn.search import nearest_by_terms, squares_by_block
from ddlearn.methods.deferred import Deferred
from ddlearn.methods.protocol import Predictor, require


@dataclass(eq=False)
class LinearPredictor(Predictor):
    """A calibrated linear classifier, and training items that only explain its answers.

    Attributes
    ----------
    weights : ndarray, shape (n_descriptors,)
        They sum to 1.
    examples : dict of str to Deferred
        The "ids", "labels" and `compact` scaled "features" of training items.
    knows_grey : bool
        Whether grey clips were among those. If not, a new one is answered without its colour.
    """

    classes: np.ndarray
    descriptors: Sequence[Any]
    scaling: Scaling
    classifier: Classifier
    weights: np.ndarray
    chosen: dict[str, Any]
    examples: dict[str, Deferred]
    knows_grey: bool = True

    def probabilities(self, blocks: Sequence[Block]) -> np.ndarray:
        return self.scorer()(blocks)

    def scorer(self) -> Scorer:
        return partial(
            _probabilities, self.descriptors, self.scaling, self.classifier, self.knows_grey
        )

    def nearest(self, query: Sequence[Block], k: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        ids, labels, known = (self.examples[name].values for name in ("ids", "labels", "features"))
        if not (len(ids) == len(labels) and known.shape == (len(ids), sum(self.scaling.widths))):
            raise InputError("The model is damaged: its training items disagree in shape.")
        clip = compact(scaled_features(self.descriptors, self.scaling, query)).astype(np.float32)
        squares = squares_by_block(known, clip, self.scaling.widths)
        order, terms = nearest_by_terms(squares * self.weights, k)
        return ids[order].astype(object), labels[order], terms

    def facts(self) -> dict[str, Any]:
        """Return what a summary of the model shows."""
        names = [descriptor.name for descriptor in self.descriptors]
        weights = dict(zip(names, self.weights.round(3).tolist(), strict=True))
        return {"weights": weights, "chosen in training": self.chosen}

    def get_state(self) -> dict[str, Any]:
        """Return JSON values and arrays."""
        return {
            "classes": self.classes.tolist(),
            "scaling": dict(vars(self.scaling)),
            "classifier": dict(vars(self.classifier)),
            "weights": self.weights,
            "chosen": self.chosen,
            "examples": self.examples,
            "knows_grey": self.knows_grey,
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any], descriptors: list[Any]) -> Self:
        """Undo `get_state`."""
        scaling, classifier = Scaling(**state["scaling"]), Classifier(**state["classifier"])
        classes, weights = np.array(state["classes"]), state["weights"]
        f, k, d = sum(scaling.widths), len(classes), len(descriptors)
        require(len(scaling.widths) == d and weights.shape == (d,), "descriptors and weights")
        require(scaling.centre.shape == scaling.factors.shape == (f,), "features and scales")
        shapes = classifier.coefficients.shape, classifier.intercepts.shape
        require(shapes == ((f, k), (k,)), "classifier's arrays")
        examples = {name: state["examples"][name] for name in ("ids", "labels", "features")}
        chosen, knows_grey = state["chosen"], state.get("knows_grey", True)
        return cls(classes, descriptors, scaling, classifier, weights, chosen, examples, knows_grey)


def scaled_features(
    descriptors: Sequence[Any], scaling: Scaling, blocks: Sequence[Block], knows_grey: bool = True
) -> np.ndarray:
    """Turn a block of n descriptions for each descriptor into what a `Classifier` takes."""
    parts = [features_of(*pair) for pair in zip(descriptors, blocks, strict=True)]
    for descriptor, part, width in zip(descriptors, parts, scaling.widths, strict=True):
        if part.shape[1] != width:
            raise InputError(
                f"{descriptor.name} gave {width} features in training, and gives {part.shape[1]} "
                "here. The clip has another size than those in training, or the model is damaged."
            )
    return scaling(
        np.hstack(parts) if knows_grey else filled_where_grey(descriptors, parts, scaling.centre)
    )


def compact(scaled: np.ndarray) -> np.ndarray:
    """Round scaled features to half precision, which is enough to find neighbours."""
    most = np.finfo(np.float16).max
    return scaled.clip(-most, most).astype(np.float16)


def _probabilities(
    descriptors: Sequence[Any],
    scaling: Scaling,
    classifier: Classifier,
    knows_grey: bool,
    blocks: Sequence[Block],
) -> np.ndarray:
    return classifier.probabilities(scaled_features(descriptors, scaling, blocks, knows_grey))
