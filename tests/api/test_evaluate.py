import dask
import numpy as np
import pytest
from sklearn.model_selection import StratifiedKFold

import ddlearn
from ddlearn import InputError
from ddlearn.compute.pairs import ensure_pairs, nearest
from ddlearn.descriptors import Jet
from ddlearn.learn.search import exact_nearest
from ddlearn.parallel import Runner
from tests.toys import Centred, Excess, Flicker, Rows, naive_distances, toy_clips

QUICK = {"preset": "paper", "settings": {"n_iterations": 10, "n_constraints": 100}}


@pytest.fixture(scope="module")
def generated():
    return ddlearn.generated.clips(per_class=5, shape=(12, 20, 20))


def test_tile_size_and_workers_change_no_prediction(tmp_path, generated, client):
    results = []
    for tile, where in ((7, None), (128, None), (11, client)):
        clips = ddlearn.ingest(generated[0], tmp_path / f"{tile}.zarr", labels=generated[1])
        with dask.config.set({"ddlearn.tile-size": tile}):
            options = {"preset": "paper", "settings": {"lds_order": 5}, "trials": 2}
            results.append(ddlearn.evaluate(clips, client=where, **options))
    for result in results[1:]:
        for trial, first in zip(result.trials, results[0].trials, strict=True):
            np.testing.assert_array_equal(trial.predicted, first.predicted)
            np.testing.assert_allclose(trial.weights, first.weights, rtol=1e-4)
    assert set(first.baselines) == {
        "equal weights",
        "lbp alone",
        "phog alone",
        "martin alone",
        "majority class",
    }


