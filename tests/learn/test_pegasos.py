import json

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from ddlearn.errors import InputError
from ddlearn.learn.pegasos import DLPegasos
from ddlearn.learn.pegasos.classifiers import Svm
from ddlearn.learn.pegasos.constraints import sampler
from ddlearn.learn.pegasos.nearest import nearest, shortlist
from ddlearn.learn.pegasos.pairs import MatrixPairs, units_of
from ddlearn.learn.pegasos.selection import deal_folds
from tests.naive import pegasos as naive

AUTO = {"regularization": "auto", "classifier": "auto", "screen": True}
VARIANTS = [
    {},
    {"n_neighbors": 3, "representative": "all"},
    {"classifier": "svm", "comparative": "impostors"},
    {"weighting": "per_class"},
    {"weighting": "per_class", "classifier": "logistic"},
    AUTO,
]


def problem(sizes=(12, 12, 12), signals=(2.0, 1.0, 0.5), seed=0):
    """Shuffled classes of 3-D points, one space per descriptor. A signal of 0 gives noise."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    spaces = [
        10.0**f * (signal * rng.normal(size=(len(sizes), 3))[y] + rng.normal(size=(len(y), 3)))
        for f, signal in enumerate(signals)
    ]
    return np.stack([cdist(points, points) for points in spaces], axis=-1), y


def halves(X, y):
    half = len(y) // 2
    return X[:half, :half], y[:half], X[half:, :half], y[half:]


def reader(X, log=None):
    def read(requests):
        if log is not None:
            log.append(requests)
        return (X[np.ix_(rows, columns)] for rows, columns in requests)

    return read


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("regularization", [0.005, 0.05, 0.5])
def test_objective_is_within_one_percent_of_a_general_solver(seed, regularization):
    X, y = problem(sizes=(8, 12, 16), seed=seed)
    model = DLPegasos(representative="all", regularization=regularization).fit(X, y)
    rows = naive.constraints(X, y)
    least = naive.least_objective(rows, regularization)
    assert naive.objective(model.weights_, rows, regularization) == pytest.approx(least, rel=0.01)
    assert model.objective_.shape == (100,)
    assert model.objective_[-30:].mean() == pytest.approx(least, rel=0.05)


def test_each_class_solves_its_own_problem():
    X, y = problem()
    model = DLPegasos(representative="all", weighting="per_class").fit(X, y)
    for label, weights in enumerate(model.weights_):
        rows = naive.constraints(X, y, anchors=np.flatnonzero(y == label))
        least = naive.least_objective(rows, 0.05)
        assert naive.objective(weights, rows, 0.05) == pytest.approx(least, rel=0.01)


def test_triplets_need_no_labels():
    X, _ = problem(signals=(0, 0, 0))
    triplets = np.array([np.random.default_rng(i).permutation(len(X))[:3] for i in range(500)])
    a, b, c = triplets.T
    wrong = X[a, b, 1] > X[a, c, 1]
    triplets[wrong] = triplets[wrong][:, [0, 2, 1]]
    model = DLPegasos().fit_triplets(X, triplets)
    rows = (X[a, c] - X[a, b]) / naive.scales(X)
    least = naive.least_objective(rows, 0.05)
    assert naive.objective(model.weights_, rows, 0.05) == pytest.approx(least, rel=0.01)
    assert model.weights_[1] > 0.8 * model.weights_.sum()
    with pytest.raises(InputError, match="knows no classes"):
        DLPegasos.from_state(model.get_state()).predict(X)


def test_normaliser_ignores_the_diagonal():
    X, y = problem()
    X[np.diag_indices(len(y))] = 1e6
    np.testing.assert_allclose(DLPegasos().fit(X, y).scales_, naive.scales(X))


@pytest.mark.parametrize("impostors", [None, 3])
@pytest.mark.parametrize("k", [None, (1, 2, 9)])
def test_sampled_constraints_are_the_listed_ones_drawn_evenly(k, impostors):
    X, y = problem(sizes=(6, 5, 4))
    rng, active = np.random.default_rng(1), np.ones(3, bool)
    X *= rng.uniform(0.5, 1.5, X.shape)  # asymmetric: the row is the anchor
    pairs = MatrixPairs(X, y, np.arange(len(y)))
    near = pairs.classmates() if k is None else pairs.nearest_classmates(np.array(k), active)
    far = pairs.others() if impostors is None else pairs.impostors(impostors, active)
    sample = sampler(near, far, np.arange(len(y)), pairs.scales, n_constraints=100_000, rng=rng)
    for weights in rng.dirichlet(np.ones(3), size=2):
        listed = naive.constraints(X, y, weights=weights, k=k, impostors=impostors)
        drawn, counts = np.unique(sample(weights)[:, 0], return_counts=True)
        np.testing.assert_allclose(drawn, np.sort(listed[:, 0]))
        assert np.abs(counts - counts.mean()).max() < 5 * np.sqrt(counts.mean())


@pytest.mark.parametrize("k", [1, 4])
def test_kernels_match_plain_searches(k):
    rng = np.random.default_rng(k)
    X, eligible, weights = rng.random((7, 41, 3)), rng.random((7, 41)) < 0.8, rng.random(3)
    kept = shortlist(X, eligible, weights, k=k, limit=41)
    columns, sums = nearest(X, weights, k)
    for i, row in enumerate(X):
        expected = naive.undominated(row, np.flatnonzero(eligible[i]), k)
        assert np.flatnonzero(kept[i]).tolist() == expected
        assert columns[i].tolist() == naive.nearest(row, range(41), weights, k)
        np.testing.assert_allclose(sums[i], row[columns[i]] @ weights)


def test_own_sets_can_restate_the_built_in_ones():
    def nearest_classmate(distances, labels):
        within = np.where(labels[:, None] == labels, distances, np.inf)
        return within == within.min(axis=1, keepdims=True)

    X, y = problem()
    X, y = X[np.ix_(np.argsort(y), np.argsort(y))], np.sort(y)
    own = DLPegasos(
        representative=nearest_classmate, comparative=lambda _, labels: labels[:, None] != labels
    ).fit(X, y)
    np.testing.assert_allclose(own.weights_, DLPegasos().fit(X, y).weights_)
    np.testing.assert_array_equal(DLPegasos.from_state(own.get_state()).predict(X), own.predict(X))


def test_clips_of_one_video_do_not_represent_each_other():
    X, y = problem(sizes=(20, 20, 20), signals=(2.0,))
    videos = y * 4 + np.arange(len(y)) % 4
    X = np.dstack([X, videos[:, None] != videos])
    assert DLPegasos().fit(X, y).weights_[1] > 0.5
    assert DLPegasos().fit(X, y, groups=videos).weights_[1] == 0
    assert DLPegasos().fit_blocks(reader(X), y, groups=videos).weights_[1] == 0
    one_each = DLPegasos().fit(X, y, groups=y)
    np.testing.assert_allclose(one_each.weights_, DLPegasos().fit(X, y).weights_)


def test_inner_folds_keep_groups_whole():
    codes, groups = np.repeat([0, 1, 2], 12), np.r_[np.arange(24) // 3, np.full(12, 8)]
    folds = deal_folds(codes, units_of(codes, groups), np.random.default_rng(0))
    assert all(len(set(folds[groups == group])) == 1 for group in range(8))
    assert all(set(folds[codes == code]) == {0, 1, 2} for code in range(3))


@pytest.mark.parametrize("sizes", [(3,) * 9, (120, 30, 30), (150, 8)])
def test_screening_drops_noise_and_changes_nothing_else(sizes):
    dropped = 0
    for seed in range(10):
        X, y = problem(sizes, signals=(3.0, 2.0, 0), seed=seed)
        model = DLPegasos(screen=True, n_iterations=20).fit(X, y)
        if 2 in model.chosen_["screened_out"]:
            dropped += 1
            clean = DLPegasos(screen=True, n_iterations=20).fit(X[..., :2], y)
            np.testing.assert_allclose(model.weights_, [*clean.weights_, 0])
    assert dropped == 10


def test_screening_keeps_a_descriptor_that_marks_only_one_class():
    X, y = problem((30,) * 6, signals=(3.0, 0))
    X[..., 1] += 30 * ((y == 0)[:, None] != (y == 0))
    assert DLPegasos(screen=True).fit(X, y).chosen_["screened_out"] == []


def test_auto_leaves_its_default_when_another_choice_is_clearly_better():
    points = np.repeat(np.arange(20.0), 6) ** 4 + np.random.default_rng(0).normal(0, 0.01, 120)
    X, y = np.abs(points[:, None] - points)[..., None], np.repeat(np.arange(20) % 2, 6)
    assert DLPegasos(classifier="auto").fit(X, y).chosen_ == {"classifier": "knn"}
    for size, default in [(3, "knn"), (12, "svm")]:
        easy = DLPegasos(classifier="auto").fit(*problem((size,) * 4, signals=(30.0,)))
        assert easy.chosen_ == {"classifier": default}


@pytest.mark.parametrize("settings", VARIANTS)
def test_every_variant_classifies_and_survives_saving(settings):
    train, y, test, truth = halves(*problem((40, 30, 30, 20), signals=(2.0, 2.0, 0.5)))
    names = np.array(["sea", "fire", "007", "smoke"])
    model = DLPegasos(**settings).fit(train, names[y].astype(object))
    proba, predicted = model.predict_proba(test), model.predict(test)
    assert (predicted == names[truth]).mean() > 0.85
    np.testing.assert_allclose(proba.sum(axis=1), 1)
    np.testing.assert_array_equal(model.classes_[proba.argmax(axis=1)], predicted)
    state = {
        name: value.copy() if isinstance(value, np.ndarray) else json.loads(json.dumps(value))
        for name, value in model.get_state().items()
    }
    assert not any(isinstance(v, np.ndarray) and v.dtype.hasobject for v in state.values())
    np.testing.assert_array_equal(DLPegasos.from_state(state).predict_proba(test), proba)
    np.testing.assert_array_equal(clone(model).fit(train, names[y]).weights_, model.weights_)


@pytest.mark.parametrize("settings", VARIANTS)
@pytest.mark.parametrize("sizes", [(2, 2), (3, 1, 3)])
def test_tiny_and_identical_items_give_finite_answers(settings, sizes):
    X, y = problem(sizes)
    for distances in (X, np.zeros_like(X)):
        model = DLPegasos(n_iterations=5, **settings).fit(distances, y)
        assert np.isfinite(model.predict_proba(distances)).all()
        assert model.weights_.any(axis=-1).all()


@pytest.mark.parametrize("k", [1, 5])
def test_knn_is_the_usual_one_and_needs_only_neighbours(k):
    train, y, test, _ = halves(*problem((60, 60), signals=(0.5, 0.5)))
    model = DLPegasos(n_neighbors=k).fit(train, y)
    combined = test @ model.combination()
    usual = KNeighborsClassifier(k, metric="precomputed").fit(train @ model.combination(), y)
    np.testing.assert_array_equal(model.predict(test), usual.predict(combined))
    indices = np.argsort(combined)[:, : model.neighbors_needed_][:, ::-1]
    sums = np.take_along_axis(combined, indices, axis=1)
    np.testing.assert_allclose(model.proba_neighbors(indices, sums), model.predict_proba(test))
    np.testing.assert_array_equal(model.predict_neighbors(indices, sums), model.predict(test))
    alone = model.with_weights([0, 1]).predict(test)
    np.testing.assert_array_equal(alone, usual.fit(train[..., 1], y).predict(test[..., 1]))


@pytest.mark.parametrize("classifier", ["knn", "svm", "logistic"])
def test_confidence_is_lower_for_mistakes(classifier):
    train, y, test, truth = halves(*problem((100,) * 4, signals=(0.8, 0.8)))
    model = DLPegasos(classifier=classifier).fit(train, y)
    assert roc_auc_score(model.predict(test) == truth, model.predict_proba(test).max(axis=1)) > 0.7


@pytest.mark.parametrize("n_classes", [2, 4])
def test_svm_margins_are_scikit_learns(n_classes):
    train, y, test, _ = halves(*problem((20,) * n_classes, signals=(1.0,)))
    svm = Svm.fit(train, y, np.ones(1))
    usual = SVC(C=10, kernel="precomputed", decision_function_shape="ovo")
    usual.fit(np.exp(-train @ svm.combination), y)
    expected = usual.decision_function(np.exp(-test @ svm.combination)).reshape(len(test), -1)
    margins = svm.margins(test)[:, *np.triu_indices(n_classes, 1)]
    np.testing.assert_allclose(margins, -expected if n_classes == 2 else expected, atol=5e-3)


def test_model_selection_slices_both_item_axes():
    X, y = problem(signals=(6.0, 6.0))
    assert cross_val_score(DLPegasos(), X, y, cv=3, error_score="raise").mean() > 0.8
    grid = {"regularization": [0.01, 0.1], "n_representatives": [1, {0: 1, 1: 2, 2: 3}]}
    search = GridSearchCV(DLPegasos(n_iterations=10), grid, cv=2, error_score="raise").fit(X, y)
    assert search.best_score_ > 0.8


@pytest.mark.parametrize("settings", [{}, {"n_representatives": 3}, {"representative": "all"}])
def test_blocks_give_the_weights_of_the_whole_matrix(settings):
    X, y = problem((300, 400, 297), signals=(1.0, 1.0, 0.5))
    calls = []
    model = DLPegasos(**settings).fit_blocks(reader(X, calls), y, block=97)
    whole = DLPegasos(**settings).fit(X, y)
    np.testing.assert_allclose(model.scales_, whole.scales_, rtol=0.02)
    np.testing.assert_allclose(model.weights_, whole.weights_, atol=0.05 * whole.weights_.max())
    sampled, within = calls
    assert sum(len(rows) * len(columns) for rows, columns in sampled) < 0.21 * len(y) ** 2
    assert all(len(set(y[rows]) | set(y[columns])) == 1 for rows, columns in within)
    assert all(len(side) <= 97 and (np.diff(side) > 0).all() for sides in within for side in sides)


def test_blocks_screen_and_say_what_stands_in_for_auto():
    X, y = problem((60, 60, 2), signals=(2.0, 0))
    model = DLPegasos(comparative="impostors", **AUTO).fit_blocks(reader(X), y)
    assert model.chosen_ == {
        "classifier": "knn",
        "regularization": 0.05,
        "comparative": "others",
        "screened_out": [1],
    }
    with pytest.raises(InputError, match="weighting='shared'"):
        DLPegasos(classifier="svm").fit_blocks(reader(X), y)


@pytest.mark.before_release
def test_blocks_hold_little_of_36000_items():
    import tracemalloc

    rng = np.random.default_rng(0)
    y = np.repeat(np.arange(36), 1000)
    points = (rng.normal(size=(36, 3))[y] * [5, 5, 0] + rng.normal(size=(len(y), 3))).astype("f4")
    tracemalloc.start()
    model = DLPegasos(screen=True).fit_blocks(
        lambda requests: (np.abs(points[r, None] - points[c]) for r, c in requests), y
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * 2**20
    assert model.chosen_["screened_out"] == [2]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"regularization": 0}, "regularization"),
        ({"n_iterations": 2.5}, "n_iterations"),
        ({"n_representatives": {0: 1}}, "lacks 1, 2"),
        ({"n_neighbors": 99}, "at most 36"),
        ({"representative": "near"}, "'nearest' or 'all' or a function"),
        ({"weighting": "per_class", "classifier": "svm"}, "logistic"),
        ({"comparative": lambda distances, labels: distances}, "booleans"),
        ({"comparative": lambda distances, labels: distances < 0}, "no constraint"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        DLPegasos(**settings).fit(*problem())


def test_bad_arrays_are_named():
    X, y = problem()
    holed = X.copy()
    holed[3, 4, 1] = np.nan
    for call, message in [
        (lambda model: model.fit(holed, y), r"\[3, 4, 1\] is nan"),
        (lambda model: model.fit(X[..., 0], y), "last axis"),
        (lambda model: model.fit(X.T, y), "descriptors last"),
        (lambda model: model.fit(X, y * 0), "two classes"),
        (lambda model: model.fit(X, [None, *y[1:]]), "none missing"),
        (lambda model: model.fit(X, y, groups=[1]), "groups"),
        (lambda model: model.fit(X, y).predict(X[:, :5]), "per training item"),
        (lambda model: model.fit(X, y).predict(X[..., :2]), "the 3 used"),
        (lambda model: model.fit(X, y).with_weights([0, 0, 0]), "not all"),
        (lambda model: model.fit_triplets(X, [[0, 1, 36]]), "Triplet 0"),
    ]:
        with pytest.raises(InputError, match=message):
            call(DLPegasos(n_iterations=2))
    with pytest.raises(NotFittedError):
        DLPegasos().predict(X)
