"""Short runs of `benchmarks.coverage`. Their limits leave room for the luck of so few runs."""

import numpy as np
import pytest

from benchmarks.coverage import CASES, simulate, simulate_rate, simulate_share

QUICK = ["rare class, 200 and 10, one test", "no signal", "8 such groups, no signal"]


@pytest.mark.parametrize("name", QUICK)
def test_intervals_cover_and_equals_are_not_told_apart(name):
    found = simulate(CASES[name], runs=40)
    assert min(covered for covered, _ in found.intervals.values()) >= 0.92, found
    assert found.false_winners <= 0.075


@pytest.mark.before_release
def test_no_case_falls_far_short_and_together_they_hold():
    found = {name: simulate(case, runs=40) for name, case in CASES.items() if name not in QUICK}
    covered = {name: min(one.intervals.values())[0] for name, one in found.items()}
    false = {name: one.false_winners for name, one in found.items()}
    assert min(covered.values()) >= 0.85, covered
    assert max(false.values()) <= 0.125, false
    assert np.mean(list(covered.values())) >= 0.93
    assert np.mean(list(false.values())) <= 0.05


def test_a_real_gain_is_named_and_intervals_stay_narrow():
    found = simulate(CASES["weak signal, 400 items"], runs=10)
    assert found.power == 1
    assert found.intervals["accuracy"][1] < 0.14


@pytest.mark.parametrize("recordings", [2, 4, 12, 48])
def test_the_shares_and_rates_of_events_are_covered(recordings):
    for case in [(0.01, 0.3, 30), (0.5, 0.8, 30), (0.9, 0.3, 1), (0.99, 0.01, 30)]:
        assert simulate_share(recordings, *case, runs=200)[0] >= 0.92, case
    for case in [(0.05, 1), (3, 0.03), (30, 1)]:
        assert simulate_rate(recordings, *case, runs=100)[0] >= 0.9, case
