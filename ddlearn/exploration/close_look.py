"""Telling a copy from a clip in which much the same happens, by the frames themselves.

Two people who take one path change the picture alike, and so do two empty scenes in which only a
burnt-in clock ticks. But somewhere in the picture, such clips differ as much as either changes.
"""

import cv2
import numpy as np

_SIDE = 64
_MOST_FRAMES = 2048
_MOMENTS = np.array([0.35, 0.5, 0.65])  # far enough from the ends to be in a trimmed copy
_TONE_TERMS = 4
# How many cells of the picture an overlay, such as a clock or a logo, is taken to cover at most.
_OVERLAY_CELLS = _SIDE * _SIDE // 16


def miniature(frames: np.ndarray) -> np.ndarray:
    """Shrink uint8 frames (time, height, width) to what the other functions here take."""
    kept = frames[:: -(-len(frames) // _MOST_FRAMES)]
    return np.stack([cv2.resize(f, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA) for f in kept])


def relative_difference(first: np.ndarray, second: np.ndarray) -> float:
    """Return how much two miniatures differ at their most alike, over how much one changes.

    Both are measured where they are greatest in the picture. A copy gives nearly 0.
    """
    first, second = sorted((first, second), key=len)  # the faster rate has the slower's frames
    patterns = second.reshape(len(second), -1).astype(np.float32)
    patterns -= patterns.mean(axis=1, keepdims=True)
    patterns /= np.linalg.norm(patterns, axis=1, keepdims=True) + 1e-3
    moments = first[(_MOMENTS * len(first)).astype(int)]
    nearest = second[(patterns @ moments.reshape(len(moments), -1).T).argmax(axis=0)]
    between = np.median([_difference(*pair) for pair in zip(moments, nearest, strict=True)])
    ends = (first[0], first[-1])
    within = max(_difference(moment, end) for moment in moments for end in ends)
    return float(between / max(within, 1.0))


def changes_widely(clip: np.ndarray) -> bool:
    """Tell whether most of the change in a miniature lies outside any overlay."""
    variances = np.sort(clip.var(axis=0, dtype=np.float32), axis=None)
    return bool(variances[-_OVERLAY_CELLS:].sum() < variances.sum() / 2)


def _difference(first: np.ndarray, second: np.ndarray) -> float:
    """Return the grey levels by which two frames differ in their least alike spot, tone apart."""
    worst = []
    for source, target in ((first, second), (second, first)):  # brightening clips, one way only
        tones = np.vander(source.ravel() / 128 - 1, _TONE_TERMS)
        fitted = tones @ np.linalg.lstsq(tones, target.ravel().astype(float), rcond=None)[0]
        worst.append(cv2.blur(np.square(target - fitted.reshape(target.shape)), (3, 3)).max())
    return float(np.sqrt(min(worst)))
