"""Cell statistics, pooling and alarms, one value at a time."""

import math

import cv2
import numpy as np

from ddlearn.cells.descriptors import gabor_filters


def points(frames):
    """The cell, weight, pixel and patches of each changed quarter of the last frame."""
    before, now = frames[-2].astype(int), frames[-1].astype(int)
    ratios = sorted((now.clip(1) / before.clip(1))[4::8, 4::8].flat)
    gain = np.float32(min(max(ratios[len(ratios) // 2], 0.8), 1.2))
    relit = np.minimum(np.rint(frames[-2] * gain), 255)
    is_explained = (now - before) * (now - relit) <= 0
    change = np.where(is_explained, 0, np.minimum(abs(now - before), abs(now - relit))).astype(int)
    votes = (np.clip(change - 3, 0, 20) * 255 // 20).astype(np.uint8)
    around = cv2.blur(votes, (5, 5))
    pyramids = [[f, cv2.pyrDown(f), cv2.pyrDown(cv2.pyrDown(f))] for f in frames[-4:]]
    found = []
    for top in range(0, votes.shape[0], 8):
        for left in range(0, votes.shape[1], 8):
            mean = round(votes[top : top + 8, left : left + 8].mean())
            if mean <= 3:
                continue
            y, x = np.add(divmod(around[top : top + 8, left : left + 8].argmax(), 8), (top, left))
            patches = []
            for scale in range(3):
                volume = np.array([pyramid[scale] for pyramid in pyramids], int)
                row = min(max(y // 2**scale - 2, 0), volume.shape[1] - 5)
                column = min(max(x // 2**scale - 2, 0), volume.shape[2] - 5)
                patches.append(
                    np.diff(volume[:, row : row + 5, column : column + 5], axis=0).ravel()
                )
            cell = top // 16 * (votes.shape[1] // 16) + left // 16
            turn = [[0, 1], [3, 2]][top // 8 % 2][left // 8 % 2]
            found.append((turn, cell, mean / 1020, (y, x), patches))
    turns = 1 if len(found) <= 160 else 2 if len(found) <= 320 else 4
    return [
        (cell, turns * weight, pixel, patches)
        for turn, cell, weight, pixel, patches in found
        if turn % turns == (len(frames) - 1) % turns
    ]


def _tent(position, middle, period=math.inf):
    gap = abs(position - middle) % period
    return max(1 - min(gap, period - gap), 0)


def flow(steps):
    sums = np.zeros((np.prod(steps.shape), 4, 8))
    for cell, weight, (across, down) in zip(*steps.points[:3], strict=True):
        speed = min(math.log(max(math.hypot(across, down) / 0.35, 1), 1.6), 7)
        turn = math.atan2(down, across) / (math.pi / 2)
        for direction, step in np.ndindex(4, 8):
            sums[cell, direction, step] += (
                weight / 4 * _tent(turn, direction, 4) * _tent(speed, step)
            )
    return 128 * np.sqrt(sums).reshape(*steps.shape, 32)


def peaks(steps):
    best = np.zeros((np.prod(steps.shape), 3, 16))
    for cell, patches in zip(steps.points.cell, steps.points.changes.astype(float), strict=True):
        for scale, number in np.ndindex(3, 32):
            length = math.sqrt(patches[scale] @ patches[scale] + 75 * 1.5**2)
            match = abs(patches[scale] @ gabor_filters()[:, number]) / 127 / length
            best[cell, scale, number % 16] = max(best[cell, scale, number % 16], 24 * match)
    return best.reshape(*steps.shape, 48)


def coherence(steps):
    sums = np.zeros((np.prod(steps.shape), 4, 5))
    for cell, weight, _, residual, changes, _ in zip(*steps.points, strict=True):
        patches = changes.reshape(3, 3, 25).astype(float)
        positions = [4 + 1.5 * math.log2((residual + 0.5) / (np.abs(patches[0, 2]).mean() + 0.5))]
        for _, earlier, later in patches:
            cosine = earlier @ later / math.sqrt((earlier @ earlier) * (later @ later) + 2500)
            positions.append(2 + 2 * cosine)
        for row, middle in np.ndindex(4, 5):
            sums[cell, row, middle] += weight / 4 * _tent(min(max(positions[row], 0), 4), middle)
    return 128 * np.sqrt(sums).reshape(*steps.shape, 20)


def colour(steps):
    sums = np.zeros((np.prod(steps.shape), 8))
    for cell, weight, pixel in zip(*steps.points[:2], steps.points.colour.tolist(), strict=True):
        blue, red = pixel[1] - 128, pixel[2] - 128
        vivid = min(max((math.hypot(blue, red) - 4) / 40, 0), 1)
        hues = [vivid * _tent(math.atan2(red, blue) / (math.pi / 3), hue, 6) for hue in range(6)]
        greys = [(1 - vivid) * (1 - pixel[0] / 255), (1 - vivid) * pixel[0] / 255]
        sums[cell] += weight / 4 * np.array(hues + greys)
    return 128 * np.sqrt(sums).reshape(*steps.shape, 8)


def appearance(steps):
    values = np.zeros((*steps.shape, 7))
    for step, y, x in np.ndindex(steps.shape):
        cell = steps.grey[step, 16 * y : 16 * y + 16, 16 * x : 16 * x + 16]
        half = cell.reshape(8, 2, 8, 2).mean(axis=(1, 3))
        a, b, c, d = half[::2, ::2], half[::2, 1::2], half[1::2, ::2], half[1::2, 1::2]
        edges = [math.sqrt(4 * np.abs(p - q).mean()) for p, q in [(a, b), (a, d), (a, c), (b, c)]]
        chroma = steps.chroma[step, :, 8 * y : 8 * y + 8, 8 * x : 8 * x + 8].mean(axis=(1, 2))
        values[step, y, x] = [cell.mean() / 4, *chroma / 4, *edges]
    return values


def pool(values, boxes, reducer):
    reduce = {
        "max": lambda cells: cells.max(axis=(1, 2)),
        "mean": lambda cells: cells.mean(axis=(1, 2)),
        "mean square": lambda cells: (cells**2).mean(axis=(1, 2)),
    }[reducer]
    return np.stack(
        [reduce(values[:, y : y + h, x : x + w].astype(float)) for x, y, w, h in boxes], 1
    )


def runs(values, level, gap):
    """Each alarm's first step, the step after its last, and its highest."""
    found = []
    for step, value in enumerate(values):
        if value < level:
            continue
        if not found or step - found[-1][1] > gap:
            found.append([step, step, step])
        found[-1][1] = step + 1
        if value > values[found[-1][2]]:
            found[-1][2] = step
    return found
