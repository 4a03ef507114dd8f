"""The paper's descriptors and distances, written plainly on top of libraries."""

import itertools
import warnings

import numpy as np
import ot
from scipy.linalg import solve_discrete_lyapunov
from skimage.feature import hog, local_binary_pattern

UNIT = 1 - np.eye(59)
LINE = np.abs(np.subtract.outer(np.arange(59.0), np.arange(59.0)))
CIRCLE = np.minimum(LINE[:8, :8], 8 - LINE[:8, :8])
PYRAMID = (1, 0.25, 0.25, 0.25, 0.25)


def pairwise(distance, query, reference, *args):
    return np.array([[distance(a, b, *args) for b in reference] for a in query])


def emd(a, b, costs):
    a, b = a.astype(np.float64), b.astype(np.float64)
    return ot.emd2(a / a.sum(), b / b.sum(), np.ascontiguousarray(costs, np.float64))


def least_emd(first, second, costs):
    return min(emd(a, b, costs) for a in first for b in second)


def least_circular_emd(first, second, weights=PYRAMID):
    return min(
        sum(weight * emd(p, q, CIRCLE) for weight, p, q in zip(weights, a, b, strict=True))
        for a in first
        for b in second
    )


def lbp_bins(frame, method="nri_uniform"):
    """scikit-image's bin for each inner pixel.

    Where a diagonal sample equals the centre, its floats fall either way. A tie is a one, so the
    centre is lowered by far less than any true difference; that takes one pass for each of the
    four pixels of a 2 x 2 tiling, within which no centre is another's neighbour.
    """
    bins = np.empty(frame.shape, int)
    for y, x in itertools.product(range(2), repeat=2):
        lowered = frame.astype(np.float64)
        lowered[y::2, x::2] -= 1e-8
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            bins[y::2, x::2] = local_binary_pattern(lowered, 8, 1, method)[y::2, x::2]
    return bins[1:-1, 1:-1]


def lbp(frames):
    return np.array([np.bincount(lbp_bins(frame).ravel(), minlength=59) for frame in frames])


def hamming_costs():
    """Mean differing bits between the members of two bins, as scikit-image fills the bins."""
    noise = np.random.default_rng(0).integers(0, 256, (400, 400))
    patterns, bins = lbp_bins(noise, "default"), lbp_bins(noise)
    members = [np.unique(patterns[bins == k]) for k in range(59)]
    assert sum(map(len, members)) == 256
    return UNIT * pairwise(
        lambda p, q: np.mean([int(a ^ b).bit_count() for a in p for b in q]), members, members
    )


def phog(frames):
    """For frames with even sides."""

    def cells(frame, size):
        found = hog(frame.astype(np.float64), 8, size, (1, 1), block_norm="L1").reshape(-1, 8)
        return [cell / cell.sum() if cell.any() else np.full(8, 1 / 8) for cell in found]

    height, width = frames.shape[1:]
    return np.array(
        [cells(frame, frame.shape) + cells(frame, (height // 2, width // 2)) for frame in frames]
    )


def lds(frames, order):
    """Doretto's estimate of (A, C), for a clip of full rank."""
    pixels = frames.reshape(len(frames), -1).T.astype(np.float64)
    u, s, vt = np.linalg.svd(pixels - pixels.mean(axis=1, keepdims=True), full_matrices=False)
    states = s[:order, None] * vt[:order]
    a = states[:, 1:] @ np.linalg.pinv(states[:, :-1])
    return a * 0.99 / max(0.99, np.abs(np.linalg.eigvals(a)).max()), u[:, :order]


def martin(first, second):
    """-log Π cos²θ, from the observability Gramian of the two systems side by side."""
    (a1, c1), (a2, c2) = first, second
    n = len(a1)
    a = np.block([[a1, np.zeros((n, n))], [np.zeros((n, n)), a2]])
    c = np.hstack([c1, c2])
    p = solve_discrete_lyapunov(a.T, c.T @ c)
    cross = np.linalg.solve(p[:n, :n], p[:n, n:]) @ np.linalg.solve(p[n:, n:], p[n:, :n])
    return -np.log(np.abs(np.linalg.eigvals(cross))).sum()
