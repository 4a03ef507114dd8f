"""The stages between features and tables, each against a slow and plain twin."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from sklearn.linear_model import Ridge
from sklearn.neighbors import LocalOutlierFactor

import ddlearn
from ddlearn.compute.features import ensure_features
from ddlearn.exploration import label_errors, structure
from ddlearn.exploration.embedding import embed
from ddlearn.exploration.fingerprint import likeness
from ddlearn.exploration.nearest import nearest
from ddlearn.exploration.suggestions import worth_labelling
from ddlearn.learn.linear.scaling import Scaling
from ddlearn.parallel import Runner


def assert_nearest(points, k, runner, **options):
    positions, distances = nearest(points, k, runner, **options)
    naive = cdist(points, points) + np.diag(np.full(len(points), np.inf))
    expected = np.sort(naive, axis=1)[:, : min(k, len(points) - 1)]
    np.testing.assert_allclose(distances, expected, atol=5e-3)
    np.testing.assert_allclose(np.take_along_axis(naive, positions, 1), expected, atol=5e-3)
    assert all(len(set(row)) == len(row) for row in positions.tolist())


@pytest.mark.parametrize(
    ("n", "k", "tile"), [(1, 3, 8), (2, 3, 8), (9, 20, 4), (50, 7, 3), (1300, 5, 700)]
)
def test_nearest_equals_a_search_of_the_whole_matrix(n, k, tile):
    points = np.random.default_rng(n).standard_normal((n, 6), np.float32)
    points[::3] = points[0]  # ties
    with Runner() as runner:
        assert_nearest(points, k, runner, tile=tile)


def test_nearest_on_a_cluster(client):
    with Runner(client) as runner:
        assert_nearest(np.random.default_rng(0).random((90, 5), np.float32), 6, runner, tile=16)


class Pixels:
    symmetric = True

    def __init__(self, name, frame, gain):
        self.name, self.frame, self.gain = name, frame, gain

    def describe(self, frames):
        return self.gain * frames[self.frame].ravel().astype(np.float32)


def test_points_keep_the_distances_between_equally_weighted_descriptors(tmp_path):
    rng = np.random.default_rng(0)
    frames = 128 + rng.normal(0, 8, (160, 5)) @ rng.normal(0, 1, (5, 512))
    frames += rng.normal(0, 3, frames.shape)
    unsampled = np.random.default_rng(0).permutation(160)[-1]
    frames[unsampled] += rng.normal(0, 30, 512)  # odd in ways that no other clip varies
    frames = frames.clip(0, 255).astype(np.uint8).reshape(160, 2, 16, 16)
    order = rng.permutation(160)
    clips = ddlearn.ingest(frames, tmp_path / "s.zarr")
    with Runner() as runner:
        features = ensure_features(clips, [Pixels("a", 0, 1), Pixels("b", 1, 1000)], runner)
        exact = embed(features.select(order), runner, 0)
        estimated = embed(features, runner, 0, sample=100)
    rows = frames.reshape(160, -1).astype(float)
    naive = Scaling.fit(rows, [256, 256])(rows) / 2**0.5
    np.testing.assert_allclose(pdist(exact), pdist(naive[order]), atol=1e-3)
    assert estimated.shape == (160, 128)
    np.testing.assert_allclose(pdist(estimated), pdist(naive), rtol=0.25)


def naive_likeness(first, second):
    steps, best = np.arange(24), -1
    for start in np.arange(-6, 6.5, 0.5):
        for end in np.arange(-6, 6.5, 0.5):
            at = steps + np.linspace(start, end, 24)
            inside = (at >= 0) & (at <= 23)
            if inside.mean() >= 0.7 and np.ptp(at[inside]) >= 0.7 * 23:
                a = np.ravel([np.interp(at[inside], steps, column) for column in first.T])
                b = second[inside].T.ravel().astype(float)
                best = max(best, a @ b / np.linalg.norm(a) / np.linalg.norm(b))
    return best


def test_likeness_equals_trying_each_alignment():
    first, second = np.random.default_rng(0).integers(-127, 128, (2, 3, 24, 4), np.int8)
    second[0, :21] = first[0, 3:]
    expected = list(map(naive_likeness, first, second))
    np.testing.assert_allclose(likeness(first, second), expected, atol=1e-4)
    assert expected[0] == pytest.approx(1)


@pytest.mark.parametrize("dimensions", [3, 40])
def test_left_out_scores_equal_fitting_again_without_each_point(dimensions):
    points = np.random.default_rng(0).normal(0.2, 0.3, (15, dimensions))
    codes = np.arange(15) % 3
    naive = [
        Ridge(0.1).fit(points[rest], np.eye(3)[codes[rest]]).predict(points[~rest])[0]
        for rest in ~np.eye(15, dtype=bool)
    ]
    np.testing.assert_allclose(
        label_errors.left_out_scores(points, np.eye(3)[codes], 0.1), naive, atol=1e-6
    )


def blobs(*sizes):
    codes = np.repeat(np.arange(len(sizes)), sizes)
    noise = np.random.default_rng(0).normal(0, 0.05, (len(codes), 8))
    return (np.eye(8)[codes] + noise).astype(np.float32), codes


def oddness_of(points):
    with Runner() as runner:
        return structure.oddness(*nearest(points, structure.CROWD, runner))


def test_oddness_is_the_local_outlier_factor():
    points, _ = blobs(50, 30, 2)
    expected = -LocalOutlierFactor(20).fit(points).negative_outlier_factor_
    np.testing.assert_allclose(oddness_of(points), expected, rtol=1e-3)


def test_alike_outliers_do_not_hide_each_other_and_a_heap_of_copies_upsets_nothing():
    points, codes = blobs(100, 100, 12)
    points[codes == 2], points[:30] = points[-1], points[0]
    oddness = oddness_of(points)
    assert oddness[codes == 2].min() > oddness[codes < 2].max()


def test_doubt_falls_on_swapped_labels_and_not_on_the_only_clip_of_a_class():
    points, codes = blobs(20, 20, 20, 1)
    codes[[3, 25]], codes[40:45] = [1, 2], -1
    positions, suggested, _ = label_errors.find_label_errors(points, codes)
    assert dict(zip(positions, suggested, strict=True)) == {3: 0, 25: 1}


def test_first_suggestions_equal_a_greedy_search_that_starts_afresh_at_each_step():
    points, codes = blobs(30, 15, 10, 10)
    remoteness = np.log1p(cdist(points, points).argsort().argsort())
    naive = []
    for _ in range(6):
        costs = [remoteness[:, [*naive, other]].min(axis=1).sum() for other in range(len(points))]
        naive.append(np.argmin(costs))
    assert list(worth_labelling(points, np.full(len(codes), -1), 6, seed=0)) == naive
    assert set(codes[naive]) == {0, 1, 2, 3}


def test_bland_clips_near_the_centre_do_not_stand_for_all_the_others():
    rng, codes = np.random.default_rng(0), np.repeat(np.arange(4), 20)
    kinds = np.eye(200)[codes] + rng.normal(0, 0.12, (80, 200))
    points = np.vstack([kinds, rng.normal(0, 0.01, (5, 200))]).astype(np.float32)
    chosen = worth_labelling(points - points.mean(axis=0), np.full(85, -1), 4, seed=0)
    assert chosen.max() < 80 and set(codes[chosen]) == {0, 1, 2, 3}


def test_later_suggestions_are_varied_and_lean_to_where_the_classes_meet():
    line = np.linspace(-1, 1, 201, dtype=np.float32)[:, None]
    codes = np.full(201, -1)
    codes[[0, 200]] = 0
    of_one_class = worth_labelling(line, codes, 9, seed=0)
    codes[200] = 1
    of_two = worth_labelling(line, codes, 9, seed=0)
    assert abs(line[of_two]).mean() < 0.8 * abs(line[of_one_class]).mean()
    assert np.diff(np.sort(of_two)).min() > 5


def test_the_map_keeps_groups_apart_beyond_its_sample(monkeypatch):
    monkeypatch.setattr(structure, "MAP_LANDMARKS", 60)
    points, codes = blobs(70, 70, 70)
    places = structure.flat_map(points, 0)
    assert places.min() >= -1e-6 and places.max() <= 1 + 1e-6
    assert (codes[cdist(places, places).argsort()[:, 1]] == codes).all()
