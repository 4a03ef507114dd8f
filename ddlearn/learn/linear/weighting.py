"""DL-PEGASOS on constraints that cross groups, and how far to trust what it learns."""

from collections.abc import Sequence

import numpy as np

from ddlearn.learn.linear.validation import Candidate, Validation, balancing
from ddlearn.learn.pegasos.solver import descend

_LEAST_PROBABILITY = 1e-4
# Distances are in this many nats. With a margin that is easy to meet, the few hardest anchors would
# set the weights alone.
_UNIT = 20
_EQUAL_SHARE = 0.2
_ITEMS_A_POWER, _HIGHEST_POWER = 25, 3


def useful(validation: Validation, alone: Sequence[Candidate]) -> np.ndarray:
    """Mark the descriptors to keep, given how each does alone.

    One goes if it is not clearly better than guessing, and clearly worse than the best.
    """
    guessing = validation.guessing()
    best = min((candidate.losses for candidate in alone), key=np.sum)
    halfway = (guessing.sum() + best.sum()) / 2
    return np.array(
        [
            candidate.losses.sum() <= halfway
            or validation.is_lower(candidate.losses, guessing, 3)
            or not validation.is_lower(best, candidate.losses, 2)
            for candidate in alone
        ]
    )


def learn_weights(
    validation: Validation,
    alone: Sequence[Candidate],
    active: np.ndarray,
    rng: np.random.Generator,
    *,
    regularization: float,
    n_constraints: int,
    n_iterations: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the weights (n_descriptors,) and the objective (n_iterations,).

    A descriptor's distance from an anchor to a class is minus the log probability that it alone
    gives the class, having learned from other groups. The anchor should be nearer to its own
    class, by a margin, than to the nearest other class under the current weights.
    """
    chances = np.stack([candidate.probabilities for candidate in alone], axis=2)
    distances = -np.log(np.maximum(chances, _LEAST_PROBABILITY)) / _UNIT
    truth, anchors = validation.truth, np.arange(len(chances))
    shares = balancing(truth)

    def sample(weights: np.ndarray) -> np.ndarray:
        combined = distances @ weights
        combined[anchors, truth] = np.inf
        gaps = distances[anchors, combined.argmin(axis=1)] - distances[anchors, truth]
        return np.repeat(gaps, rng.multinomial(n_constraints, shares / shares.sum()), axis=0)

    return descend(sample, active, regularization=regularization, n_iterations=n_iterations)


def supported(validation: Validation, equal: Candidate, learned: np.ndarray) -> Candidate:
    """Trust the learned weights more, the more items they were learned from.

    They are mixed with a little of equal ones, and raised to a power that grows with the items.
    Picking the power by validation does worse, since few items make it a lottery. Validation only
    has a veto: flatter weights win if their loss is lower by more than a standard error.
    """
    if np.count_nonzero(equal.weights) == 1:
        return equal
    mixed = (1 - _EQUAL_SHARE) * learned / learned.sum() + _EQUAL_SHARE * equal.weights
    power = min(len(validation.held_out) / _ITEMS_A_POWER, _HIGHEST_POWER)
    chosen = validation.validate(mixed**power)
    for flatter in [validation.validate(mixed), equal] if power > 1 else [equal]:
        if validation.is_lower(flatter.losses, chosen.losses, 1):
            chosen = flatter
    return chosen
