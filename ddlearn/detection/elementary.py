"""The elementary distances by which a place can be unusual.

Each is the Euclidean distance between vectors that are zero where nothing moves, so a shadow
that creeps or a light that fades is no event.
"""

from typing import NamedTuple

import numpy as np

from ddlearn.cells.descriptors import APPEARANCE, COLOUR, FLOW, PEAKS
from ddlearn.cells.grid import Cells, sliced
from ddlearn.cells.pooling import Regions, pool


class Distance(NamedTuple):
    """One way of comparing a place with what is usual.

    Attributes
    ----------
    name : str
    averaged : int
        Its vectors are means over this many steps. That brings out a texture which stays, against
        somebody who walks through.
    steady : int
        It is then the median over this many steps. A clock's tick or a glitch is briefer.
    cost_of_a_cell : float
        What it adds for each cell between a place and the nearest one where a word was seen.
    least_reach : float
        What is usual reaches at least this far, even if the footage was perfectly still.
    share : float
        How many of the false alarms it may raise, in proportion to the others.
    """

    name: str
    averaged: int
    steady: int
    cost_of_a_cell: float
    least_reach: float
    share: float


DISTANCES = (
    Distance("motion", 1, 3, 0.02, 0.12, 0.4),
    Distance("texture", 7, 1, 0.1, 0.5, 1.0),
    Distance("appearance", 7, 1, 0.05, 0.35, 0.2),
    Distance("colour", 7, 1, 0.02, 0.07, 0.2),
)
NAMES = ("flow", "peaks", "colour", "appearance")
REACH = 4
"""Steps on each side that a step's distances depend on: three, and one to see the light change."""

_HEADING = 0.3  # how much left against right counts
# With less of a place changing than this, its patterns and its look say little about what moves.
_FAINT_PATTERN, _FAINT_LOOK = 0.05, 0.01
_LIGHT_CHANGE = 0.6  # of the cells, net, that grow lighter or darker at once


def elementary_vectors(cells: Cells, regions: Regions) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return, for each distance, its vectors (steps, places, k) and which steps (steps,) count.

    The steps are all but `REACH` at each end, and those that its median needs beside them. A step
    does not count if the light changes in it, or if the whole picture stands still.
    """
    counts = cells["flow"][1:-1].any(axis=(1, 2, 3)) & ~light_changes(cells["appearance"])
    pooled = pool(sliced(cells, np.flatnonzero(counts) + 1), regions, NAMES)
    found = []
    for distance, own in zip(DISTANCES, _step_vectors(pooled), strict=True):
        vectors = np.zeros((len(counts), *own.shape[1:]), np.float32)
        vectors[counts] = own
        spare = REACH - 1 - distance.averaged // 2 - distance.steady // 2
        length = len(counts) - 2 * spare - distance.averaged + 1
        lags = [slice(spare + lag, spare + lag + length) for lag in range(distance.averaged)]
        total, number = vectors[lags[0]].copy(), np.sum([counts[lag] for lag in lags], axis=0)
        for lag in lags[1:]:
            total += vectors[lag]
        is_enough = 2 * number > distance.averaged
        total /= np.where(is_enough, number, np.inf).astype(np.float32)[:, None, None]
        found.append((total, is_enough))
    return found


def light_changes(appearance: np.ndarray) -> np.ndarray:
    """Tell, for all steps but the first and last, if the whole picture grows lighter or darker."""
    luma = appearance[..., 0].reshape(len(appearance), -1).astype(np.int16)
    jumps = np.abs(np.sign(np.diff(luma, axis=0)).mean(axis=1)) > _LIGHT_CHANGE
    return jumps[:-1] | jumps[1:]


def _step_vectors(pooled: dict[str, np.ndarray]) -> list[np.ndarray]:
    amounts = FLOW.finish(pooled["flow"])
    total = np.einsum("spk,spk->sp", amounts, amounts)[..., None]
    motion = np.concatenate([amounts, _HEADING * FLOW.heading(pooled["flow"])], axis=-1)
    patterns = PEAKS.finish(pooled["peaks"]) * np.sqrt(total / (total + _FAINT_PATTERN))
    hues, look = COLOUR.finish(pooled["colour"])[..., :-2], APPEARANCE.finish(pooled["appearance"])
    # Brightness and tint are taken against the rest of the picture, which the same light falls on.
    look[..., :3] -= np.sort(look[..., :3], axis=1)[:, look.shape[1] // 2, None]
    look *= np.sqrt(total / (total + _FAINT_LOOK))
    appearance = np.concatenate([look[..., :1], 2 * look[..., 3:]], axis=-1)
    tint = look[..., 1:3]
    texture = np.concatenate([motion, patterns / 2, 2 * hues, tint, appearance], axis=-1)
    colour = np.concatenate([tint, hues / np.sqrt(total + _FAINT_PATTERN) / 2], axis=-1)
    return [motion, texture, appearance, colour]
