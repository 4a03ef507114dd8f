"""The Martin distance between linear dynamical systems."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from ddlearn.errors import InputError
from ddlearn.metrics._blocks import mirror
from ddlearn.metrics._products import row_products
from ddlearn.metrics._simd import VECTOR_BYTES
from ddlearn.metrics._stein import fill_log_determinants

# The most that one state adds to a distance, on average: as if its angle's cosine were 1e-6.
_CAP_PER_STATE = -2 * math.log(1e-6)

# States per side of one matrix product, whose result is then 5 or 10 MB. The few stay in the
# level 2 cache, of which processors with AVX-512 have a megabyte or more.
_MANY, _FEW = 3200, 800 if VECTOR_BYTES == 64 else 400


def martin_form(transition: ArrayLike, observation: ArrayLike) -> dict[str, np.ndarray]:
    """Put the system ``x[t + 1] = A x[t]``, ``y[t] = C x[t]`` in the form that `martin` compares.

    Parameters
    ----------
    transition : array_like, shape (order, order)
        A, with every eigenvalue inside the unit circle. It may be defective.
    observation : array_like, shape (outputs, order)
        C. The system must be observable; orthonormal columns ensure that, and the best accuracy.

    Returns
    -------
    dict of str to ndarray
        A description: ``transition`` (order, order) and ``basis`` (order, outputs) are A and Cᵀ in
        real Schur coordinates, and ``volume`` () is ``log det P`` of the system with itself.

    Examples
    --------
    >>> martin_form(0.5 * np.eye(2), np.eye(3, 2))["basis"].shape
    (2, 3)
    """
    a, c = np.asarray(transition, np.float64), np.asarray(observation, np.float64)
    if c.ndim != 2 or not c.size or a.shape != (c.shape[1], c.shape[1]):
        raise InputError(
            "A system needs a transition of shape (order, order) and an observation of shape "
            f"(outputs, order), not {a.shape} and {c.shape}."
        )
    if not (np.isfinite(a).all() and np.isfinite(c).all()):
        raise InputError("A system holds NaN or infinity. Give finite matrices.")
    triangular, rotation, radius = _paired_schur(a)
    if radius >= 1:
        raise InputError(
            f"The Martin distance needs a stable system, but the spectral radius is {radius:.4g}. "
            "Scale the transition matrix down."
        )
    basis = (rotation.T @ c.T).astype(np.float32)
    # The kernel that compares systems also measures this one, so duplicates are exactly 0 apart.
    padded = _pad(triangular[None])
    volume = _log_determinants(padded, basis[None], padded, basis[None])
    return {"transition": triangular, "basis": basis, "volume": volume.reshape(())}


def martin(query: Mapping[str, np.ndarray], reference: Mapping[str, np.ndarray]) -> np.ndarray:
    """Compute the squared Martin distance, ``-log Π cos² θ``, for every pair of systems.

    The θ are the principal angles between the two systems' observability subspaces. With ``P₁₂``
    solving ``P = A₁ᵀ P A₂ + C₁ᵀ C₂``, this is ``log det P₁₁ + log det P₂₂ - 2 log |det P₁₂|``.

    Parameters
    ----------
    query, reference : dict of str to ndarray
        Results of `martin_form` for n and for m systems, each field stacked along a first axis.

    Returns
    -------
    ndarray of float32, shape (n, m)
        At most ``27.63 * order``, which is what orthogonal systems get in place of infinity.

    References
    ----------
    R. J. Martin, "A metric for ARMA processes", IEEE Trans. Signal Processing 48, 2000.

    Examples
    --------
    >>> forms = [martin_form([[decay]], [[1.0]]) for decay in (0.0, 0.6)]
    >>> systems = {name: np.stack([form[name] for form in forms]) for name in forms[0]}
    >>> round(float(martin(systems, systems)[0, 1]), 3)  # -log(1 - 0.6²)
    0.446
    """
    n, m = len(query["basis"]), len(reference["basis"])
    if n < m:
        return martin(reference, query).T
    many_bases, few_bases = _checked_bases(query), _checked_bases(reference)
    if many_bases.shape[1:] != few_bases.shape[1:]:
        raise InputError(
            f"Systems with (order, pixels) of {many_bases.shape[1:]} and {few_bases.shape[1:]} "
            "cannot be compared. Use one order, and bring the frames to one size with --size or "
            "--crop."
        )
    many, few = _pad(query["transition"]), _pad(reference["transition"])
    order = many_bases.shape[1]
    height, width = max(1, _MANY // order), max(1, _FEW // order)
    if query is reference:  # narrow columns leave out more of the lower triangle
        width = min(width, max(m // 4, 8))
    logs = np.zeros((n, m))
    for left in range(0, m, width):
        columns = slice(left, left + width)
        bottom = min(left + width, n) if query is reference else n
        for top in range(0, bottom, height):
            rows = slice(top, min(top + height, bottom))
            logs[rows, columns] = _log_determinants(
                many[rows], many_bases[rows], few[columns], few_bases[columns]
            )
    distances = np.add.outer(query["volume"], reference["volume"]) - 2 * logs
    distances = distances.clip(0, _CAP_PER_STATE * order).astype(np.float32)
    return mirror(distances) if query is reference else distances


def _checked_bases(block: Mapping[str, np.ndarray]) -> np.ndarray:
    """Return a block's bases. The kernels trust the shapes, so they are checked here."""
    bases = np.ascontiguousarray(block["basis"], np.float32)
    if bases.ndim != 3 or np.shape(block["transition"]) != (*bases.shape[:2], bases.shape[1]):
        raise InputError("martin compares results of martin_form, stacked along a first axis.")
    return bases


def _pad(transitions: np.ndarray) -> np.ndarray:
    """Give systems of odd order an idle last state."""
    n, order, _ = transitions.shape
    padded = np.zeros((n, order + order % 2, order + order % 2))
    padded[:, :order, :order] = transitions
    return padded


def _log_determinants(
    many: np.ndarray, many_bases: np.ndarray, few: np.ndarray, few_bases: np.ndarray
) -> np.ndarray:
    _, order, outputs = many_bases.shape
    products = row_products(many_bases.reshape(-1, outputs), few_bases.reshape(-1, outputs))
    logs = np.empty((len(many), len(few)))
    fill_log_determinants(many, few, products, order, logs)
    return logs


def _paired_schur(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Find a real Schur form whose 2 x 2 blocks start on even rows, its rotation and its radius.

    Putting the complex eigenvalues first does that. LAPACK may refuse to swap eigenvalues that
    nearly coincide; the matrix is then nudged, by as little as will do.
    """
    from scipy.linalg.lapack import dgees

    nudged = matrix
    for size in np.logspace(-15, -8, 8):
        form, _, real, imaginary, rotation, _, info = dgees(
            lambda _, imaginary: imaginary != 0, nudged, sort_t=1
        )
        if not 0 < info <= len(matrix) and not form.diagonal(-1)[1::2].any():
            return np.ascontiguousarray(form), rotation, np.hypot(real, imaginary).max()
        noise = np.random.default_rng(0).standard_normal(matrix.shape)
        nudged = matrix + size * np.abs(matrix).max() * noise
    raise np.linalg.LinAlgError("The transition matrix's Schur form could not be ordered.")
