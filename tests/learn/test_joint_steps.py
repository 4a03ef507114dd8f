"""Pooling, both gradients and both blocks' optima, against plain references."""

import itertools

import numpy as np
import pytest
from sklearn.svm import LinearSVC

from ddlearn.learn.joint.hinge import hinge, smooth_hinge, solve_weights
from ddlearn.learn.joint.norm_step import LatentBound, solve_words
from ddlearn.learn.joint.pooling import NULL, max_pool
from ddlearn.learn.joint.regions import (
    LATTICE,
    overlap,
    patch_bounds,
    pyramid_regions,
    random_regions,
)
from ddlearn.learn.joint.responses import pooled_responses
from ddlearn.learn.joint.shards import MemoryShards
from ddlearn.learn.joint.spread_step import spread, spread_gradient
from ddlearn.learn.joint.start import learning_basis
from ddlearn.learn.joint.top import fit_svm
from tests.naive import joint as naive


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def slope_along(function, point, direction, step=1e-3):
    return (function(point + step * direction) - function(point - step * direction)) / (2 * step)


def pooled_shards(grids, dictionary, regions):
    return MemoryShards.of(grids).attach("", lambda s: max_pool(s.grids, dictionary, regions))


@pytest.mark.parametrize("shape", [(1, 7, 9), (3, 5, 4), (1, 1, 1), (2, 13, 2)])
@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float64])
def test_pooling_matches_a_naive_loop(rng, shape, dtype):
    grids = rng.uniform(0, 255, (2, *shape, 5)).astype(dtype)
    dictionary = rng.normal(size=(11, 6)) * [1, 1, 1, 1, 1, 100]
    regions = np.r_[random_regions(6, rng, in_time=True), pyramid_regions()[::4]]
    pooled = max_pool(grids, dictionary, regions)
    assert (pooled.latent == NULL).any()
    for grid, responses, latent in zip(grids, *pooled, strict=True):
        expected = naive.max_pool(grid, dictionary, patch_bounds(regions, shape))
        np.testing.assert_allclose(responses, expected[0], atol=1e-3)
        np.testing.assert_array_equal(latent, expected[1])


def test_mirrored_pooling_equals_pooling_the_mirror_image(rng):
    grids, dictionary = rng.normal(size=(3, 1, 5, 7, 6)), rng.normal(size=(4, 7))
    regions, order = random_regions(5, rng), rng.permutation(6)
    both = [max_pool(g, dictionary, regions).responses for g in (grids, grids[..., ::-1, order])]
    found = pooled_responses(MemoryShards.of(grids), dictionary, regions, order)
    np.testing.assert_allclose(found, np.mean(both, axis=0).reshape(3, -1), atol=1e-5)


def test_random_regions_have_the_papers_sizes_and_overlap_little(rng):
    regions = random_regions(30, rng)
    sides = np.diff(regions)[..., 0] / LATTICE
    assert (sides[:, 0] == 1).all()
    assert sides.min() >= 0.25
    assert regions.min() >= 0 and regions.max() <= LATTICE
    assert np.triu(overlap(regions, regions), 1).max() <= 0.5


def test_each_pyramid_level_covers_every_patch_once():
    cover = np.zeros((37, 22))
    for _, rows, columns in patch_bounds(pyramid_regions(), (1, 37, 22)):
        cover[slice(*rows), slice(*columns)] += 1
    assert (cover == 3).all()


def test_the_basis_whitens(rng):
    sample = rng.normal(size=(500, 4)) @ rng.normal(size=(4, 4)) + 7
    mapped = (np.c_[sample, np.ones(500)] @ learning_basis(sample, 1e-9).T)[:, :-1]
    np.testing.assert_allclose(mapped.T @ mapped / 500, np.eye(4) / 4, atol=1e-5)


@pytest.mark.parametrize("smoothing", [0.01, 1.0])
def test_the_smooth_hinge_lies_just_below_the_exact_one(rng, smoothing):
    scores, labels = rng.normal(size=(40, 5)), rng.integers(5, size=40)
    exact = [naive.hinge(*pair) for pair in zip(scores, labels, strict=True)]
    np.testing.assert_allclose(hinge(scores, labels), exact)
    gaps = exact - np.array(
        [smooth_hinge(s, y, smoothing)[0] for s, y in zip(scores, labels, strict=True)]
    )
    assert gaps.min() >= -1e-9 and gaps.max() <= smoothing + 1e-9


def test_the_weight_gradient_matches_finite_differences(rng):
    pooled, labels, weights = rng.random((12, 6)), np.arange(12) % 3, rng.random((3, 6))

    def terms(weights):
        return [smooth_hinge(weights @ x, y, 0.5) for x, y in zip(pooled, labels, strict=True)]

    gradient = np.array([slope for _, slope in terms(weights)]).T @ pooled
    for direction in rng.normal(size=(3, 3, 6)):
        expected = slope_along(
            lambda w: sum(loss for loss, _ in terms(w)), weights, direction, 1e-6
        )
        assert (gradient * direction).sum() == pytest.approx(expected, rel=1e-5)


