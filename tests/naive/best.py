"""The descriptors of `best`, one voxel at a time."""

import itertools
import math

import cv2
import numpy as np
from scipy import ndimage

from ddlearn.descriptors._derivatives import _SHAPE_OF_CODE, N_SHAPES
from ddlearn.descriptors.peaks import _filters


def shrink(frames, side):
    height, width = frames.shape[1:]
    factor = min(side / min(height, width), 1)
    size = round(width * factor), round(height * factor)
    return np.array([cv2.resize(frame, size, interpolation=cv2.INTER_AREA) for frame in frames])


def steady(frames, path):
    """Slide each frame back to the middle of `path` (time, 2), and cut off the margins."""
    path = path - (path.max(axis=0) + path.min(axis=0)) / 2
    across, down = np.rint(path.max(axis=0)).astype(int)
    height, width = frames.shape[1:]
    slid = [
        ndimage.shift(frame.astype(float), (-dy, -dx), order=1, mode="nearest")
        for frame, (dx, dy) in zip(frames, path, strict=True)
    ]
    return np.array(slid)[:, down : height - down, across : width - across]


def blur(volume, taps):
    for axis in (1, 2):
        volume = ndimage.convolve1d(volume, np.divide(taps, sum(taps)), axis, mode="mirror")
    return volume


def pyramid(frames):
    scales = [frames.astype(float)]
    for _ in range(2):
        scales.append(blur(scales[-1], [1, 4, 6, 4, 1])[:, ::2, ::2])
    return scales


def roots(counts, epsilon=0):
    return np.sqrt(counts.ravel() / (counts.sum() + epsilon))


def derivatives(volume, t, y, x):
    at = volume.item
    pairs = [
        (at(t - 1, y, x), at(t + 1, y, x)),
        (at(t, y - 1, x), at(t, y + 1, x)),
        (at(t, y, x - 1), at(t, y, x + 1)),
    ]
    return [b - a for a, b in pairs], [a + b - 2 * at(t, y, x) for a, b in pairs]


def shape_of(first, second, noise=0):
    clear, code = sum(map(abs, first)) / 4 + noise, 0
    for derivative in first + second:
        code = 3 * code + (2 if derivative > clear else 0 if derivative < -clear else 1)
    return _SHAPE_OF_CODE[code]


def bin_of(size, edges):
    return sum(size >= edge for edge in edges)


def compass(down, across):
    return math.floor(math.degrees(math.atan2(down, across)) / 45 + 0.5) % 8


def voters(change, noise, full_vote, budget):
    """Yield every n-th changing voxel off the frame's edge, with n times its vote."""
    found = np.argwhere(change[:, 1:-1, 1:-1] > noise) + np.array([0, 1, 1])
    every = len(found) // budget + 1
    for at in map(tuple, found[::every].tolist()):
        yield at, every * min(change[at] - noise, full_vote)


def peaks(coarse):
    scales = []
    for volume in pyramid(coarse):
        height, width = volume.shape[1:]
        changes = np.pad(np.diff(volume, axis=0), [(0, 0), (2, 2), (2, 2)])
        step, best = 2 if height * width > 320 else 1, []
        for t in range(len(changes) - 2):
            places = itertools.product(range(0, height, step), range(0, width, step))
            patches = [changes[t : t + 3, y : y + 5, x : x + 5].ravel() for y, x in places]
            liveliest = sorted(patches, key=lambda patch: -patch @ patch)[:80]
            matches = [abs(p @ _filters()) / np.sqrt(p @ p + 75 * 1.5**2) for p in liveliest]
            best.append(np.max(matches, axis=0))
        pooled = np.mean(best, axis=0), np.max(best, axis=0) / 2
        scales.append([(both[:64] + both[64:]) / 2 for both in pooled])
    return np.swapaxes(scales, 0, 1)


def change(fine):
    scales = []
    for volume in pyramid(fine):
        votes, now = np.zeros(N_SHAPES), volume[1:-1]
        amount = abs(now - volume[:-2]) + abs(now - volume[2:])
        for (t, y, x), vote in voters(amount, 4, 30, 1500 * len(volume)):
            votes[shape_of(*derivatives(volume, t + 1, y, x))] += vote
        scales.append(roots(votes, 60))
    return np.array(scales)


def kinematics(coarse):
    frames = shrink(coarse, int(min(coarse.shape[1:]) * (2500 / coarse[0].size) ** 0.5))
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    search.setFinestScale(0)
    flow = np.array([search.calc(a, b, None) for a, b in itertools.pairwise(frames)])
    amount = abs(np.diff(frames.astype(float), axis=0))[:-1]
    turns, boundaries = np.zeros((4, 6, 8)), np.zeros((2, 4, 3, 8))
    for (t, y, x), vote in voters(amount, 2, 15, 600 * len(amount)):
        u, v = flow[t, y, x].tolist()
        mirror = -1 if u < 0 else 1
        tilt = math.atan2(abs(u), v) / (math.pi + 1e-6)
        row = min(max(round(y + v), 0), flow.shape[1] - 1)
        column = min(max(round(x + u), 0), flow.shape[2] - 1)
        next_u, next_v = flow[t + 1, row, column]
        speed = bin_of(math.hypot(u, v), [0.25, 0.5, 1])
        turns[speed, int(6 * tilt), compass(next_v, mirror * next_u)] += vote
        du_dy, dv_dy = flow[t, y + 1, x] - flow[t, y - 1, x]
        du_dx, dv_dx = flow[t, y, x + 1] - flow[t, y, x - 1]
        for kind, (dy, dx) in enumerate([(mirror * du_dy, du_dx), (dv_dy, mirror * dv_dx)]):
            size = bin_of(math.hypot(dy, dx), [0.1, 0.2, 0.4])
            boundaries[kind, size, int(3 * tilt), compass(dy, dx)] += vote
    return np.array([roots(turns, 60), roots(boundaries, 60)])


def texture_and_layout(volumes, moments, voxels_a_moment, noise=0):
    """Count the voxels of an even lattice, at the frames `moments` of each scale's volume."""
    texture, layout = [], []
    for volume in volumes:
        shapes, sizes, cells = np.zeros(N_SHAPES), np.zeros((5, 5, 5)), np.zeros((3, 3, 8, 4))
        step = math.ceil(math.sqrt(volume[0].size / voxels_a_moment))
        rows, columns = (range(1, side - 1, step) for side in volume.shape[1:])
        for t, (i, y), (j, x) in itertools.product(moments, enumerate(rows), enumerate(columns)):
            first, second = derivatives(volume, t, y, x)
            shapes[shape_of(first, second, noise)] += 1
            sizes[*(bin_of(abs(d) + 0.5, [2, 4, 8, 16]) for d in first)] += 1
            dt, dy, dx = first
            direction = (compass(dy, dx) + 4 * (dt > noise)) % 8
            speed = math.sqrt(max(abs(dt) - noise, 0) / (math.hypot(dy, dx) + 0.5))
            cell = 3 * i // len(rows), 3 * j // len(columns)
            cells[*cell, direction, bin_of(speed, [0.35, 0.7, 1.4])] += 1
        texture.append(np.concatenate([roots(shapes), roots(sizes)]))
        layout.append(roots(cells))
    return np.array(texture), np.array(layout[:2])
