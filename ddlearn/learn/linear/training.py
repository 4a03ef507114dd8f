"""From features and labels to weights and calibrated classifiers."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ddlearn.learn.linear.classifier import Classifier
from ddlearn.learn.linear.discriminant import Sums, from_products, from_sums
from ddlearn.learn.linear.folds import deal, even_sample, units_of
from ddlearn.learn.linear.scaling import Scaling, blocks_of
from ddlearn.learn.linear.validation import Candidate, Validation, temperature_for
from ddlearn.learn.linear.weighting import learn_weights, supported, useful

SAMPLE = 1000
"""Choices are made on at most this many items. Larger sets are fitted from sums."""

SHRINKAGES = (0.3, 0.03, 3.0)

_FOLDS, _FOLDS_OF_SUMS = 5, 3
_LEAST_TO_BLEND = 60  # held-out items: fewer cannot calibrate each descriptor's own classifier


class Rows(Protocol):
    """The training items' features, wherever they are."""

    @property
    def widths(self) -> Sequence[int]:
        """How many of the columns each descriptor fills."""

    def take(self, positions: np.ndarray) -> np.ndarray:
        """Read some rows, (n, sum of widths)."""

    def sums(
        self, positions: np.ndarray, codes: np.ndarray, n_classes: int, scaling: Scaling
    ) -> Iterable[Sums]:
        """Yield sums that between them hold the scaled rows at `positions`, of classes `codes`."""


@dataclass(frozen=True, kw_only=True)
class Options:
    """Checked settings. The first three are DL-PEGASOS's λ, m and T."""

    regularization: float = 0.05
    n_constraints: int = 2000
    n_iterations: int = 100
    screen: bool = True
    shrinkages: Sequence[float] = SHRINKAGES
    seed: int = 0


@dataclass(frozen=True, eq=False)
class Trained:
    """What `train` found.

    Attributes
    ----------
    chosen : Candidate
        The weights and shrinkage of `classifier`.
    kept : ndarray of bool, shape (n_descriptors,)
        The descriptors that passed screening.
    objective : ndarray, shape (n_iterations,), or None
        None if no item could be held out, so that there was no constraint.
    validated_on : str
        What was held out: other groups, other clips, or nothing.
    baselines : list of Classifier
        If asked for: with equal weights, then with each descriptor alone.
    """

    scaling: Scaling
    classifier: Classifier
    chosen: Candidate
    kept: np.ndarray
    objective: np.ndarray | None
    validated_on: str
    baselines: list[Classifier]


def train(
    rows: Rows,
    codes: np.ndarray,
    groups: np.ndarray | None,
    priors: np.ndarray,
    options: Options,
    *,
    with_baselines: bool = False,
) -> Trained:
    """Learn from every row.

    Parameters
    ----------
    rows : Rows
    codes : ndarray of int, shape (n,)
        Each item's class, from 0. Every class has an item.
    groups : ndarray, shape (n,), or None
    priors : ndarray, shape (n_classes,)
        How likely each class is taken to be, up to a factor.
    options : Options
    with_baselines : bool
    """
    rng, is_sampled = np.random.default_rng(options.seed), len(codes) > SAMPLE
    units = units_of(codes, groups)
    folds = deal(codes, units, _FOLDS_OF_SUMS if is_sampled else _FOLDS, rng)
    sample = even_sample(codes, SAMPLE, rng)
    features = rows.take(sample)
    scaling = Scaling.fit(features, rows.widths)
    scaled = scaling(features).astype(np.float64)
    validation = Validation(
        np.array([scaled[:, block] @ scaled[:, block].T for block in blocks_of(rows.widths)]),
        np.unique(codes[sample], return_inverse=True)[1],
        units[sample],
        folds[sample],
        options.shrinkages,
    )
    alone = [validation.validate(weights) for weights in np.eye(len(rows.widths))]
    equal = alone[0] if len(alone) == 1 else validation.validate(np.ones(len(alone)))
    chosen, kept, objective = _choose(validation, equal, alone, options, rng)

    fit: Callable[[Candidate], tuple[Classifier, float]]
    if is_sampled:
        fit = _Summed(rows, codes, folds, scaling, sample, scaled).fit
    else:
        fit = _Whole(validation, scaling, scaled, alone).fit
    wanted = [chosen, equal, *alone] if with_baselines else [chosen]
    fitted = {candidate: fit(candidate) for candidate in dict.fromkeys(wanted)}
    first, *rest = (fitted[one][0].calibrated(fitted[one][1], priors) for one in wanted)
    others = "other groups" if units.max() + 1 < len(units) else "other clips"
    validated_on = others if len(validation.held_out) else "nothing"
    return Trained(scaling, first, chosen, kept, objective, validated_on, rest)


