"""Choosing a threshold from the scores of footage that was held out."""

import numpy as np

from ddlearn.detection.alarms import GAP
from ddlearn.detection.scoring import LOWEST

_TAIL = 10  # peaks


def peaks_of(values: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """Return the scores of the counted steps that top their neighbours: the possible alarms."""
    reach = GAP + 1
    padded = np.pad(values, reach, constant_values=-np.inf)
    around = np.lib.stride_tricks.sliding_window_view(padded, 2 * reach + 1)
    return values[counted & (around.argmax(axis=1) == reach) & (values > LOWEST)]


def level_for_fewest_errors(events: np.ndarray, background: np.ndarray, spread: float) -> float:
    """Return the score at which misses and false alarms together are fewest.

    Each score is blurred by `spread`, so that the level keeps its distance from both sides. If
    that would miss most events, the level with the best F1 is taken, which never gives up.
    """
    from scipy.special import expit

    rivals = np.sort(background)[-(20 * len(events) + 200) :]
    low = min(events.min(), rivals.max(initial=events.min() - 8 * spread))
    levels = np.linspace(low - spread, events.max(), 400)[:, None]
    found = expit((events - levels) / spread).sum(axis=1)
    false = expit((rivals - levels) / spread).sum(axis=1)
    best = np.argmax(found - false)
    if found[best] < len(events) / 2:
        best = np.argmax(found / (found + false + len(events)))
    return float(levels[best, 0])


def level_for_rate(peaks: np.ndarray, allowed: float, least_scale: float) -> float:
    """Return the score that `allowed` of the peaks would pass, in as much footage again.

    Below one peak this is a projection: the highest peaks are taken to thin out exponentially,
    by no less than `least_scale` for each factor of e.
    """
    ordered = np.sort(peaks)[::-1]
    if not len(ordered):
        return 0.0
    if allowed >= 1:
        return float(np.interp(allowed, np.arange(1, len(ordered) + 1), ordered)) + 1e-4
    tail = ordered[: _TAIL + 1]
    # This form allows for the error in a slope that so few peaks give.
    factor = (len(tail) / allowed) ** (1 / max(len(tail) - 1, 1)) - 1
    projected = tail[-1] + factor * np.sum(tail - tail[-1])
    return float(max(projected, ordered[0] - least_scale * np.log(allowed)))