def test_the_weight_step_reaches_a_general_solvers_optimum(rng):
    labels = np.arange(18) % 3
    pooled = (rng.random((18, 6)) + np.eye(3, 6)[labels]).astype(np.float32)
    start = np.zeros((18, 3))
    weights, _ = solve_weights(pooled, labels, start, cost=2.0, smoothing=1e-3, tolerance=1e-4)
    margins = [(i, y) for i in range(18) for y in range(3) if y != labels[i]]
    rows = [np.kron(np.eye(3)[labels[i]] - np.eye(3)[y], pooled[i]) for i, y in margins]
    best = naive.solve_margins(1.0, np.array(rows), [i for i, _ in margins], 2.0, lower=0)
    assert weights.min() == 0
    found = (weights**2).sum() / 2 + 2 * hinge(pooled @ weights.T, labels).sum()
    assert found == pytest.approx(best, rel=0.005)


def test_the_latent_bounds_gradient_matches_finite_differences(rng):
    grids, words = rng.normal(size=(9, 1, 4, 4, 3)), rng.normal(size=(4, 4))
    regions, basis = random_regions(3, rng), rng.normal(size=(4, 4)) / 2
    shards = pooled_shards(grids, words @ basis, regions)
    weights = rng.random((3, 3, 4)).astype(np.float32)
    bound = LatentBound(shards, np.arange(9) % 3, regions, basis, weights, 0.3, 0.7, 1.0)
    point = words + 0.3 * rng.normal(size=words.shape)  # where held and fresh patches differ
    for direction in rng.normal(size=(3, 4, 4)):
        expected = slope_along(lambda w: bound(w)[0], point, direction, 3e-4)
        assert (bound(point)[1] * direction).sum() == pytest.approx(expected, rel=0.01)


def test_the_spread_gradient_matches_finite_differences(rng):
    grids, words = rng.normal(size=(9, 2, 3, 3, 3)), rng.normal(size=(4, 4))
    regions, labels = random_regions(3, rng, in_time=True), np.arange(9) % 3
    weights = rng.random((3, 12)).astype(np.float32)

    def terms(words):
        pooled = max_pool(grids, words, regions).responses.reshape(9, -1)
        pairs = [smooth_hinge(weights @ x, y, 1.0) for x, y in zip(pooled, labels, strict=True)]
        losses, slopes = zip(*pairs, strict=True)
        return 0.4 / 2 * spread(pooled) + 0.7 * sum(losses), pooled, np.array(slopes)

    _, pooled, slopes = terms(words)
    shards = pooled_shards(grids, words, regions)
    gradient = spread_gradient(shards, pooled, weights, slopes, penalty=0.4, cost=0.7)
    for direction in rng.normal(size=(3, 4, 4)):
        expected = slope_along(lambda w: terms(w)[0], words, direction, 3e-4)
        assert (gradient * direction).sum() == pytest.approx(expected, rel=0.01)


def test_the_word_step_reaches_a_general_solvers_optimum(rng):
    """Eq. 21 as a quadratic programme, with a constraint for every choice of a rival's patches."""
    labels, regions = np.arange(8) % 2, pyramid_regions()[:1]
    grids = rng.normal(size=(8, 1, 1, 2, 2)) + 2 * np.eye(2)[labels][:, None, None, None]
    words, weights = np.eye(2, 3) + 0.1, np.float32([[[1, 0.2]], [[0.3, 1]]])
    latent = max_pool(grids, words, regions).latent[:, 0]
    rows, owners = [], []
    for item, label in enumerate(labels):
        patches = np.r_[np.c_[grids[item, 0, 0], np.ones(2)], np.zeros((1, 3))]  # null is last
        own = weights[label].T * patches[latent[item]]
        for choice in itertools.product(range(3), repeat=2):
            rows.append((own - weights[1 - label].T * patches[list(choice)]).ravel())
            owners.append(item)
    best = naive.solve_margins(0.5, np.array(rows), owners, 1.0)
    shards = pooled_shards(grids, words, regions)
    bound = LatentBound(shards, labels, regions, np.eye(3), weights, 0.5, 1.0, 1e-3)
    assert bound(words)[0] > 1.1 * best
    assert bound(solve_words(bound, words, passes=300))[0] == pytest.approx(best, rel=0.01)


def test_the_top_layer_matches_liblinear(rng):
    labels = np.arange(60) % 3
    block = (5 * rng.normal(size=(60, 8)) + 6 * np.eye(3, 8)[labels] + 9).astype(np.float32)
    weights, intercepts = fit_svm([block], labels, cost=2.0, tolerance=1e-4)
    standard = (block - block.mean(axis=0)) / np.sqrt(block.var(axis=0).sum())
    expected = LinearSVC(C=2.0, tol=1e-8).fit(standard, labels).decision_function(standard)
    np.testing.assert_allclose(block @ weights.T + intercepts, expected, atol=2e-3)
