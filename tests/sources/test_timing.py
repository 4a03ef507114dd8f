"""Properties of resampling by time, on seeded random clips."""

import itertools
from fractions import Fraction

import numpy as np
import pytest

from ddlearn.sources import Preparation, timing
from ddlearn.sources.reader import Picture, Reading
from ddlearn.sources.video.clock import JITTER, Clock

RATES = [Fraction(rate) for rate in ("1/2", "15/2", "10", "25", "30000/1001", "30", "60")]


@pytest.fixture(params=range(5))
def rng(request):
    return np.random.default_rng(request.param)


def pictures_at(edges):
    """Each picture's `draw` is its number, and it lasts from one edge to the next."""
    spans = enumerate(itertools.pairwise(edges))
    return [Picture(n, (1, 1), float(start), float(end - start)) for n, (start, end) in spans]


def uneven_edges(rng):
    gaps = rng.choice([1, 20, 33, 40, 100, 1500], rng.integers(2, 40))
    return [Fraction(int(milliseconds), 1000) for milliseconds in np.cumsum(gaps)]


def chosen(pictures, **settings):
    return [picture.draw for picture, _ in timing.select(pictures, Preparation(**settings))]


def naive_on_show(edges, fps):
    """In exact arithmetic, the last frame to have begun at each tick."""
    ticks = itertools.takewhile(lambda t: t < edges[-1], itertools.count(edges[0], 1 / fps))
    return [sum(edge <= tick for edge in edges) - 1 for tick in ticks]


def test_each_tick_shows_the_frame_that_a_player_would(rng):
    for fps in RATES * 3:
        edges = uneven_edges(rng)
        expected = naive_on_show(edges, fps)
        selected = list(timing.select(pictures_at(edges), Preparation(fps=float(fps))))
        assert [picture.draw for picture, _ in selected] == expected
        ticks = [float(edges[0] + tick / fps) for tick in range(len(expected))]
        np.testing.assert_allclose([time for _, time in selected], ticks)


def test_skipping_restarts_the_clock_and_stopping_only_shortens(rng):
    for fps in RATES:
        edges = uneven_edges(rng)
        skip, most = int(rng.integers(len(edges) - 1)), int(rng.integers(1, 30))
        expected = [skip + n for n in naive_on_show(edges[skip:], fps)][:most]
        assert chosen(pictures_at(edges), fps=float(fps), skip_frames=skip, frames=most) == expected


def test_even_frames_keep_their_own_rate_and_have_a_known_length(rng):
    for rate, fps in itertools.product(RATES, RATES):
        length = int(rng.integers(1, 40))
        pictures = pictures_at([n / rate for n in range(length + 1)])
        assert chosen(pictures, fps=float(rate)) == list(range(length))
        settings = {"fps": float(fps), "skip_frames": 2, "frames": 25}
        promised = timing.length_after(Preparation(**settings), length, float(rate))
        assert len(chosen(pictures, **settings)) == promised


def test_adjoining_segments_share_out_the_frames(rng):
    for _ in range(20):
        pictures = pictures_at([Fraction(0), *(e * 2 for e in uneven_edges(rng))])
        cut = pictures[rng.integers(1, len(pictures))].time
        before = timing.within(pictures, cut, Reading(Preparation()))
        after = timing.within(pictures, np.inf, Reading(Preparation(), start=cut))
        assert [picture.draw for picture in (*before, *after)] == list(range(len(pictures)))


@pytest.mark.parametrize("counts_frames", [False, True])
def test_rounded_timestamps_give_the_even_beat(rng, counts_frames):
    for rate in map(float, RATES):
        clock = Clock(rate, JITTER, np.inf, counts_frames=counts_frames)
        stamps = np.round(rng.uniform(0, 1e5) + np.arange(200) / rate, 3)
        assert [clock.tell(stamp, 0)[0] for stamp in stamps] == [n / rate for n in range(200)]


@pytest.mark.parametrize("slack", [0, JITTER])
@pytest.mark.parametrize("counts_frames", [False, True])
def test_times_rise_whatever_the_timestamps(rng, slack, counts_frames):
    clock = Clock(25, slack, 10, counts_frames=counts_frames)
    stamps = np.cumsum(rng.choice([0.04, 0.04, 0.04, 0, -0.04, -50, 3600], 300)).tolist()
    times = [clock.tell(None if rng.random() < 0.2 else stamp, 0)[0] for stamp in stamps]
    assert times[0] == 0
    assert 0 < np.diff(times).min() <= np.diff(times).max() < 10