@pytest.mark.parametrize("descriptors", [[Rows(), Flicker()], [Centred(), Flicker()]])
def test_no_test_clip_reaches_training(tmp_path, descriptors):
    frames, labels = toy_clips()
    split = [(np.arange(18), np.arange(18, 30))]
    trials = []
    for name, test_frames in (("a", frames[18:]), ("b", frames[18:] // 7)):
        clips = ddlearn.ingest([*frames[:18], *test_frames], tmp_path / name, labels=labels)
        trials += ddlearn.evaluate(clips, descriptors=descriptors, splits=split).trials
    np.testing.assert_array_equal(trials[0].weights, trials[1].weights)
    np.testing.assert_array_equal(trials[0].objective, trials[1].objective)
    assert trials[0].accuracy == 1 > trials[1].accuracy


def test_a_test_store_scores_as_the_same_split_of_one_store(tmp_path, generated):
    frames, labels = generated
    train, test = next(StratifiedKFold(2).split(frames, labels))
    whole, first, second = (
        ddlearn.ingest(frames[part], tmp_path / f"{n}.zarr", labels=labels[part])
        for n, part in enumerate((slice(None), train, test))
    )
    options = {"descriptors": ["lbp", "phog", Excess()], **QUICK}
    (inside,) = ddlearn.evaluate(whole, splits=[(train, test)], **options).trials
    (across,) = ddlearn.evaluate(first, test=second, **options).trials
    np.testing.assert_array_equal(inside.predicted, across.predicted)
    assert inside.baselines == across.baselines


class Change(Rows):
    """Blind to brightness."""

    def __init__(self):
        super().__init__(name="change")

    def describe(self, frames):
        return np.diff(frames.astype(float), axis=0).ravel()


@pytest.mark.before_release
def test_a_huge_fit_leaves_most_of_the_matrix_uncomputed(tmp_path):
    labels = np.arange(1500) % 30
    frames = np.random.default_rng(0).integers(0, 8, (1500, 2, 2, 2), np.uint8)
    frames += 8 * labels.astype(np.uint8)[:, None, None, None]
    clips = ddlearn.ingest(frames, tmp_path / "s.zarr", labels=labels)
    with dask.config.set({"ddlearn.matrix-memory": "1 MB"}):
        model = ddlearn.fit(clips, descriptors=[Rows(), Change()], **QUICK)
    matrix = ddlearn.info(clips).distances[0]
    assert 0 < matrix["done"] < 0.3 * matrix["total"]
    whole = ddlearn.fit(clips, descriptors=[Rows(), Change()], **QUICK)
    np.testing.assert_allclose(model.weights, whole.weights, rtol=0.15)


def test_evaluation_past_the_memory_limit(toy_store, client, small_tiles):
    options = {"descriptors": [Rows(), Excess()], "trials": 1, **QUICK}
    (whole,) = ddlearn.evaluate(toy_store, **options).trials
    with dask.config.set({"ddlearn.matrix-memory": 1000}):
        (bounded,) = ddlearn.evaluate(toy_store, client=client, **options).trials
    assert bounded.accuracy == whole.accuracy == 1
    assert bounded.baselines["excess alone"] == whole.baselines["excess alone"]


def test_nearest_inside_tiles_matches_a_full_sort(toy_store, small_tiles):
    query, reference = toy_store.select([3, 29, 11, 12]), toy_store.select(slice(28, 12, -1))
    descriptors, weights = [Rows(), Excess()], np.array([[0.1, 2.0], [0.0, 1.0]])
    full = ddlearn.distances(query, reference, descriptors=descriptors).values
    with Runner() as runner:
        matrices, _ = ensure_pairs(query, reference, descriptors, runner)
        positions, _ = nearest(matrices, query, reference, weights, 5, runner)
    expected = [np.argsort(full @ w, axis=1, kind="stable")[:, :5] for w in weights]
    np.testing.assert_array_equal(positions, expected)


@pytest.mark.parametrize("seed", range(10))
def test_pruned_search_is_exact_and_skips_costly_distances(seed):
    rng = np.random.default_rng(seed)
    table = rng.integers(0, 50, (500, 1)) + rng.integers(0, 5, (500, 3))  # whole numbers tie
    weights, asked = np.tile([1.0, 2.0, 0.5], (500, 1)), np.zeros(3, int)

    def measure(descriptor, references):
        asked[descriptor] += len(references)
        return table[references, descriptor]

    indices, terms = exact_nearest(measure, weights, [50, 1, 5], 7)
    np.testing.assert_array_equal(indices, np.argsort(table @ weights[0], kind="stable")[:7])
    np.testing.assert_array_equal(terms, (table * weights)[indices])
    assert asked[0] < 100


def test_neighbors_equal_the_full_computation(toy_store):
    options = {"descriptors": [Rows(), Flicker()], **QUICK}
    found = ddlearn.neighbors(toy_store, "grey/4.npy", n=4, **options)
    full = ddlearn.distances(toy_store, descriptors=options["descriptors"])
    learner = ddlearn.DLPegasos(**QUICK["settings"]).fit(full, toy_store.labels)
    terms = full.sel({"query": "grey/4.npy"}).values * learner.combination()
    order = np.argsort(terms.sum(axis=1))[1:5]
    assert found["id"].tolist() == toy_store.ids[order].tolist()
    np.testing.assert_allclose(found["share_rows"] * found["distance"], terms[order, 0], rtol=1e-5)
    itself = ddlearn.neighbors(toy_store, toy_store.read("grey/4.npy"), n=1, **options)
    assert (itself["id"].item(), itself["distance"].item()) == ("grey/4.npy", 0)


def test_neighbors_need_no_labels(tmp_path):
    frames, _ = toy_clips()
    clips = ddlearn.ingest(frames, tmp_path / "s.zarr")
    found = ddlearn.neighbors(clips, 4, n=3, descriptors=[Rows()])
    gaps = naive_distances(Rows(), frames[[4]], frames)[0]
    assert found["id"].tolist() == [str(index) for index in np.argsort(gaps)[1:4]]
    assert ddlearn.neighbors(clips, frames[7], n=1, descriptors=[Rows()])["id"].item() == "7"


def test_a_partly_labelled_store_uses_its_labelled_part_and_says_so(tmp_path, toy_store, capsys):
    clips = ddlearn.ingest(toy_clips(4, seed=1)[0], toy_store.url, append=True)
    result = ddlearn.evaluate(clips, descriptors=[Rows()], trials=1, **QUICK)
    assert (len(result.ids), result.accuracy) == (30, 1)
    assert "30 labelled items of 34" in result.notes[0]
    assert ddlearn.fit(clips, descriptors=[Rows()], **QUICK).predict(clips[30:]).size == 4
    assert "30 labelled items of 34" in capsys.readouterr().err


def test_a_test_store_keeps_the_joint_baseline_and_the_groups(tmp_path, generated):
    frames, labels = generated
    first, second = (
        ddlearn.ingest(frames[part::2], tmp_path / f"{part}.zarr", labels=labels[part::2])
        for part in (0, 1)
    )
    joint = {"method": "joint", "preset": "paper", "settings": {"n_words": 4, "max_rounds": 1}}
    assert "fixed dictionary" in ddlearn.evaluate(first, test=second, **joint).baselines
    options = {"descriptors": ["lbp", "phog"], "test": second, **QUICK}
    plain, grouped = (
        ddlearn.evaluate(first, group_by=groups, **options) for groups in (None, np.arange(15) // 2)
    )
    assert not np.allclose(plain.weights, grouped.weights)


def test_copies_on_both_sides_of_an_ungrouped_split_are_named(tmp_path, generated):
    frames, labels = generated
    clips = ddlearn.ingest(
        [*frames, frames[3] // 2 + 90], tmp_path / "s.zarr", labels=[*labels, labels[3]]
    )
    options = {"descriptors": [Rows()], **QUICK}
    apart, together = (np.arange(31) % 2 == 0), (np.arange(31) % 3 == 0)
    notes = [
        " ".join(
            ddlearn.evaluate(
                clips, splits=[(np.flatnonzero(~t), np.flatnonzero(t))], **options
            ).notes
        )
        for t in (apart, together)
    ]
    assert "Near-duplicates" in notes[0] and "3 = 30" in notes[0]
    assert "Near-duplicates" not in notes[1]
    partly_grouped = ddlearn.label(clips, groups={"0": "a camera"})
    pair = [(np.flatnonzero(~apart), np.flatnonzero(apart))]
    assert "3 = 30" in " ".join(ddlearn.evaluate(partly_grouped, splits=pair, **options).notes)


class Reversed(Jet):
    def distance(self, query, reference):
        return 1 - super().distance(query, reference)


def test_best_keeps_to_the_distance_of_a_users_subclass(toy_store):
    kinds = [
        ddlearn.evaluate(toy_store, descriptors=[d], trials=1).trials[0].chosen["classifier"]
        for d in (Jet(), Reversed())
    ]
    assert kinds[0] == "linear" != kinds[1]


def test_group_by_decides_what_stays_together(toy_store):
    groups = np.arange(30) // 5
    options = {"descriptors": [Rows()], "trials": 3, **QUICK}
    for trial in ddlearn.evaluate(toy_store, group_by=groups, **options).trials:
        assert not set(groups[trial.train]) & set(groups[trial.test])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "svm"}, "'pegasos' or 'joint'"),
        ({"preset": "fast"}, "preset must be"),
        ({"settings": {"lds_ordr": 3}}, "Did you mean lds_order"),
        ({"settings": {"regularization": -1}}, "regularization"),
        ({"descriptors": ["lpb"]}, "no descriptor 'lpb'"),
        ({"descriptors": [Rows(), Rows()]}, "named 'rows'"),
        ({"descriptors": [Rows]}, "with brackets"),
        ({"descriptors": "nowhere:thing"}, "Cannot load"),
        ({"group_by": "video"}, "no videos"),
        ({"splits": "official"}, "no official splits"),
    ],
)
def test_bad_options_are_named(toy_store, options, message):
    with pytest.raises(InputError, match=message):
        ddlearn.evaluate(toy_store, **options)


@pytest.mark.parametrize("call", [ddlearn.evaluate, ddlearn.fit])
@pytest.mark.parametrize(("items", "message"), [(range(10), "dark"), (range(11), "grey")])
def test_one_class_and_a_class_of_one_are_refused(toy_store, call, items, message):
    with pytest.raises(InputError, match=message):
        call(toy_store.select(list(items)), descriptors=[Rows()])
