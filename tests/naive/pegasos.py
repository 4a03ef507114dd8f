"""DL-PEGASOS written plainly: every constraint listed, and a general solver."""

import numpy as np
from scipy.optimize import minimize


def scales(distances):
    pairs = distances[~np.eye(len(distances), dtype=bool)].astype(float)
    return pairs.mean(axis=0) + 3 * pairs.std(axis=0)


def nearest(row, candidates, weights, k):
    return sorted(candidates, key=lambda j: row[j] @ weights)[:k]


def constraints(distances, labels, *, weights=None, k=None, impostors=None, anchors=None):
    """The matrix A. `k` maps a label to its number of representatives; None takes them all."""
    normalised, rows = distances / scales(distances), []
    for i in range(len(labels)) if anchors is None else anchors:
        similar = [j for j, label in enumerate(labels) if label == labels[i] and j != i]
        different = [j for j, label in enumerate(labels) if label != labels[i]]
        if k is not None:
            similar = nearest(normalised[i], similar, weights, k[labels[i]])
        if impostors is not None:
            different = nearest(normalised[i], different, weights, impostors)
        rows += [normalised[i, c] - normalised[i, r] for r in similar for c in different]
    return np.array(rows)


def objective(weights, rows, regularization):
    return regularization / 2 * weights @ weights + np.maximum(0, 1 - rows @ weights).mean()


def least_objective(rows, regularization):
    d = rows.shape[1]
    return minimize(
        objective,
        np.ones(d),
        args=(rows, regularization),
        method="SLSQP",
        bounds=[(0, None)] * d,
        options={"ftol": 1e-10, "maxiter": 500},
    ).fun


def undominated(row, candidates, k):
    return [
        j for j in candidates if sum((row[i] <= row[j]).all() for i in candidates if i != j) < k
    ]