def _choose(
    validation: Validation,
    equal: Candidate,
    alone: Sequence[Candidate],
    options: Options,
    rng: np.random.Generator,
) -> tuple[Candidate, np.ndarray, np.ndarray | None]:
    kept = np.array([one.any() for one in validation.products])  # a constant one tells nothing
    if not kept.any():
        kept[:] = True
    if (
        options.screen
        and len(validation.held_out)
        and (both := kept & useful(validation, alone)).any()
    ):
        kept = both
    start = equal if kept.all() else validation.validate(kept.astype(float))
    if not len(validation.held_out):
        return start, kept, None
    learned, objective = learn_weights(
        validation,
        alone,
        kept,
        rng,
        regularization=options.regularization,
        n_constraints=options.n_constraints,
        n_iterations=options.n_iterations,
    )
    return supported(validation, start, learned), kept, objective


class _Whole:
    """Fits a set that is its own sample.

    So few items show poorly how descriptors vary together. The discriminant of all features
    therefore gives half of the score, and those of the descriptors alone give the rest, by weight.
    """

    def __init__(
        self,
        validation: Validation,
        scaling: Scaling,
        scaled: np.ndarray,
        alone: Sequence[Candidate],
    ) -> None:
        self._validation, self._widths, self._scaled = validation, scaling.widths, scaled
        self._alone = alone
        self._solved: dict[Candidate, Classifier] = {}

    def fit(self, candidate: Candidate) -> tuple[Classifier, float]:
        truth, used = self._validation.truth, np.flatnonzero(candidate.weights).tolist()
        if len(used) == 1 or len(truth) < _LEAST_TO_BLEND:
            return self._discriminant(candidate), candidate.temperature
        shares = {candidate: 1.0} | {self._alone[i]: candidate.weights[i] for i in used}
        parts = [(self._discriminant(one), shares[one] / one.temperature) for one in shares]
        blend = Classifier(
            np.sum([factor * part.coefficients for part, factor in parts], axis=0),
            np.sum([factor * part.intercepts for part, factor in parts], axis=0),
        )
        scores = np.sum([share * one.scores for one, share in shares.items()], axis=0)
        return blend, temperature_for(scores, truth, 1.0)

    def _discriminant(self, candidate: Candidate) -> Classifier:
        if candidate not in self._solved:
            known = self._validation
            products = np.tensordot(candidate.weights, known.products, 1)
            (dual,) = from_products(products, known.codes, known.n_classes, [candidate.shrinkage])
            weights = np.repeat(candidate.weights, self._widths)[:, None]
            coefficients = weights * (self._scaled.T @ dual.coefficients)
            self._solved[candidate] = Classifier(coefficients, dual.intercepts)
        return self._solved[candidate]


class _Summed:
    """Fits a large set from the sums of its folds."""

    def __init__(
        self,
        rows: Rows,
        codes: np.ndarray,
        folds: np.ndarray,
        scaling: Scaling,
        sample: np.ndarray,
        scaled: np.ndarray,
    ) -> None:
        n_classes, self._parts = int(codes.max()) + 1, {}
        for fold in np.unique(folds):
            members = np.flatnonzero(folds == fold)
            self._parts[fold] = Sums.zero(sum(rows.widths), n_classes)
            for sums in rows.sums(members, codes[members], n_classes, scaling):
                self._parts[fold] += sums
        self._widths, self._scaled = rows.widths, scaled
        self._codes, self._folds = codes[sample], folds[sample]

    def fit(self, candidate: Candidate) -> tuple[Classifier, float]:
        weights, shrinkage = np.repeat(candidate.weights, self._widths), candidate.shrinkage
        whole = from_sums(list(self._parts.values()), weights, shrinkage)
        # The sample's own classifiers learned from far less, so their temperature would not do.
        scores = np.empty((len(self._codes), len(whole.intercepts)))
        for fold in self._parts:
            others = [part for other, part in self._parts.items() if other != fold]
            unseen = self._folds == fold
            scores[unseen] = from_sums(others, weights, shrinkage).scores(self._scaled[unseen])
        return whole, temperature_for(scores, self._codes, candidate.temperature)
