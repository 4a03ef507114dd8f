"""The stored clips that are nearest to one clip, or to each. Both go by one distance."""

import weakref
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NoReturn

import numpy as np

from ddlearn.clips import Clips
from ddlearn.compute.features import FeatureSet
from ddlearn.compute.scoring import map_blocks
from ddlearn.descriptors.blocks import Block
from ddlearn.descriptors.identity import key_of
from ddlearn.descriptors.protocol import Descriptor
from ddlearn.errors import InputError
from ddlearn.exploration.embedding import rows_of, scaled_sample
from ddlearn.exploration.nearest import nearest
from ddlearn.learn.linear import training
from ddlearn.learn.linear.folds import even_sample
from ddlearn.learn.linear.scaling import Scaling
from ddlearn.learn.search import squares_by_block
from ddlearn.parallel import Runner

# An exact search of all pairs holds every feature, and takes time with the square of the clips.
_MOST_FEATURES = 2**26
_MOST_CLIPS = 10_000
_TILE = 1024

# The scaling of each view's latest search, and what it was made with.
_SCALINGS: weakref.WeakKeyDictionary[Clips, tuple[str, Scaling]] = weakref.WeakKeyDictionary()


def can_learn_weights(clips: Clips) -> bool:
    """Tell whether every clip has a label, and each of two or more classes has two clips."""
    counts = clips.classes.values()
    return sum(counts) == len(clips) and len(counts) > 1 and min(counts) > 1


def distance_terms(
    clips: Clips, features: FeatureSet, query: np.ndarray, runner: Runner, seed: int
) -> np.ndarray:
    """Split the distance from one clip's features, shape (1, n_features), among the descriptors.

    Returns
    -------
    ndarray, shape (n_clips, n_descriptors)
        A row sums to the distance, and is in proportion to the descriptors' squared distances.
    """
    if query.shape != (1, sum(features.widths)):
        raise InputError("The clip gives other features than the store's. It has another size.")
    scaling = _scaling(clips, features, runner, seed)
    task = partial(_squares, features.descriptors, scaling, scaling(query))
    squares = map_blocks("nearest-neighbors", task, features.descriptions, features.slots, runner)
    distances = np.sqrt(squares.sum(axis=1, keepdims=True))
    return squares / np.where(distances > 0, distances, 1)


def nearest_to_each(
    clips: Clips, features: FeatureSet, k: int, runner: Runner, seed: int
) -> tuple[np.ndarray, np.ndarray] | None:
    """Return positions and distances (n, k) of each clip's nearest; None if there are too many."""
    if len(features) > min(_MOST_CLIPS, _MOST_FEATURES / sum(features.widths)):
        return None
    scaling, rows = _scaling(clips, features, runner, seed), features.take()
    for strip in np.split(rows, range(_TILE, len(rows), _TILE)):
        strip[:] = scaling(strip)
    return nearest(rows, k, runner, tile=_TILE)


def _scaling(clips: Clips, features: FeatureSet, runner: Runner, seed: int) -> Scaling:
    """Return the scaling under which distance is Euclidean, weighted if the labels allow it."""
    made_with = repr(([key_of(descriptor) for descriptor in features.descriptors], seed))
    if clips not in _SCALINGS or _SCALINGS[clips][0] != made_with:
        if can_learn_weights(clips):
            scaling = _learned_scaling(clips, features, seed)
        else:
            scaling = scaled_sample(features, runner, np.random.default_rng(seed))[0]
        _SCALINGS[clips] = made_with, scaling
    return _SCALINGS[clips][1]


def _learned_scaling(clips: Clips, features: FeatureSet, seed: int) -> Scaling:
    """Learn the descriptors' weights as `fit` does, on as many clips as it makes choices on."""
    codes = np.unique(clips.labels, return_inverse=True)[1]
    sample = even_sample(codes, training.SAMPLE, np.random.default_rng(seed))
    codes = np.unique(codes[sample], return_inverse=True)[1]
    groups = None if clips.groups is None else clips.groups[sample]
    rows, options = _Sample(features.select(sample)), training.Options(seed=seed)
    trained = training.train(rows, codes, groups, np.bincount(codes), options)
    roots = np.repeat(np.sqrt(trained.chosen.weights), features.widths).astype(np.float32)
    return replace(trained.scaling, factors=trained.scaling.factors * roots)


@dataclass
class _Sample:
    """Rows for `training.train`, so few that it reads them whole."""

    features: FeatureSet

    @property
    def widths(self) -> list[int]:
        return self.features.widths

    def take(self, positions: np.ndarray) -> np.ndarray:
        return self.features.take(positions)

    def sums(self, *_: object) -> NoReturn:
        raise AssertionError("only sets larger than a sample are summed")


def _squares(
    descriptors: list[Descriptor], scaling: Scaling, query: np.ndarray, blocks: Sequence[Block]
) -> np.ndarray:
    return squares_by_block(scaling(rows_of(descriptors, blocks)), query, scaling.widths)
