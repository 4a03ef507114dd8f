"""Finding the descriptors that know nothing of the classes."""

import numpy as np

from ddlearn.learn.pegasos.pairs import Pairs

_DRAWS = 64
_STANDARD_ERRORS = 3.0


def informative(pairs: Pairs, rng: np.random.Generator) -> np.ndarray:
    """Mark the descriptors (d,) that put a random classmate before a random other item.

    Nearest classmates would not do: some are near by chance, even in noise. A descriptor must
    beat chance by three standard errors or, in a set too small for that, by half as much as the
    best descriptor does. Classes count equally, or a large class that happens to lie in the
    middle of the noise would look like a signal.
    """
    equal = 1 / pairs.scales
    near, far = pairs.classmates(), pairs.others()
    n_near, n_far = near.sizes(equal), far.sizes(equal)
    anchors = np.flatnonzero(n_near * n_far)
    if len(anchors) == 0:
        return np.ones(len(equal), bool)
    lead = np.zeros((len(anchors), len(equal)))
    for _ in range(_DRAWS):
        different = far.pick(anchors, rng.integers(n_far[anchors]), equal)
        similar = near.pick(anchors, rng.integers(n_near[anchors]), equal)
        lead += np.sign(different - similar) / (2 * _DRAWS)
    codes = pairs.codes[anchors]
    shares = 1 / np.bincount(codes)[codes]
    # In noise an anchor's lead varies no more than one uniform rank does, whose variance is 1/12.
    scores = shares @ lead / np.sqrt(shares @ shares / 12)
    if scores.max() <= 0:
        return np.ones(len(equal), bool)
    return scores >= min(_STANDARD_ERRORS, scores.max() / 2)
