"""The projected subgradient descent of Algorithm 1."""

from collections.abc import Callable

import numpy as np

Sampler = Callable[[np.ndarray], np.ndarray]
"""From the current weights (d,) to a fresh sample of rows of the constraint matrix A (m, d)."""


def descend(
    sample: Sampler, active: np.ndarray, *, regularization: float, n_iterations: int
) -> tuple[np.ndarray, np.ndarray]:
    """Minimise λ/2 ‖w‖² + mean(max(0, 1 − A w)) over w ≥ 0.

    Parameters
    ----------
    sample : callable
        Draws the constraints of one iteration.
    active : ndarray of bool, shape (d,)
        The other weights stay at zero.
    regularization : float
        λ.
    n_iterations : int
        T.

    Returns
    -------
    weights : ndarray, shape (d,)
    objective : ndarray, shape (n_iterations,)
        At the start of each iteration, on that iteration's constraints.
    """
    radius = regularization**-0.5
    weights = active / np.sqrt(active.sum()) * min(1.0, radius)
    objective = np.empty(n_iterations)
    for step in range(1, n_iterations + 1):
        constraints = sample(weights)
        slack = np.maximum(1 - constraints @ weights, 0)
        objective[step - 1] = regularization / 2 * weights @ weights + slack.mean()
        gradient = regularization * weights - (slack > 0) @ constraints / len(constraints)
        moved = np.maximum(weights - gradient / (regularization * step), 0) * active
        if moved.any():
            weights = moved * min(1.0, radius / np.linalg.norm(moved))
        else:  # zero weights would rank nothing, so shrink and keep the direction
            weights = weights * step / (step + 1)
    return weights, objective
