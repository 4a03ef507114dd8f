import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV

from ddlearn.errors import InputError
from ddlearn.learn.joint import JointClassifier
from ddlearn.learn.joint.learner import Learner, Progress
from ddlearn.learn.joint.settings import Settings
from ddlearn.learn.joint.shards import MemoryShards
from tests.naive import joint as naive


def rare_patches(n_items, seed):
    """Noise, with one patch in 64 that tells the class: too rare for k-means to give it a word."""
    rng = np.random.default_rng(seed)
    grids, labels = rng.normal(size=(n_items, 1, 8, 8, 12)), np.arange(n_items) % 3
    grids[np.arange(n_items), 0, *rng.integers(8, size=(2, n_items)), labels] += 6
    return grids.astype(np.float32), labels


def small(**changes):
    return JointClassifier(**{"n_words": 6, "n_regions": 3, **changes})


@pytest.mark.parametrize("top", ["svm", "joint"])
@pytest.mark.parametrize("penalty", ["spread", "norm"])
def test_learning_beats_the_fixed_dictionary_and_lowers_the_energy(penalty, top):
    train, test = rare_patches(150, 0), rare_patches(300, 1)
    fixed = small(top=top, fixed_dictionary=True).fit(*train)
    joint = small(top=top, penalty=penalty).fit(*train)
    assert len(fixed.energy_) == 1 < len(joint.energy_)
    assert (np.diff(joint.energy_) < 0).all()
    assert joint.score(*test) > max(fixed.score(*test) + 0.1, 0.85)


def test_the_recorded_energy_is_eq_10_with_c1_from_eq_22():
    grids, labels = rare_patches(30, 0)
    settings = Settings.pick(vars(small(penalty="norm", max_rounds=2, loss_weight=2.0)))
    rounds = []
    last = Learner(MemoryShards.of(grids), labels, settings, 0).run(on_round=rounds.append)
    c1_over_k = (rounds[0].weights ** 2).sum() / (rounds[0].words ** 2).sum()
    bounds = (last.regions * np.array([[1], [8], [8]]) + 6) // 12
    pooled = [naive.max_pool(grid, last.words @ last.basis, bounds)[0].ravel() for grid in grids]
    slacks = [naive.hinge(last.weights @ x, y) for x, y in zip(pooled, labels, strict=True)]
    sizes = (last.weights**2).sum() + c1_over_k * (last.words**2).sum()
    assert len(last.energy) == 3
    assert last.weights.min() >= 0
    assert last.energy[-1] == pytest.approx(sizes / 2 + 2.0 * np.mean(slacks), rel=1e-4)


def test_going_on_from_any_round_gives_the_same_dictionary():
    grids, labels = rare_patches(30, 0)
    learner = Learner(MemoryShards.of(grids), labels, Settings.pick(vars(small(max_rounds=5))), 0)
    saved = []
    whole = learner.run(on_round=lambda progress: saved.append(progress.to_bytes()))
    assert len(saved) > 3
    for data in saved:
        np.testing.assert_array_equal(learner.run(Progress.from_bytes(data)).words, whole.words)
    assert learner.rewind(whole).energy == pytest.approx(whole.energy[:1])


@pytest.mark.parametrize("changes", [{"whitening": None}, {"start": "centroids"}])
def test_the_descriptors_unit_changes_nothing(changes):
    grids, labels = rare_patches(45, 0)
    first, second = (small(max_rounds=2, **changes).fit(grids * s, labels) for s in (1, 256))
    np.testing.assert_allclose(first.energy_, second.energy_, rtol=1e-3)


def test_it_works_with_scikit_learn_and_on_other_grid_sizes():
    grids, labels = rare_patches(60, 0)
    names = np.array(["a", "b", "c"])[labels]
    search = GridSearchCV(small(), {"regions": ["random", "pyramid"]}, cv=2).fit(grids[:, 0], names)
    probabilities = search.predict_proba(grids[:, 0, :5])
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert (search.classes_[probabilities.argmax(axis=1)] == search.predict(grids[:, 0, :5])).all()


def test_items_that_are_all_alike_give_finite_scores():
    grids = np.tile(rare_patches(1, 0)[0], (6, 1, 1, 1, 1))
    assert np.isfinite(small().fit(grids, [0, 1] * 3).decision_function(grids)).all()


GRIDS, LABELS = rare_patches(6, 0)


@pytest.mark.parametrize(
    ("changes", "grids", "labels", "message"),
    [
        ({}, GRIDS[:, 0, 0], LABELS, "rows, columns, features"),
        ({}, GRIDS * np.nan, LABELS, "NaN"),
        ({}, GRIDS * 0, LABELS, "blank"),
        ({}, GRIDS, LABELS[1:], "one label for each"),
        ({}, GRIDS, LABELS * 0, "two classes"),
        ({"n_words": 1000}, GRIDS, LABELS, "Lower n_words"),
        ({"n_regions": 0}, GRIDS, LABELS, "n_regions"),
        ({"loss_weight": "high"}, GRIDS, LABELS, "loss_weight"),
        ({"top": "knn"}, GRIDS, LABELS, "'svm' or 'joint'"),
        ({"mirror": True}, GRIDS, LABELS, "order of the 12 features"),
    ],
)
def test_bad_input_names_the_cause(changes, grids, labels, message):
    with pytest.raises(InputError, match=message):
        small(**changes).fit(grids, labels)
