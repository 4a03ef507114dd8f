"""Which labels look wrong."""

import numpy as np

_PENALTIES = (1, 0.3, 0.1, 0.03, 0.01)


def find_label_errors(
    points: np.ndarray, codes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Find the labelled clips that the other labelled clips would put in another class.

    `codes` holds each clip's class from 0, or -1 if it has no label. A class's only clip
    is never doubted: without it, nothing speaks for the class.

    Returns
    -------
    positions, suggested, margins : ndarray, shape (n_doubtful,)
        Most doubtful first: the clip, the class that it seems to be of, and by how much that
        class's score exceeds its own class's.
    """
    labelled = np.flatnonzero(codes >= 0)
    own = codes[labelled]
    if len(np.unique(own)) < 2:
        return labelled[:0], own[:0], np.empty(0)
    targets = np.eye(own.max() + 1)[own]
    tried = (left_out_scores(points[labelled], targets, penalty) for penalty in _PENALTIES)
    scores = min(tried, key=lambda scores: np.square(scores - targets).sum())
    margins = scores.max(axis=1) - scores[np.arange(len(own)), own]
    doubted = np.flatnonzero((margins > 0) & (np.bincount(own)[own] > 1))
    doubted = doubted[np.argsort(-margins[doubted], kind="stable")]
    return labelled[doubted], scores[doubted].argmax(axis=1), margins[doubted]


def left_out_scores(points: np.ndarray, targets: np.ndarray, penalty: float) -> np.ndarray:
    """Return each point's class scores, (n, n_classes), from a ridge fitted without that point."""
    centred = points - points.mean(axis=0, dtype=np.float64)
    solved = np.linalg.solve(centred.T @ centred + penalty * np.eye(points.shape[1]), centred.T)
    leverage = 1 / len(points) + np.einsum("ij,ji->i", centred, solved)[:, None]
    fitted = centred @ (solved @ targets) + targets.mean(axis=0)
    return (fitted - leverage * targets) / (1 - leverage)
