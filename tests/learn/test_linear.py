from dataclasses import dataclass

import numpy as np
import pytest

from ddlearn.learn.linear import training
from ddlearn.learn.linear.discriminant import Sums, from_products, from_sums
from ddlearn.learn.linear.folds import deal, even_sample, units_of
from ddlearn.learn.linear.scaling import Scaling
from ddlearn.learn.linear.training import Options, train


@dataclass
class Rows:
    features: np.ndarray
    widths: list
    most_taken: int = 0

    def take(self, positions):
        self.most_taken = max(self.most_taken, len(positions))
        return self.features[positions]

    def sums(self, positions, codes, n_classes, scaling):
        for part in np.array_split(np.arange(len(positions)), 3):
            yield Sums.of(scaling(self.features[positions[part]]), codes[part], n_classes)


def rows_of(*blocks):
    return Rows(np.hstack(blocks).astype(np.float32), [block.shape[1] for block in blocks])


def around(codes, width, signal, seed):
    """Unit noise about a centre for each code. The centres do not depend on `seed`."""
    centres = np.random.default_rng(width).standard_normal((codes.max() + 1, width))
    noise = np.random.default_rng([seed, width]).standard_normal((len(codes), width))
    return signal * centres[codes] + noise


def learn(rows, codes, groups=None, **options):
    return train(rows, codes, groups, np.bincount(codes), Options(**options))


def chances(trained, rows):
    return trained.classifier.probabilities(trained.scaling(rows.features))


def naive_scores(known, codes, shrinkage, unseen):
    means = np.array([known[codes == code].mean(axis=0) for code in np.unique(codes)])
    residuals = known - means[codes]
    covariance = (residuals.T @ residuals + shrinkage * np.eye(known.shape[1])) / len(known)
    inverse = np.linalg.inv(covariance)
    return np.array([[x @ inverse @ m - m @ inverse @ m / 2 for m in means] for x in unseen])


@pytest.mark.parametrize("width", [5, 40])
def test_products_and_sums_equal_a_naive_discriminant(width):
    rng, codes = np.random.default_rng(0), np.repeat([0, 1, 2], [12, 7, 1])
    known, unseen = rng.standard_normal((20, width)), rng.standard_normal((6, width))
    weights = np.r_[0, rng.random(width - 1)]
    expected = naive_scores(known * weights**0.5, codes, 0.3, unseen * weights**0.5)

    (dual,) = from_products(known * weights @ known.T, codes, 3, [0.3])
    np.testing.assert_allclose(dual.scores(unseen * weights @ known.T), expected, atol=1e-8)
    parts = [Sums.of(known[i::2], codes[i::2], 3) for i in (0, 1)]
    np.testing.assert_allclose(from_sums(parts, weights, 0.3).scores(unseen), expected, atol=1e-8)


def test_a_large_set_is_sampled_for_choices_and_summed_whole(monkeypatch):
    monkeypatch.setattr(training, "SAMPLE", 60)
    codes = np.arange(600) % 3
    rows = rows_of(around(codes, 6, 0.5, 0), around(codes, 9, 0.5, 0))
    trained = learn(rows, codes)
    assert rows.most_taken == 60
    scaled = trained.scaling(rows.features) * np.repeat(trained.chosen.weights, rows.widths) ** 0.5
    expected = naive_scores(scaled, codes, trained.chosen.shrinkage, scaled[:50])
    found = trained.classifier.scores(trained.scaling(rows.features[:50]))
    assert np.corrcoef(found.ravel(), expected.ravel())[0, 1] > 1 - 1e-8  # but for the temperature


@pytest.mark.parametrize(("n", "blends"), [(57, False), (60, True)])
def test_enough_items_blend_the_discriminant_with_each_descriptors_own(n, blends):
    codes = np.arange(n) % 3
    rows = rows_of(around(codes, 6, 0.8, 0), around(codes, 9, 0.8, 0))
    trained = train(rows, codes, None, np.ones(3), Options(), with_baselines=True)
    scaled, weights = trained.scaling(rows.features), trained.chosen.weights
    weighted = scaled * np.repeat(weights, rows.widths) ** 0.5
    expected = naive_scores(weighted, codes, trained.chosen.shrinkage, weighted)
    expected /= trained.chosen.temperature
    if blends:
        for weight, alone in zip(weights, trained.baselines[1:], strict=True):
            expected += weight * alone.scores(scaled)
    found = trained.classifier.scores(scaled)
    np.testing.assert_allclose(found / found.std(), expected / expected.std(), atol=1e-4)


