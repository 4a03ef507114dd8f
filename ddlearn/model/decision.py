"""From the classes' scores to one answer."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ddlearn.checks import share
from ddlearn.display import name_some
from ddlearn.errors import InputError

Threshold = str | Mapping[Any, float] | None


@dataclass(frozen=True, eq=False)
class Decision:
    """The class of highest score, unless one class has a threshold of its own.

    That class is the answer exactly when its score reaches `least`.
    """

    classes: np.ndarray
    position: int | None = None
    least: float = 0.0

    @classmethod
    def of(cls, classes: np.ndarray, threshold: Threshold) -> Self:
        """Read a threshold given as ``"LABEL=P"`` or ``{label: p}``."""
        if threshold is None:
            return cls(classes)
        names = [str(label) for label in classes.tolist()]
        least: str | float
        if isinstance(threshold, str) and "=" in threshold:
            label, _, least = threshold.rpartition("=")
        elif isinstance(threshold, Mapping) and len(threshold) == 1:
            ((label, least),) = threshold.items()
        else:
            raise InputError(
                f"threshold names one class and its least score, such as {names[-1]}=0.3, "
                f"not {threshold!r}."
            )
        if str(label) not in names:
            raise InputError(f"threshold names {label!r}, but the classes are {name_some(names)}.")
        return cls(classes, names.index(str(label)), share("threshold", least))

    def choose(self, scores: np.ndarray) -> np.ndarray:
        """Turn scores of shape (..., n_classes) into positions in `classes`, of shape (...)."""
        if self.position is not None:
            scores = scores.astype(float)
            reached = scores[..., self.position] >= self.least
            scores[..., self.position] = np.where(reached, np.inf, -np.inf)
        return scores.argmax(axis=-1)
