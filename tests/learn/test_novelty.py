import numpy as np
import pytest
from scipy.spatial.distance import cdist

from ddlearn.errors import InputError
from ddlearn.learn.novelty import NoveltyModel

WIDTHS = [12, 8]


def filmed(rng, n_cameras, per_camera):
    """Clips that resemble those of their own camera. The two descriptors differ in scale."""
    cameras = np.repeat(np.arange(n_cameras), per_camera)
    features = rng.normal(size=(n_cameras, 20))[cameras] + rng.normal(0, 0.4, (len(cameras), 20))
    return (50 + features) * np.repeat([1e3, 1e-2], WIDTHS), cameras


def test_novelty_matches_a_plain_calculation():
    rng = np.random.default_rng(0)
    (features, cameras), (new, _) = filmed(rng, 10, 4), filmed(rng, 5, 1)
    expected = 0
    for block in (slice(12), slice(12, 20)):
        within = cdist(features[:, block], features[:, block], "sqeuclidean")
        usual = np.log(np.where(cameras[:, None] == cameras, np.inf, within).min(axis=1))
        logs = np.log(cdist(new[:, block], features[:, block], "sqeuclidean").min(axis=1))
        spread = np.quantile(usual, 0.84) - np.median(usual)
        expected += np.maximum((logs - np.median(usual)) / spread, -2) / 2
    found = NoveltyModel.fit(features, WIDTHS, cameras).novelty(new)
    np.testing.assert_allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize("rate", [0.05, 0.2])
@pytest.mark.parametrize(("n_cameras", "per_camera"), [(60, 5), (300, 6)])
def test_new_cameras_raise_false_alarms_at_the_rate_asked(rate, n_cameras, per_camera):
    rng, rates = np.random.default_rng(0), []
    for _ in range(2400 // n_cameras):
        features, cameras = filmed(rng, n_cameras, per_camera)
        fitted = NoveltyModel.fit(features, WIDTHS, cameras).with_false_alarms(rate)
        rates.append(fitted.unknown(filmed(rng, 500, 1)[0]).mean())
    assert np.mean(rates) == pytest.approx(rate, rel=0.35)


@pytest.mark.parametrize("groups", [None, [None] * 4, ["a"] * 4, ["a", "b", None, None]])
def test_four_items_flag_what_is_far_and_little_else(groups):
    rng, rates = np.random.default_rng(0), []
    for _ in range(30):
        features, _ = filmed(rng, 4, 1)
        fitted = NoveltyModel.fit(features, WIDTHS, groups)
        assert fitted.unknown(np.zeros((1, 20))).all()
        assert not fitted.unknown(features).any()
        rates.append(fitted.unknown(filmed(rng, 50, 1)[0]).mean())
    assert np.mean(rates) < 0.1


@pytest.mark.filterwarnings("error")
def test_identical_items_know_only_themselves_and_a_rate_of_zero_flags_nothing():
    fitted, new = NoveltyModel.fit(np.ones((5, 20)), WIDTHS), np.repeat([[1], [2]], 20, axis=1)
    assert fitted.unknown(new).tolist() == [False, True]
    assert not fitted.with_false_alarms(0).unknown(new).any()
    with pytest.raises(InputError, match="false_alarms"):
        fitted.with_false_alarms(5)


def test_a_distance_within_a_descriptors_noise_is_no_evidence():
    known, unseen = np.random.default_rng(0).normal(0, [0.01] * 12 + [1] * 8, (2, 100, 20))
    edited, foreign = (unseen + shift * (np.arange(20) < 12) for shift in (0.1, 0.3))
    assert NoveltyModel.fit(known, WIDTHS).unknown(edited).all()
    fitted = NoveltyModel.fit(known, WIDTHS, noise=[0.2, 0])
    np.testing.assert_array_equal(fitted.novelty(edited), fitted.novelty(unseen))
    assert fitted.unknown(foreign).all()


def test_one_large_odd_group_does_not_make_the_odd_usual():
    rng = np.random.default_rng(0)
    features, cameras = rng.normal(size=(220, 20)), np.arange(220).clip(max=200)
    features[200:] += 5
    assert NoveltyModel.fit(features, WIDTHS, cameras).unknown(rng.normal(-3, 1, (20, 20))).all()


def test_the_sample_is_bounded_and_keeps_a_small_group():
    features, cameras = filmed(np.random.default_rng(0), 40, 100)
    chosen = np.flatnonzero((cameras < 20) | (np.arange(4000) % 100 == 0))
    fitted = NoveltyModel.fit(features[chosen], WIDTHS, cameras[chosen])
    assert len(fitted.references) == 512
    assert fitted.novelty(features[2000::100]).max() == -2


def test_the_state_round_trips_and_is_checked():
    features, cameras = filmed(np.random.default_rng(0), 10, 2)
    fitted = NoveltyModel.fit(features[:10], WIDTHS, cameras[:10], false_alarms=0.3)
    restored = NoveltyModel.from_state(state := fitted.get_state())
    assert restored.threshold == fitted.threshold
    np.testing.assert_array_equal(restored.novelty(features), fitted.novelty(features))
    for name in ("references", "mean", "widths", "spreads"):
        with pytest.raises(InputError, match="shape"):
            NoveltyModel.from_state(state | {name: state[name][..., 1:]})


def test_one_of_many_descriptors_is_enough_if_it_finds_an_item_far():
    known, unseen = np.random.default_rng(0).standard_normal((2, 200, 50))
    model = NoveltyModel.fit(known, [10] * 5)
    assert model.unknown(unseen).mean() < 0.15
    assert model.unknown(unseen + 9 * (np.arange(50) < 10)).all()