def test_a_few_items_leave_equally_good_descriptors_about_equal():
    codes, ratios = np.arange(27) % 9, []
    for seed in range(10):
        blocks = [around(codes, 30, 1.2, 6 * seed + i) for i in range(6)]
        weights = learn(rows_of(*blocks), codes).chosen.weights
        ratios.append(weights.max() / weights.min())
    assert np.mean(ratios) < 3, ratios


def test_every_descriptor_gets_one_unit_of_variance_whatever_its_units():
    rng = np.random.default_rng(0)
    rows = rows_of(1e-4 * rng.random((30, 50)), 1e5 * rng.random((30, 2)), np.full((30, 3), 0.1))
    variances = Scaling.fit(rows.features, rows.widths)(rows.features).var(axis=0)
    np.testing.assert_allclose(np.add.reduceat(variances, [0, 50, 52]), [1, 1, 0], atol=1e-4)


def test_useless_descriptors_get_no_weight_and_like_ones_stay_equal():
    codes = np.arange(120) % 3
    good = around(codes, 10, 0.7, 0)
    trained = learn(rows_of(good, -good, around(codes, 8, 0, 0), np.ones((120, 2))), codes)
    assert trained.chosen.weights.tolist() == [0.5, 0.5, 0, 0]
    assert trained.objective[-10:].mean() < trained.objective[0]


def test_a_descriptor_that_knows_only_the_camera_loses_once_groups_are_known():
    cameras = np.arange(240) // 8
    codes = cameras % 2
    rows = rows_of(around(codes, 5, 0.6, 0), around(cameras, 40, 3, 0))
    assert learn(rows, codes).chosen.weights[1] >= 0.5
    assert learn(rows, codes, cameras).chosen.weights[1] == 0


def test_validated_gains_move_the_weights_from_equal():
    codes = np.arange(200) % 4
    rows = rows_of(around(codes, 300, 0.2, 0), around(codes, 150, 0.05, 0))
    assert learn(rows, codes, screen=False).chosen.weights[0] > 0.6


@pytest.mark.parametrize("sample", [1000, 200])
def test_probabilities_are_right_as_often_as_they_claim(sample, monkeypatch):
    monkeypatch.setattr(training, "SAMPLE", sample)
    codes, truth = (np.arange(n) % 4 // 3 for n in (400, 4000))
    trained = learn(rows_of(around(codes, 60, 0.15, 0)), codes)
    found = chances(trained, rows_of(around(truth, 60, 0.15, 1)))
    assert found.max(axis=1).mean() == pytest.approx(
        (found.argmax(axis=1) == truth).mean(), abs=0.04
    )


@pytest.mark.parametrize(
    ("counts", "groups", "validated_on"),
    [
        ([1, 1, 1], None, "nothing"),
        ([2, 2], None, "other clips"),
        ([6, 1, 2], None, "other clips"),
        ([4, 4], ["a"] * 8, "other clips"),
        ([4, 4], [*"aaaabbbb"], "other clips"),
        ([4, 4], [*"abab", None, *"bab"], "other groups"),
        ([2] * 120, None, "other clips"),
    ],
)
def test_small_and_odd_sets_are_learned(counts, groups, validated_on):
    codes = np.repeat(np.arange(len(counts)), counts)
    trained = learn(rows_of(around(codes, 20, 4, 0), around(codes, 21, 4, 0)), codes, groups)
    found = chances(trained, rows_of(around(codes, 20, 4, 1), around(codes, 21, 4, 1)))
    assert (found.argmax(axis=1) == codes).all()
    assert trained.validated_on == validated_on


def test_identical_clips_give_the_priors():
    codes = np.repeat([0, 1], [6, 2])
    rows = rows_of(np.ones((8, 3)), np.zeros((8, 2)))
    np.testing.assert_allclose(chances(learn(rows, codes), rows), [[0.75, 0.25]] * 8)


@pytest.mark.parametrize("seed", range(5))
def test_folds_keep_groups_whole(seed):
    rng = np.random.default_rng(seed)
    codes, groups = rng.integers(3, size=80), rng.integers(12, size=80)
    folds = deal(codes, units_of(codes, groups), 5, rng)
    assert all(len(set(folds[groups == group])) == 1 for group in groups)
    assert set(folds) == set(range(5))


def test_the_sample_keeps_rare_classes_and_enough_of_each():
    rng, codes = np.random.default_rng(0), np.repeat([0, 1, 2], [5000, 5000, 8])
    assert np.bincount(codes[even_sample(codes, 104, rng)]).tolist() == [48, 48, 8]
    codes = np.arange(5000) % 500
    assert set(np.bincount(codes[even_sample(codes, 100, rng)])) == {0, 4}
