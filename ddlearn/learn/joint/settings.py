"""The joint learner's settings, checked in one place."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, Self

from ddlearn.errors import InputError

_CHOICES: dict[str, tuple[Any, ...]] = {
    "regions": ("random", "pyramid"),
    "start": ("svm", "centroids"),
    "penalty": ("spread", "norm"),
    "top": ("svm", "joint"),
    "fixed_dictionary": (False, True),
}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """See `JointClassifier` for what each one means."""

    n_words: int
    n_regions: int
    regions: str
    whitening: float | None
    start: str
    loss_weight: float
    penalty: str
    smoothing: float
    max_rounds: int
    tolerance: float
    fixed_dictionary: bool
    top: str
    top_loss_weight: float

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            self._require(name, getattr(self, name) in choices, " or ".join(map(repr, choices)))
        for name in ("n_words", "n_regions", "max_rounds"):
            value = getattr(self, name)
            self._require(
                name, isinstance(value, Integral) and int(value) > 0, "a whole number above 0"
            )
        for name in ("loss_weight", "smoothing", "top_loss_weight"):
            self._require(name, _is_positive(getattr(self, name)), "a number above 0")
        self._require("tolerance", self.tolerance == 0 or _is_positive(self.tolerance), "0 or more")
        is_valid = self.whitening is None or _is_positive(self.whitening)
        self._require("whitening", is_valid, "None or a number above 0")

    @classmethod
    def pick(cls, values: Mapping[str, Any]) -> Self:
        """Take the learner's settings from a mapping that may hold others too."""
        return cls(**{field.name: values[field.name] for field in fields(cls)})

    def _require(self, name: str, is_met: bool, wanted: str) -> None:
        if not is_met:
            raise InputError(f"{name} must be {wanted}, not {getattr(self, name)!r}.")


def _is_positive(value: Any) -> bool:
    return isinstance(value, Real) and 0 < float(value) < math.inf
