import numpy as np
import pytest

from ddlearn import metrics
from ddlearn.errors import InputError
from tests.naive.distances import pairwise


def chi_square(a, b):
    a, b = a / a.sum(), b / b.sum()
    return sum((p - q) ** 2 / (p + q) for p, q in zip(a.flat, b.flat, strict=True) if p + q) / 2


TWINS = {
    metrics.euclidean: lambda a, b: np.linalg.norm(a - b),
    metrics.manhattan: lambda a, b: np.abs(a - b).sum(),
    metrics.hellinger: lambda a, b: np.sqrt(1 - np.sqrt(a / a.sum() * b / b.sum()).sum()),
    metrics.chi_square: chi_square,
}


@pytest.mark.parametrize("metric", TWINS)
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_matches_the_formula(metric, dtype):
    counts = np.random.default_rng(0).integers(0, 4, (12, 3, 37)) * 80
    expected = pairwise(TWINS[metric], counts[:5], counts[5:])
    np.testing.assert_allclose(metric(*np.split(counts.astype(dtype), [5])), expected, rtol=1e-10)


@pytest.mark.parametrize("metric", TWINS)
def test_a_value_does_not_depend_on_its_block(metric):
    rows = np.random.default_rng(1).random((101, 999))
    whole = metric(rows, rows)
    assert np.array_equal(metric(rows[40:41], rows[3:100]), whole[40:41, 3:100])
    assert np.array_equal(whole, whole.T)
    assert not whole.diagonal().any()
    assert metric(rows[:0], rows).shape == (0, 101)


def test_small_distances_between_large_vectors_survive():
    assert metrics.euclidean([[1e9, 0]], [[1e9, 1e-9]])[0, 0] == pytest.approx(1e-9, abs=0)


def test_one_number_per_clip():
    assert metrics.manhattan([1, 5], [2]).tolist() == [[1], [3]]


@pytest.mark.parametrize("metric", [metrics.hellinger, metrics.chi_square])
def test_empty_and_negative_histograms(metric):
    distances = metric([[0, 0]], [[0, 0], [1, 1]])
    assert distances[0, 0] == 0 < distances[0, 1] < 1
    with pytest.raises(InputError, match="negative bin"):
        metric([[1, -1]], [[1, 1]])


def test_other_shapes_are_refused():
    with pytest.raises(InputError, match=r"\(2,\) and \(3,\)"):
        metrics.euclidean(np.ones((1, 2)), np.ones((1, 3)))
