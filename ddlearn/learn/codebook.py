"""A small dictionary that covers rare samples as well as common ones."""

import numpy as np

_LLOYD_STEPS = 2


def cover(samples: np.ndarray, count: int) -> np.ndarray:
    """Return up to `count` words (words, features) that lie near all samples (n, features).

    Each next word is the sample farthest from those chosen, and from zero. A few steps of k-means
    then move the words off the outliers; more would crowd them where samples are common.
    """
    squares = np.einsum("nk,nk->n", samples, samples)
    distances = squares.copy()
    chosen: list[int] = []
    while len(chosen) < count and distances.max(initial=0) > 1e-6:
        chosen.append(index := int(distances.argmax()))
        to_word = squares - 2 * samples @ samples[index] + squares[index]
        np.minimum(distances, to_word, out=distances)
        distances[index] = 0
    words = samples[chosen]
    for _ in range(_LLOYD_STEPS if chosen else 0):
        owners = nearest_words(samples, words)
        sums, counts = np.zeros_like(words), np.bincount(owners, minlength=len(words))
        np.add.at(sums, owners, samples)
        words = (sums[counts > 0] / counts[counts > 0, None]).astype(samples.dtype)
    return words


def nearest_words(samples: np.ndarray, words: np.ndarray) -> np.ndarray:
    """Return the position of each sample's nearest word, shape (n,)."""
    return (np.einsum("wk,wk->w", words, words) - 2 * samples @ words.T).argmin(axis=1)
