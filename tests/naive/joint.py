"""The joint learner's formulas, written plainly."""

import itertools

import numpy as np
from scipy.optimize import minimize


def max_pool(grid, dictionary, bounds):
    """Eqs. 4 and 13 for one grid; the null descriptor has the index -1."""
    responses = np.zeros((len(bounds), len(dictionary)))
    latent = np.full(responses.shape, -1)
    for region, ranges in enumerate(bounds):
        for place in itertools.product(*(range(*pair) for pair in ranges)):
            for k, word in enumerate(dictionary):
                score = grid[place].astype(float) @ word[:-1] + word[-1]
                if score > responses[region, k]:
                    responses[region, k] = score
                    latent[region, k] = np.ravel_multi_index(place, grid.shape[:3])
    return responses, latent


def hinge(scores, label):
    return max((y != label) + score - scores[label] for y, score in enumerate(scores))


def solve_margins(penalty, constraints, owners, cost, *, lower=None):
    """Minimise penalty/2 |x|² + cost Σξ under row @ x ≥ 1 - ξ[owner], with SLSQP."""
    size, n_slacks = constraints.shape[1], max(owners) + 1
    matrix = np.hstack([constraints, np.eye(n_slacks)[owners]])
    solution = minimize(
        lambda v: penalty / 2 * v[:size] @ v[:size] + cost * v[size:].sum(),
        np.r_[np.zeros(size), np.ones(n_slacks)],
        jac=lambda v: np.r_[penalty * v[:size], np.full(n_slacks, cost)],
        bounds=[(lower, None)] * size + [(0, None)] * n_slacks,
        constraints={"type": "ineq", "fun": lambda v: matrix @ v - 1, "jac": lambda v: matrix},
        method="SLSQP",
        options={"maxiter": 500, "ftol": 1e-9},
    )
    assert solution.success, solution.message
    return solution.fun


def hog_lbp_patch(image, top, left):
    """The 16-pixel patch at (top, left), which must not touch the image's edge."""
    image = image.astype(int)
    ring = [(-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1)]

    def changes(code):
        return sum((code >> i & 1) != (code >> (i + 1) % 8 & 1) for i in range(8))

    uniform = [code for code in range(256) if changes(code) <= 2]
    gradients, patterns = np.zeros((2, 2, 18)), np.zeros(59)
    for y, x in itertools.product(range(top, top + 16), range(left, left + 16)):
        dy, dx = image[y + 1, x] - image[y - 1, x], image[y, x + 1] - image[y, x - 1]
        apart = np.abs((np.degrees(np.arctan2(dy, dx)) - 20 * np.arange(18) + 180) % 360 - 180)
        gradients[(y - top) // 8, (x - left) // 8] += np.hypot(dy, dx) * (1 - apart / 20).clip(0)
        code = sum(2**i for i, (a, b) in enumerate(ring) if image[y + a, x + b] >= image[y, x])
        patterns[uniform.index(code) if code in uniform else 58] += 1
    return 255 * np.sqrt(np.r_[gradients.ravel() / (gradients.sum() + 256), patterns / 256])
