import numpy as np
import ot
import pytest

from ddlearn.errors import InputError
from ddlearn.metrics import least_circular_emd, least_emd
from tests.naive import distances as naive

GROUNDS = {"unit": naive.UNIT, "line": naive.LINE}


def counts(rng, clips, frames, bins, total):
    return rng.multinomial(total, rng.dirichlet(np.full(bins, 0.3), (clips, frames)))


@pytest.mark.parametrize("ground", GROUNDS)
@pytest.mark.parametrize("totals", [(7, 7), (65_535, 65_535), (10**7, 10**7), (300, 500)])
def test_closed_forms_match_the_solver(ground, totals):
    rng = np.random.default_rng(totals)
    bins = rng.integers(2, 60)
    a, b = (counts(rng, n, rng.integers(1, 7), bins, totals[n - 2]) for n in (3, 2))
    expected = naive.pairwise(naive.least_emd, a, b, GROUNDS[ground][:bins, :bins])
    np.testing.assert_allclose(least_emd(a, b, ground=ground), expected, rtol=1e-9)


@pytest.mark.parametrize("total", [65_535, 65_536])
def test_the_farthest_histograms_do_not_overflow(total):
    ends = np.eye(59, dtype=int)[[0, -1], None] * total
    assert least_emd(ends, ends).tolist() == [[0, 1], [1, 0]]
    assert least_emd(ends, ends, ground="line").tolist() == [[0, 58], [58, 0]]


def test_every_pair_of_frames_is_searched():
    for s, t in np.ndindex(5, 7):
        a, b = np.zeros((1, 5, 8), int), np.zeros((1, 7, 8), int)
        a[..., 0] = b[..., 4] = 1
        a[0, s] = b[0, t] = np.eye(8)[2]
        assert least_emd(a, b) == least_circular_emd(a[:, :, None], b[:, :, None]) == 0


@pytest.mark.parametrize("kind", ["metric", "squared", "asymmetric", "costly diagonal"])
def test_any_ground_matrix_matches_the_solver(kind):
    rng = np.random.default_rng(2)
    costs = {
        "metric": np.sqrt(naive.LINE[:12, :12]),
        "squared": naive.LINE[:12, :12] ** 2,
        "asymmetric": (1 + rng.random((12, 12))) * naive.UNIT[:12, :12],
        "costly diagonal": rng.random((12, 12)),
    }[kind]
    block = counts(rng, 4, 5, 12, 40)
    expected = naive.pairwise(naive.least_emd, block, block, costs)
    np.testing.assert_allclose(least_emd(block, block, ground=costs), expected, atol=1e-12)


def test_most_pairs_of_frames_are_never_solved(monkeypatch):
    solves, solve = [], ot.emd
    monkeypatch.setattr(ot, "emd", lambda *args, **kw: solves.append(1) or solve(*args, **kw))
    rng = np.random.default_rng(3)
    a, b = (rng.multinomial(2304, rng.dirichlet(np.ones(59)), (1, 50)) for _ in range(2))
    found = least_emd(a, b, ground=naive.LINE)
    np.testing.assert_allclose(found, least_emd(a, b, ground="line"))
    assert 0 < len(solves) < 50


@pytest.mark.parametrize("seed", range(4))
def test_circular_emd_matches_the_solver(seed):
    rng = np.random.default_rng(seed)
    weights = rng.random(seed + 1) * 100
    a, b = (rng.dirichlet(np.full(8, 0.2), (n, rng.integers(1, 5), seed + 1)) * 9 for n in (3, 2))
    expected = naive.pairwise(naive.least_circular_emd, a, b, weights)
    np.testing.assert_allclose(least_circular_emd(a, b, weights=weights), expected, rtol=1e-6)


@pytest.mark.parametrize("spread", [0, 1e-4, 1e-3, 1])
@pytest.mark.parametrize(("frames", "cells"), [(70, 5), (3, 2500), (2, 5000)])
def test_the_rough_pass_loses_no_nearest_frame(spread, frames, cells):
    """Frames that differ by less than 16 bits can tell, in more than one block and one panel."""
    rng = np.random.default_rng(frames)
    a, b = (
        rng.dirichlet(np.ones(8), (n, 1, cells)) + spread * rng.random((n, frames, cells, 8))
        for n in (2, 35)
    )
    # A single pair of frames leaves the rough pass nothing to rule out.
    singles = least_circular_emd(a.reshape(-1, 1, cells, 8), b.reshape(-1, 1, cells, 8))
    expected = singles.reshape(2, frames, 35, frames).min(axis=(1, 3))
    np.testing.assert_array_equal(least_circular_emd(a, b), expected)
    np.testing.assert_array_equal(least_circular_emd(a[:1], b[:1]), expected[:1, :1])


def test_circular_emd_between_single_bins_and_empty_cells():
    spikes = np.repeat(np.eye(8)[:, None, None], 5, axis=2)
    found = least_circular_emd(spikes, spikes, weights=naive.PYRAMID)
    np.testing.assert_array_equal(found, 2 * naive.CIRCLE)
    assert least_circular_emd(np.zeros((1, 1, 1, 8)), np.ones((1, 1, 1, 8))) == 0


@pytest.mark.parametrize("metric", [least_emd, least_circular_emd])
def test_a_value_does_not_depend_on_its_block(metric):
    block = counts(np.random.default_rng(4), 101, 3, 8, 500)
    block = block if metric is least_emd else block[:, :, None]
    whole = metric(block, block)
    assert np.array_equal(whole, metric(block, block.copy()))
    assert np.array_equal(whole[4:, 50:51], metric(block[4:], block[50:51]))
    assert np.array_equal(whole[7:8, ::3], metric(block[7:8], block[::3]))
    assert metric(block, block[:0]).shape == (101, 0)


@pytest.mark.parametrize(
    ("query", "ground", "message"),
    [
        (np.ones((1, 3)), "unit", "must have shape"),
        (np.ones((1, 0, 3)), "unit", "must have shape"),
        (np.ones((1, 1, 4)), "unit", "4 and 3 bins"),
        (np.zeros((1, 1, 3)), "unit", "empty histogram"),
        (np.full((1, 1, 3), np.nan), "unit", "NaN"),
        (np.ones((1, 1, 3)), "ring", "'unit', 'line' or a matrix"),
        (np.ones((1, 1, 3)), np.ones((2, 2)), "3 x 3"),
        (np.ones((1, 1, 3)), -np.ones((3, 3)), "none negative"),
    ],
)
def test_bad_input_is_named(query, ground, message):
    with pytest.raises(InputError, match=message):
        least_emd(query, np.ones((1, 1, 3)), ground=ground)


def test_bad_circular_input_is_named():
    good = np.ones((1, 1, 2, 8))
    with pytest.raises(InputError, match="8 bins"):
        least_circular_emd(good[..., :6], good[..., :6])
    with pytest.raises(InputError, match="weights must be 2 numbers"):
        least_circular_emd(good, good, weights=[1])
