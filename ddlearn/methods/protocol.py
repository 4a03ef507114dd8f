"""What a method and its trained predictor must offer."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Generic, Protocol, Self, TypeVar, runtime_checkable

import numpy as np

from ddlearn.compute.description import describe, fit_descriptors
from ddlearn.compute.scoring import Scorer, map_blocks
from ddlearn.descriptors.protocol import Descriptor, PatchDescriptor
from ddlearn.evaluation.trial import Outcome
from ddlearn.evaluation.wording import Wording

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ddlearn.clips import Clips
    from ddlearn.descriptors.blocks import Block
    from ddlearn.descriptors.footage import Footage
    from ddlearn.parallel import Runner

S = TypeVar("S")
AnyDescriptor = Descriptor | PatchDescriptor


@dataclass(frozen=True)
class Setup(Generic[S]):
    """What one call of `evaluate` or `fit` works with. `settings` is the method's dataclass."""

    settings: S
    descriptors: list[Any]
    runner: Runner
    seed: int

    def fitted_on(self, clips: Clips) -> Self:
        """Return the setup with those descriptors that learn fitted on `clips`."""
        return replace(self, descriptors=fit_descriptors(self.descriptors, clips))


Sides = tuple["Clips", "Clips"]
"""The training and the test clips of one trial."""

Tester = Callable[["Clips", "Clips", Setup[Any]], Outcome]


class Predictor(Protocol):
    """Descriptions in, scores out. It changes no state, and can be pickled.

    Attributes
    ----------
    classes : ndarray, shape (n_classes,)
        Sorted.
    descriptors : list
        Those whose descriptions `probabilities` takes.
    """

    classes: np.ndarray
    descriptors: Sequence[AnyDescriptor]

    def probabilities(self, blocks: Sequence[Block]) -> np.ndarray:
        """Turn a block of n descriptions for each descriptor into shape (n, n_classes)."""

    def get_state(self) -> dict[str, Any]:
        """Return JSON values, arrays and `Deferred` arrays, for `Method.restore`."""

    def scorer(self) -> Scorer:
        """Return `probabilities` in the form to send to workers, without what it does not need."""
        return self.probabilities

    def facts(self) -> dict[str, Any]:
        """Return what a summary of the model shows."""
        return {}


@runtime_checkable
class Weighted(Protocol):
    """A predictor that weighs its descriptors, and explains an answer by training items."""

    @property
    def weights(self) -> np.ndarray:
        """Shape (n_descriptors,) or (n_classes, n_descriptors)."""

    def nearest(self, query: Sequence[Block], k: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the ids and labels (k,) of the items nearest to one clip, nearest first.

        The third array, (k, n_descriptors), holds each descriptor's part of their distances.
        """


@runtime_checkable
class Worded(Protocol):
    """A predictor with a visual dictionary to draw. `Model` says what each plot shows."""

    def plot_energy(self) -> Figure: ...

    def plot_word_use(self) -> Figure: ...

    def plot_words(self, items: Sequence[Footage], *, words: Sequence[int] | None) -> Figure: ...

    def plot_evidence(self, clip: Footage) -> Figure: ...


class Method(Protocol[S]):
    """A way to learn from labelled clips. Inherit from this, and pass an instance to `register`.

    Attributes
    ----------
    name : str
    wording : Wording
        How its results name things.
    """

    name: str
    wording: Wording

    def presets(self) -> Mapping[str, S]:
        """Return its named settings, each a frozen dataclass."""

    def wording_for(self, settings: Mapping[str, Any], chosen: Mapping[str, Any]) -> Wording:
        """Return `wording` for one training, given its settings by name and what it chose."""
        return self.wording

    def descriptors(self, settings: S, given: Any, clips: Clips) -> list[Any]:
        """Return the descriptors to use: those `given`, or else its own."""

    def fit(self, clips: Clips, setup: Setup[S]) -> Predictor:
        """Learn from all of `clips`."""

    def restore(self, state: Mapping[str, Any], descriptors: list[Any]) -> Predictor:
        """Undo `Predictor.get_state`. Raise `ValueError` if the parts disagree."""

    @contextmanager
    def testing(self, trials: Sequence[Sides], setup: Setup[S]) -> Iterator[Tester]:
        """Yield what runs each of `trials`. Override it to add baselines or to share work."""
        yield self._fit_and_score

    def _fit_and_score(self, train: Clips, test: Clips, setup: Setup[S]) -> Outcome:
        predictor = self.fit(train, setup)
        stored = describe(test, predictor.descriptors, setup.runner)
        scores = map_blocks("predict", predictor.scorer(), stored, test.slots, setup.runner)
        return Outcome(predictor.classes[scores.argmax(axis=1)], probabilities=scores)


def require(condition: object, what: str) -> None:
    """Refuse a saved state, in `Method.restore`, unless `condition` holds."""
    if not condition:
        raise ValueError(f"its {what} disagree in shape")
