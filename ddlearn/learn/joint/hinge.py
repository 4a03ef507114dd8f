"""The multiclass hinge loss, and the W step (Eq. 20)."""

import numpy as np

from ddlearn._jit import kernel


def hinge(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The exact slack of Eq. 10 for scores of shape (items, classes); shape (items,)."""
    items = np.arange(len(labels))
    violations = 1 + scores - scores[items, labels][:, None]
    violations[items, labels] = 0
    return violations.max(axis=1)


@kernel
def smooth_hinge(scores: np.ndarray, label: int, smoothing: float) -> tuple[float, np.ndarray]:
    """One item's smoothed slack, and its gradient with respect to the class scores.

    The hinge is the most of ``p @ violations`` over distributions ``p``. Subtracting
    ``smoothing / 2 * |p - truth|²`` makes it differentiable and lowers it by at most `smoothing`.
    """
    violations = 1 + scores.astype(np.float64) - scores[label]
    violations[label] = 0
    slope = _onto_simplex(violations / smoothing, label)
    return (slope * violations).sum() - smoothing / 2 * (slope * slope).sum(), slope


@kernel
def _onto_simplex(offset: np.ndarray, label: int) -> np.ndarray:
    """Project ``truth + offset`` onto the distributions, and subtract the one-hot truth."""
    point = offset.copy()
    point[label] += 1
    # Michelot's iteration: the threshold rises until the entries above it stop changing.
    threshold, kept = -np.inf, len(point) + 1
    while True:
        total, count = 0.0, 0
        for value in point:
            if value > threshold:
                total, count = total + value, count + 1
        if count >= kept or count == 0:
            break
        threshold, kept = (total - 1) / count, count
    projected = np.maximum(point - threshold, 0)
    projected[label] -= 1
    return projected


def solve_weights(
    pooled: np.ndarray,
    labels: np.ndarray,
    slopes: np.ndarray,
    *,
    cost: float,
    smoothing: float,
    tolerance: float = 0.01,
    max_epochs: int = 200,
) -> tuple[np.ndarray, np.ndarray]:
    """Minimise ``|W|² / 2 + cost * sum(smooth_hinge)`` over W ≥ 0, by dual coordinate ascent.

    Parameters
    ----------
    pooled : ndarray of float32, shape (items, features)
    labels : ndarray of int, shape (items,)
    slopes : ndarray, shape (items, classes)
        The dual variables to start from: zeros, or those of the previous round.
    cost : float
        C₂ / N.
    smoothing : float
    tolerance : float
        Stop when the duality gap is below this share of the objective.
    max_epochs : int

    Returns
    -------
    weights : ndarray of float32, shape (classes, features)
    slopes : ndarray, shape (items, classes)
    """
    rng = np.random.default_rng(0)
    slopes = slopes.copy()
    unclipped = (-cost * slopes.T).astype(np.float32) @ pooled
    curvature = cost * np.einsum("ij,ij->i", pooled, pooled).astype(np.float64)
    items = np.arange(len(pooled))
    for epoch in range(max_epochs):
        if epoch % 5 == 0:
            weights = np.maximum(unclipped, 0)
            scores = pooled @ weights.T
            pairs = [smooth_hinge(scores[i], labels[i], smoothing) for i in items]
            losses, wanted = (np.array(column) for column in zip(*pairs, strict=True))
            penalty = float(np.square(weights, dtype=np.float64).sum()) / 2
            primal = penalty + cost * losses.sum()
            dual = -penalty - cost * (
                slopes[items, labels].sum() + smoothing / 2 * (slopes**2).sum()
            )
            if primal - dual <= tolerance * primal:
                break
            # Most classes are no rival for most items; leave them out until the next check.
            active = (slopes != 0) | (wanted != 0)
            active[items, labels] = True
            visit = items[active.sum(axis=1) > 1]
        order = rng.permutation(visit)
        _ascend(pooled, labels, order, active, curvature, cost, smoothing, slopes, unclipped)
    return np.maximum(unclipped, 0), slopes


@kernel(fastmath={"reassoc", "contract", "nsz"})
def _ascend(
    pooled: np.ndarray,
    labels: np.ndarray,
    order: np.ndarray,
    active: np.ndarray,
    curvature: np.ndarray,
    cost: float,
    smoothing: float,
    slopes: np.ndarray,
    unclipped: np.ndarray,
) -> None:
    zero = np.float32(0)
    for item in order:
        x, classes = pooled[item], np.flatnonzero(active[item])
        truth = np.searchsorted(classes, labels[item])
        target = np.empty(len(classes))
        for position, label in enumerate(classes):
            score = zero
            for j in range(len(x)):
                weight = unclipped[label, j]
                score += (weight if weight > zero else zero) * x[j]
            target[position] = score + (position != truth) + curvature[item] * slopes[item, label]
        updated = _onto_simplex(target / (curvature[item] + smoothing), truth)
        for position, label in enumerate(classes):
            step = np.float32(cost * (slopes[item, label] - updated[position]))
            slopes[item, label] = updated[position]
            if step != 0:
                for j in range(len(x)):
                    unclipped[label, j] += step * x[j]
