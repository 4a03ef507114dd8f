"""The stored clips that are nearest to one clip, or to each. Both go by one distance."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ddlearn.compute.features import FeatureSet
from ddlearn.compute.scoring import map_blocks
from ddlearn.descriptors.blocks import Block
from ddlearn.errors import InputError
from ddlearn.exploration.embedding import EXACT_UP_TO, rows_of, scaled_sample
from ddlearn.exploration.nearest import nearest
from ddlearn.learn.linear.scaling import Scaling
from ddlearn.learn.search import squares_by_block
from ddlearn.parallel import Runner

# An exact search of all pairs holds every feature, and takes time with the square of the clips.
_MOST_FEATURES = 2**26
_MOST_CLIPS = 10_000
_TILE = 1024


def distance_terms(
    features: FeatureSet, query: np.ndarray, runner: Runner, seed: int
) -> np.ndarray:
    """Split the distance from one clip's features to each clip's among the descriptors.

    Returns
    -------
    ndarray, shape (n_clips, n_descriptors)
        A row sums to the distance, and is in proportion to the descriptors' squared distances.
    """
    if query.shape != (1, sum(features.widths)):
        raise InputError("The clip gives other features than the store's. It has another size.")
    scaling, sample = scaled_sample(features, runner, np.random.default_rng(seed))
    if len(sample) == len(features):
        squares = squares_by_block(sample, scaling(query), features.widths)
    else:
        task = partial(_squares, features.descriptors, scaling, scaling(query))
        stored = features.descriptions
        squares = map_blocks("nearest-neighbors", task, stored, features.slots, runner)
    distances = np.sqrt(squares.sum(axis=1, keepdims=True))
    return squares / np.where(distances > 0, distances, 1)


def nearest_to_each(
    features: FeatureSet, points: np.ndarray, k: int, runner: Runner, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions and distances, each (n, k), of every clip's nearest others.

    `points` are what `embed` gave. Where they only estimate distances, the features themselves are
    searched, unless they are too many.
    """
    is_small = len(features) <= min(_MOST_CLIPS, _MOST_FEATURES / sum(features.widths))
    if len(features) <= EXACT_UP_TO or not is_small:
        return nearest(points, k, runner)
    scaling = scaled_sample(features, runner, np.random.default_rng(seed))[0]
    rows = features.take()
    for strip in np.split(rows, range(_TILE, len(rows), _TILE)):
        strip[:] = scaling(strip)
    return nearest(rows, k, runner, tile=_TILE)


def _squares(
    descriptors: list[Any], scaling: Scaling, query: np.ndarray, blocks: Sequence[Block]
) -> np.ndarray:
    return squares_by_block(scaling(rows_of(descriptors, blocks)), query, scaling.widths)
