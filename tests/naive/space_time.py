"""The space-time descriptors in plain NumPy and SciPy, in grey levels and floating point."""

import numpy as np
from scipy.ndimage import correlate1d

AXES = np.eye(3, dtype=int)
RING = [(0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0), (1, 1)]
OCTAVES = [0.5, 1.5, 3.5, 7.5, 15.5, 31.5, 63.5]


def smooth(volume, axes=(0, 1, 2)):
    for axis in axes:
        volume = correlate1d(volume, [0.25, 0.5, 0.25], axis, mode="nearest")
    return np.floor(volume * 64 + 0.5) / 64


def pyramid(frames, scales):
    volumes = [frames.astype(float), smooth(frames.astype(float))]
    while len(volumes) < scales:
        volumes.append(smooth(volumes[-1][:, ::2, ::2]))
    return volumes[:scales]


def shifted(volume, step):
    return np.roll(volume, np.negative(step), (0, 1, 2))[1:-1, 1:-1, 1:-1]


def first_derivatives(volume):
    return [shifted(volume, axis) - shifted(volume, -axis) for axis in AXES]


def lbp_top_codes(volume):
    """Uniform patterns are numbered by their count of ones, then by where the run starts."""
    planes = []
    for u, v in [(1, 2), (0, 2), (0, 1)]:
        centre = shifted(volume, (0, 0, 0))
        bits = np.array([shifted(volume, a * AXES[u] + b * AXES[v]) >= centre for a, b in RING])
        starts, ones = bits & ~np.roll(bits, 1, axis=0), bits.sum(axis=0)
        uniform = 1 + 8 * (ones - 1) + -starts.argmax(axis=0) % 8
        planes.append(
            np.select([starts.sum(axis=0) > 1, ones == 0, ones == 8], [58, 0, 57], uniform)
        )
    return planes, 59


def jet_codes(volume):
    first, centre = first_derivatives(volume), shifted(volume, (0, 0, 0))
    second = [shifted(volume, axis) + shifted(volume, -axis) - 2 * centre for axis in AXES]
    clear = np.abs(first).sum(axis=0) / 4
    digits = [1 + (np.sign(d) * (np.abs(d) > clear)).astype(int) for d in first + second]
    return [np.ravel_multi_index(digits, (3,) * 6)], 729


def energy_codes(volume):
    digits = np.digitize(np.abs(first_derivatives(volume)), OCTAVES)
    return [np.ravel_multi_index(tuple(digits), (8, 8, 8))], 512


def flow_codes(volume):
    dt, dy, dx = first_derivatives(volume)
    sign, strength = np.where(dt > 0, -1, 1), np.sqrt(dy**2 + dx**2)
    angle = np.where(strength > 0, np.arctan2(sign * dy, sign * dx), 0)
    direction = np.rint(angle / (np.pi / 4)).astype(int) % 8
    speed = np.digitize(np.abs(dt) / (strength + 0.5), 2.0 ** np.arange(-4, 3))
    return [64 * direction + 8 * speed + np.digitize(strength, OCTAVES)], 512


def histograms(frames, coder, *, scales=1, grid=1, aligned=False):
    """Shares, one row per cell, or one in all if `aligned`."""
    coded = [coder(volume) for volume in pyramid(frames, scales)]
    cells = []
    for row, column in np.ndindex(grid, grid):
        for planes, n_bins in coded:
            for codes in planes:
                ys, xs = (np.arange(grid + 1) * side // grid for side in codes.shape[1:])
                cell = codes[:, ys[row] : ys[row + 1], xs[column] : xs[column + 1]]
                cells.append(np.bincount(cell.ravel(), minlength=n_bins) / cell.size)
    rows = np.reshape(cells, (1 if aligned else grid**2, -1))
    return rows / rows.sum(axis=1, keepdims=True)


def least_hellinger(a, b):
    return min(np.sqrt(((np.sqrt(p) - np.sqrt(q)) ** 2).sum() / 2) for p in a for q in b)


def variogram(frames, bands):
    volume, changes = frames.astype(float), []
    for band in range(bands):
        coarse = smooth(volume, (1, 2))
        detail = volume if band == bands - 1 else volume - coarse
        lags = np.minimum([1, 2, 3, 4, 6, 8, 12, 16], len(frames) - 1)
        changes.append([np.abs(detail[lag:] - detail[:-lag]).mean() for lag in lags])
        volume = coarse[:, ::2, ::2]
    logs = np.log(np.add(changes, 0.05))
    return logs - logs.mean()
