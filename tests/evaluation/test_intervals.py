import numpy as np
import pytest
from scipy import stats

from ddlearn.evaluation.intervals import rate_interval, share_interval


@pytest.mark.parametrize("n", [2, 4, 10, 48])
def test_lone_items_are_covered_at_every_true_share(n):
    low, high = np.transpose([share_interval(np.arange(n) < k, np.ones(n)) for k in range(n + 1)])
    truth = np.linspace(0.002, 0.998, 499)[:, None]
    chances = stats.binom.pmf(np.arange(n + 1), n, truth)
    assert np.sum(chances * ((low <= truth) & (truth <= high)), axis=1).min() >= 0.92


def test_lone_items_give_an_interval_between_jeffreys_and_the_exact_one():
    low, high = share_interval(np.arange(30) < 21, np.ones(30))
    exact = stats.binomtest(21, 30).proportion_ci()
    jeffreys = stats.beta(21.5, 9.5).interval(0.95)
    assert exact.low < low < jeffreys[0] < jeffreys[1] < high < exact.high


def test_a_share_of_time_is_the_same_in_any_unit():
    alarmed, watched = np.array([0, 3.5, 0, 12]), np.array([60, 90, 0, 400])
    assert share_interval(alarmed, watched) == pytest.approx(
        share_interval(alarmed / 60, watched / 60)
    )


def test_all_none_and_nothing_to_count():
    low, high = share_interval([12] * 4, [12] * 4)
    assert 0.3 < low < 0.7 < high == 1
    assert share_interval([0] * 4, [12] * 4) == pytest.approx((0, 1 - low))
    assert share_interval([0], [0]) == share_interval([], []) == (0, 1)
    assert rate_interval([], []) == (0, np.inf)
    assert 0 < share_interval([3], [4])[0] < 0.75


@pytest.mark.parametrize("count", [0, 1, 5])
def test_many_groups_that_agree_give_poissons_interval(count):
    total = 400 * count
    exact = stats.gamma.ppf(0.025, total) if total else 0, stats.gamma.ppf(0.975, total + 1)
    assert rate_interval([count] * 400, [1 / 400] * 400) == pytest.approx(exact, rel=0.02)
