"""The least earth mover's distance under any ground matrix: POT, with pruning."""

import numpy as np
from numpy.typing import ArrayLike

from ddlearn.errors import InputError
from ddlearn.metrics._blocks import mirror

_TIE = 1 - 1e-12


def as_ground(ground: ArrayLike, bins: int) -> np.ndarray:
    """Return a matrix of costs as float64, or say what is wrong with it."""
    wanted = f"ground must be a {bins} x {bins} matrix of finite costs, none negative"
    try:
        costs = np.ascontiguousarray(ground, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{wanted}: {error}") from error
    if costs.shape != (bins, bins):
        raise InputError(f"{wanted}, but its shape is {costs.shape}.")
    if not (np.isfinite(costs) & (costs >= 0)).all():
        raise InputError(f"{wanted}, but it spans {costs.min()} to {costs.max()}.")
    return costs


def least_transport(
    query: np.ndarray, reference: np.ndarray, costs: np.ndarray, *, same: bool
) -> np.ndarray:
    """Compute the least EMD between blocks of float64 shares, of shape (clips, frames, bins)."""
    symmetric = np.array_equal(costs, costs.T)
    direct = not costs.diagonal().any() and all(
        (costs * _TIE <= costs[:, [via]] + costs[[via], :]).all() for via in range(len(costs))
    )
    upper_only = same and symmetric
    least = np.zeros((len(query), len(reference)))
    for i, j in np.ndindex(least.shape):
        if j >= i or not upper_only:
            least[i, j] = _search(query[i], reference[j], costs, symmetric, direct)
    return mirror(least) if upper_only else least


def _search(
    query: np.ndarray, reference: np.ndarray, costs: np.ndarray, symmetric: bool, direct: bool
) -> float:
    """Solve the pair of frames with the lowest bound until no bound is below the best.

    Dual potentials with ``u[i] + v[j] <= costs[i, j]`` bound every pair of frames from below by
    ``u·a + v·b``, so each solve raises the bounds of all the others.
    """
    from scipy.spatial.distance import cdist

    cheapest_move = costs[~np.eye(len(costs), dtype=bool)].min(initial=costs.max())
    bounds = cdist(query, reference, "cityblock") * (cheapest_move / 2)
    best = np.inf
    while bounds.min() < best * _TIE:
        s, t = np.unravel_index(bounds.argmin(), bounds.shape)
        cost, u, v = _solve(query[s], reference[t], costs, direct)
        best = min(best, cost)
        np.maximum(bounds, np.add.outer(query @ u, reference @ v), out=bounds)
        if symmetric:
            np.maximum(bounds, np.add.outer(query @ v, reference @ u), out=bounds)
        bounds[s, t] = np.inf
    return best


def _solve(
    a: np.ndarray, b: np.ndarray, costs: np.ndarray, direct: bool
) -> tuple[float, np.ndarray, np.ndarray]:
    """Return one EMD, and potentials that are feasible on all bins, the empty ones too."""
    import ot

    if direct:  # no detour is cheaper, so shared mass stays put and the problem is half the size
        a, b = np.maximum(a - b, 0), np.maximum(b - a, 0)
    sources, sinks = a > 0, b > 0
    if not (sources.any() and sinks.any()):
        return 0.0, np.zeros_like(a), np.zeros_like(b)
    mass = a.sum()
    _, log = ot.emd(
        a[sources] / mass,
        b[sinks] / b.sum(),
        costs[np.ix_(sources, sinks)],
        numItermax=10**8,
        log=True,
        center_dual=False,
        check_marginals=False,
    )
    v = (costs[sources] - log["u"][:, None]).min(axis=0)
    return mass * log["cost"], (costs - v).min(axis=1), v
