"""From thousands of features a clip to a point small enough to hold for every clip."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ddlearn.compute.features import FeatureSet
from ddlearn.compute.scoring import map_blocks
from ddlearn.descriptors.blocks import Block, features_of
from ddlearn.descriptors.protocol import Descriptor
from ddlearn.learn.linear.scaling import Scaling
from ddlearn.parallel import Runner

# Up to this many clips, the points keep every distance.
EXACT_UP_TO = 1024
_PRINCIPAL, _RANDOM = 96, 32


def embed(
    features: FeatureSet, runner: Runner, seed: int, *, sample: int = EXACT_UP_TO
) -> np.ndarray:
    """Return a point for each clip, such that distances are those between their features.

    Features are scaled as the classifier scales them, and the points are centred and of mean
    squared length 1. With more than `sample` clips, distances are estimates: the sample's main
    principal components are kept, and the rest is projected at random. Dropping the rest would
    hide an outlier, which is odd in just the ways that the sample does not vary.

    Returns
    -------
    ndarray of float32, shape (n, n_dimensions)
    """
    rng = np.random.default_rng(seed)
    scaling, rows = scaled_sample(features, runner, rng, sample)
    squares, directions = np.linalg.eigh((rows @ rows.T).astype(np.float64))
    kept = np.flatnonzero(squares > 1e-7 * squares[-1])[::-1]
    if len(features) <= sample:
        kept = kept if len(kept) else np.zeros(1, int)  # all the clips are the same
        return np.ascontiguousarray(directions[:, kept] * squares[kept].clip(0) ** 0.5, np.float32)

    kept = kept[:_PRINCIPAL]
    principal = rows.T @ (directions[:, kept] / np.sqrt(squares[kept])).astype(np.float32)
    rest = rng.standard_normal((len(principal), _RANDOM), np.float32) / _RANDOM**0.5
    rest -= principal @ (principal.T @ rest)
    project = partial(_project, features.descriptors, scaling, np.hstack([principal, rest]))
    return map_blocks("project", project, features.descriptions, features.slots, runner)


def scaled_sample(
    features: FeatureSet, runner: Runner, rng: np.random.Generator, size: int = EXACT_UP_TO
) -> tuple[Scaling, np.ndarray]:
    """Return the scaling under which each descriptor counts equally, and its sample, scaled."""
    slots = features.slots[np.sort(rng.permutation(len(features))[:size])]
    read = partial(rows_of, features.descriptors)
    rows = map_blocks("sample", read, features.descriptions, slots, runner)
    scaling = Scaling.fit(rows, features.widths)
    scaling = replace(scaling, factors=scaling.factors / len(features.descriptors) ** 0.5)
    return scaling, scaling(rows)


def rows_of(descriptors: list[Descriptor], blocks: Sequence[Block]) -> np.ndarray:
    """Return the features, shape (n, n_features), of a block for each descriptor."""
    return np.hstack(list(map(features_of, descriptors, blocks)))


def _project(
    descriptors: list[Descriptor], scaling: Scaling, projection: np.ndarray, blocks: Sequence[Block]
) -> np.ndarray:
    return scaling(rows_of(descriptors, blocks)) @ projection
