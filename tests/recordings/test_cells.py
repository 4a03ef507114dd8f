import cv2
import numpy as np
import pytest

from ddlearn.cells.describing import WARM_UP, Shown, describe
from ddlearn.cells.descriptors import DESCRIPTORS, Steps, activity
from ddlearn.cells.grid import Grid, joined
from ddlearn.cells.pooling import Regions, pool
from ddlearn.cells.tracking import Look, Points, Tracker
from tests.naive import cells as naive

GRID = Grid(160, 192)
PATTERN = cv2.GaussianBlur(np.random.default_rng(0).normal(128, 200, (48, 48)), None, 1.5)


def planes_of(grey):
    return lambda size: [grey, *np.full((2, size[0] // 2, size[1] // 2), 128, np.uint8)]


def square_at(x, y):
    frame = np.full(GRID.working_size, 128, np.uint8)
    frame[round(y) : round(y) + 48, round(x) : round(x) + 48] = PATTERN.clip(0, 255)
    return frame


def shown(frames, rate):
    return [Shown(n / rate, 1 / rate, planes_of(frame)) for n, frame in enumerate(frames)]


def cells_of(pictures, **options):
    return joined([part.cells for part in describe(pictures, GRID, **options)])


def tracked(frames, chroma):
    looks = [Look(tick / 10, tick, frame, *chroma) for tick, frame in enumerate(frames)]
    return Tracker(GRID).track(looks, 0)


@pytest.mark.parametrize("rain_rows", [0, 72, 160])  # all quarters count, every other, one in four
@pytest.mark.parametrize("tick", [3, 4, 5])
@pytest.mark.parametrize("flicker", [0, 0.0625, 0.25])
def test_points_equal_their_naive_twin(rain_rows, tick, flicker):
    rng = np.random.default_rng(4)
    frames = np.array([square_at(3 * n, 2 * n) for n in range(6)])
    frames[:, 160 - rain_rows :] = rng.integers(256, size=(6, rain_rows, 192))
    frames[1::2] = frames[1::2] * (1 - flicker)
    chroma = rng.integers(256, size=(2, 80, 96), dtype=np.uint8)
    points = tracked(frames, chroma)[tick]
    cells, weights, pixels, patches = zip(*naive.points(frames[: tick + 1]), strict=True)
    assert points.cell.tolist() == list(cells)
    np.testing.assert_allclose(points.weight, weights)
    np.testing.assert_array_equal(points.changes, patches)
    colours = [[frames[tick, y, x], *chroma[:, y // 2, x // 2]] for y, x in pixels]
    assert points.colour.tolist() == colours


def test_flicker_is_no_motion_and_hides_none():
    room = np.tile(np.linspace(40, 300, 192), (160, 1))  # its right edge is overexposed
    empty = [(room * (1 + 0.08 * np.sin(2 * n))).clip(0, 255).astype(np.uint8) for n in range(20)]
    assert not cells_of(shown(empty, 10))["flow"].any()
    for number, frame in enumerate(empty):
        frame[16:64, 2 * number :][:, :48] = PATTERN.clip(0, 255)
    moving = activity(cells_of(shown(empty, 10))["flow"])
    assert moving[:, 1:4].any(axis=(1, 2)).all() and not moving[:, 4:].any()


def test_points_move_with_the_picture():
    frames = [square_at(3 * n, 2 * n) for n in range(4)]
    points = tracked(frames, np.zeros((2, 80, 96), np.uint8))[-1]
    np.testing.assert_allclose(np.median(points.velocity, axis=0), [3, 2], atol=0.1)


def test_motion_explains_a_sliding_square_and_not_a_flickering_one():
    sliding = [square_at(3 * n, 2 * n) for n in range(4)]
    flickering = [square_at(0, 0), 255 - square_at(0, 0)] * 2
    chroma = np.zeros((2, 80, 96), np.uint8)
    slides, flickers = (np.median(tracked(f, chroma)[-1].residual) for f in (sliding, flickering))
    assert slides < 1 and flickers > 10


@pytest.mark.parametrize("name", DESCRIPTORS)
def test_descriptors_equal_their_naive_twins(name):
    rng, count = np.random.default_rng(1), 60
    points = Points(
        rng.integers(2 * 3 * 4, size=count),
        rng.uniform(0, 0.25, count),
        (rng.normal(size=(count, 2)) * rng.choice([0, 0.2, 2, 20], (count, 1))).astype(np.float32),
        rng.choice(np.array([0, 1, 20, 60, np.inf], np.float32), count),
        rng.integers(-255, 256, (count, 3, 75), np.int16) // rng.choice([1, 100], (count, 1, 1)),
        rng.choice([0, 100, 127, 130, 255], (count, 3)).astype(np.uint8),
    )
    grey, chroma = rng.integers(256, size=(2, 48, 64)), rng.integers(256, size=(2, 2, 24, 32))
    steps = Steps((2, 3, 4), points, grey.astype(np.uint8), chroma.astype(np.uint8))
    error = DESCRIPTORS[name].describe(steps) - getattr(naive, name)(steps)
    low, high = {"peaks": (-1, 0), "appearance": (-1.1, 0.2)}.get(name, (-0.5, 0.5))  # the rounding
    assert low - 1e-3 <= error.min() and error.max() <= high + 1e-3


@pytest.mark.parametrize("shape", [(4, 4), (10, 18), (13, 7)])
def test_pooling_equals_its_naive_twin_and_covers_the_frame(shape):
    rng, regions = np.random.default_rng(2), Regions(shape, (0.1, 0.3, 0.6, 1.0))
    cells = {
        n: rng.integers(255, size=(3, *shape, d.bins), dtype="u1") for n, d in DESCRIPTORS.items()
    }
    for name, pooled in pool(cells, regions, list(cells)).items():
        expected = naive.pool(cells[name], regions.boxes, DESCRIPTORS[name].reducer)
        np.testing.assert_allclose(pooled, expected, rtol=1e-5)
    assert all(regions.members[regions.size_index == size].any(axis=0).all() for size in range(4))


@pytest.mark.parametrize(("rate", "repeats"), [(5, 1), (10, 1), (25, 1), (30, 1), (25, 5)])
def test_a_speed_is_the_same_at_any_frame_rate_and_through_repeated_frames(rate, repeats):
    frames = [square_at(40, 23 * (n // repeats * repeats) / rate) for n in range(3 * rate)]
    flow = np.square(cells_of(shown(frames, rate))["flow"][2:7], dtype=float)
    by_bin = flow.sum(axis=(0, 1, 2)).reshape(4, 8)
    assert np.unravel_index(by_bin.argmax(), (4, 8)) == (1, 4)  # down, at 0.35 × 1.6⁴ = 2.3 a tick


def test_rain_all_over_the_frame_is_sampled_without_losing_its_amount():
    frames = np.random.default_rng(3).choice(np.array([0, 255], np.uint8), (12, *GRID.working_size))
    np.testing.assert_allclose(activity(cells_of(shown(frames, 10))["flow"][1:]), 0.5, atol=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_a_piece_a_whole_file_and_a_live_feed_give_the_same_cells(seed):
    rng = np.random.default_rng(seed)
    gaps = rng.choice([0.03, 0.1, 0.2, 1.9, 2.5], 90, p=[0.3, 0.3, 0.25, 0.1, 0.05])
    places = np.cumsum(rng.choice([0, 1], 90))
    pictures = [
        Shown(time, 0.1, planes_of(square_at(place, place)))
        for time, place in zip(np.cumsum(gaps) - gaps[0], places, strict=True)
    ]
    whole, live = cells_of(pictures), cells_of(pictures, batch=1)
    assert whole["flow"].any()
    for start in (17, 31, 44):
        first = max(n for n, p in enumerate(pictures) if p.time <= start * 0.4 - WARM_UP)
        piece = cells_of(pictures[first:], start=start, stop=start + 9)
        for name in DESCRIPTORS:
            np.testing.assert_array_equal(piece[name], whole[name][start : start + 9])
            np.testing.assert_array_equal(live[name], whole[name])


@pytest.mark.parametrize(
    ("size", "shape"),
    [
        ((720, 1280), (10, 18)),
        ((1920, 1080), (18, 10)),
        ((64, 128), (4, 8)),
        ((8, 8), (4, 4)),
        ((40, 4000), (4, 40)),
    ],
)
def test_any_frame_gets_a_bounded_grid(size, shape):
    assert Grid(*size).shape == shape
