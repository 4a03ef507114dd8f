"""The elementary distances between regions, for what is unusual and for what is alike.

Each is the Euclidean distance between vectors that are zero where nothing moves.
"""

import numpy as np

from ddlearn.cells.descriptors import APPEARANCE, COLOUR, DESCRIPTORS, FLOW, PEAKS
from ddlearn.cells.grid import Cells, sliced
from ddlearn.cells.pooling import Regions, pool

DISTANCES = ("motion", "texture", "appearance", "colour")
NAMES = tuple(DESCRIPTORS)

_HEADING = 0.3  # how much left against right counts
_FAINT = 0.05  # of a region: less change than this says little about texture and appearance


def elementary_vectors(cells: Cells, regions: Regions) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return which regions move, (steps, regions), and each distance's vectors (n, k) for those."""
    busy = cells["flow"].any(axis=(1, 2, 3))
    pooled = pool(sliced(cells, busy), regions, NAMES)
    moves = np.zeros((len(busy), len(regions.boxes)), bool)
    moves[busy] = pooled["flow"].any(axis=-1)
    flow, peaks, colour, appearance = (pooled[name][moves[busy]] for name in NAMES)
    amounts = FLOW.finish(flow)
    total = np.einsum("nk,nk->n", amounts, amounts)[:, None]
    clarity = np.sqrt(total / (total + np.float32(_FAINT)))
    return (
        moves,
        [
            np.hstack([amounts, np.float32(_HEADING) * FLOW.heading(flow)]),
            PEAKS.finish(peaks) * clarity,
            APPEARANCE.finish(appearance)[:, 3:] * clarity,  # edges, which light changes least
            COLOUR.finish(colour)[:, :-2],  # hues
        ],
    )
