"""`reproduce` on small generated files, laid out as the data sets are."""

import json
import re

import cv2
import numpy as np
import pytest
from scipy.io import savemat

from ddlearn import distances, evaluate, generated, open_store, reproduce
from ddlearn.errors import InputError

UCLA_SCENES = ["boiling-a", "candle", "fire", "plant-a", "plant-b", "see-a"]


def cells(values):
    row = np.empty(len(values), dtype=object)
    for position, value in enumerate(values):
        row[position] = value
    return row


def patches(per_class):
    frames, labels = generated.clips(per_class=per_class, shape=(30, 16, 16))
    return np.moveaxis(frames, 1, -1), labels.tolist()


@pytest.fixture
def dyntex(tmp_path):
    records = []
    for number, (clip, label) in enumerate(zip(*patches(4), strict=True)):
        savemat(tmp_path / f"{number}.mat", {"subv": clip})
        records.append({"filepath": f"{number}.mat", "class": label})
    savemat(tmp_path / "dyntex++_info.mat", {"imagemaster": cells(records)})
    return tmp_path


@pytest.fixture
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("stores") / "s.zarr"


def write_ucla(folder, *, named=True):
    records = [
        {"root": f"ucladb_{scene}_{take}" if named else f"{number}-{take}", "class": number}
        for number, scene in enumerate(UCLA_SCENES, start=1)
        for take in ("1s1", "1s2", "2s1", "2s2")
    ]
    savemat(folder / "ImageMaster.mat", {"imagemaster": cells(records)})
    clips = patches(4)[0]
    clips[::5] = clips[::5][::-1].copy()  # in the wrong classes, so that no figure is 100%
    savemat(folder / "ucla_patches.mat", {"imgdb": cells(clips)})
    tests = [np.arange(fold, 25, 4) for fold in range(1, 5)]
    trains = [np.setdiff1d(np.arange(1, 25), test) for test in tests]
    savemat(folder / "EvalSet.mat", {"trainind": cells(trains), "testind": cells(tests)})
    return folder


def write_images(folder, per_class):
    """Write two classes, and return the files' names."""
    frames, labels = generated.images(per_class=per_class, size=48)
    names = [f"{label}/image_{n:04}.jpg" for n, label in enumerate(labels[: 2 * per_class])]
    for name, frame in zip(names, frames, strict=False):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(folder / name), frame[0])
    return names


def used(comparison, *names):
    return tuple(comparison.result.settings[name] for name in names)


def printed_figures(reproduction, experiment):
    """Return our figure and the published one, from the experiment's line."""
    (line,) = (line for line in str(reproduction).splitlines() if experiment in line)
    figures = re.findall(r"([\d.]+)%", line)
    return float(figures[0]), float(figures[-1])


def test_dyntex_is_evaluate_with_the_papers_protocol(dyntex, store):
    found = reproduce("DynTex++", dyntex, store, seed=3)
    (only,) = found.comparisons
    expected = evaluate(store, preset="paper", splits="halves", trials=20, seed=3)
    assert only.ours == expected.accuracy
    np.testing.assert_array_equal(only.result.weights, expected.weights)
    assert used(only, "n_constraints", "n_iterations", "regularization") == (2000, 100, 0.05)
    for view in (str(found), found._repr_html_()):
        assert f"{only.ours:.1%}" in view
        assert "63.7%" in view
        assert "24 items in 6 classes, but DynTex++ has 3,600 in 36" in view
    assert json.loads(json.dumps(found.to_dict()))["comparisons"][0]["published"] == 0.637


def test_ucla_runs_each_labelling_and_both_sweeps(tmp_path, store):
    reproduction = reproduce("ucla", write_ucla(tmp_path), store, trials=2)
    found = reproduction.comparisons
    main = [
        (len(c.result.classes), len(c.result.trials), *used(c, "n_constraints", "weighting"))
        for c in found[:6]
    ]
    assert main == [
        (6, 4, 150, "shared"),
        (6, 4, 150, "per_class"),
        (6, 4, 150, "shared"),
        (4, 2, 100, "shared"),
        (4, 2, 100, "per_class"),
        (3, 2, 100, "shared"),
    ]
    assert found[5].published is None
    clips = open_store(store)
    lbp = distances(clips, preset="paper").sel(descriptor="lbp").values
    labels, right = clips.relabel("50").labels, []
    for test in np.arange(24).reshape(6, 4).T:
        train = np.setdiff1d(np.arange(24), test)
        right.append(labels[train[lbp[np.ix_(test, train)].argmin(axis=1)]] == labels[test])

    def accuracy(labelling, splits, m, **settings):
        settings |= {"n_constraints": m, "n_iterations": 25}
        trials = 2 if splits == "halves" else None
        view = clips.relabel(labelling)
        return evaluate(
            view, preset="paper", settings=settings, splits=splits, trials=trials
        ).accuracy

    per_class = {"weighting": "per_class", "classifier": "logistic"}
    expected = {
        "50 classes, shared weights": (accuracy("50", "official", 150), 99),
        "50 classes, per-class weights": (accuracy("50", "official", 150, **per_class), 99),
        "50 classes, LBP alone": (np.mean(right), 90),
        "9 classes, shared weights": (accuracy("9", "halves", 100), 95.6),
        "9 classes, per-class weights": (accuracy("9", "halves", 100, **per_class), 82),
    }
    assert found[2].ours != found[0].ours  # or the baseline could be mistaken for the model
    for experiment, (ours, published) in expected.items():
        figures = printed_figures(reproduction, experiment)
        assert figures == pytest.approx((100 * ours, published), abs=0.051), experiment
    assert {c.table[:9] for c in found[6:]} == {"Fig. 2(a)", "Fig. 2(b)"}
    for c in found[6:]:
        symbol, value = c.experiment.split(" = ")
        expected = (int(value), 25) if symbol == "m" else (100, int(value))
        assert used(c, "n_constraints", "n_iterations") == expected


def test_ucla_without_names_runs_the_50_class_experiments_and_says_so(tmp_path, store):
    found = reproduce("ucla", write_ucla(tmp_path, named=False), store)
    assert len(found.comparisons) == 3
    assert "no 9-class labels" in str(found)


@pytest.mark.parametrize(
    ("dataset", "message"),
    [
        ("traffic", "must be one of dyntex"),
        ("ucla", "not laid out as UCLA"),
        ("mit67", "not laid out as MIT67: it holds clips"),
    ],
)
def test_the_wrong_data_set_is_refused(dataset, message, dyntex, store):
    with pytest.raises(InputError, match=message):
        reproduce(dataset, dyntex, store)


@pytest.fixture
def quick_joint(monkeypatch):
    """Make training cheap, in settings that `reproduce` leaves alone."""
    from dataclasses import replace

    from ddlearn.methods.joint import Joint

    cheap = {"patch_sizes": [64], "mirror": False, "max_rounds": 1}
    presets = {"paper": replace(Joint().presets()["paper"], **cheap)}
    monkeypatch.setattr(Joint, "presets", lambda _: presets)


@pytest.mark.before_release
@pytest.mark.parametrize(
    ("dataset", "folder", "per_class", "n_words", "published"),
    [
        ("scenes15", "", 100, 200, [84.6, 78.1]),
        ("caltech101", "101_ObjectCategories", 30, 300, [72.9, 63.9]),
    ],
)
def test_image_protocols(
    dataset, folder, per_class, n_words, published, tmp_path, store, quick_joint
):
    root = tmp_path / folder
    names = write_images(root, per_class + 12)
    other = (root / names[-1]).parent
    for name in names[:10]:  # unequal classes and wrong labels part the two kinds of accuracy
        (root / name).rename(other / (root / name).name)
    found = reproduce(dataset, tmp_path, store, trials=1, sweeps=False)
    joint, fixed = found.comparisons
    for one, figure in zip(found.comparisons, published, strict=True):
        table = one.result.predictions
        right = table.label == table.predicted
        by_class = right.groupby(table.label).mean().mean()
        assert abs(by_class - right.mean()) > 0.01
        figures = printed_figures(found, one.experiment)
        assert figures == pytest.approx((100 * by_class, figure), abs=0.051)
    assert used(joint, "n_words", "n_regions", "fixed_dictionary") == (n_words, 30, False)
    assert used(fixed, "n_words", "n_regions", "fixed_dictionary") == (400, 30, True)
    assert len(joint.result.trials[0].train) == 2 * per_class


@pytest.mark.before_release
@pytest.mark.before_release
def test_mit67_uses_its_lists_and_sweeps_regions_and_words(tmp_path, store, quick_joint):
    names = write_images(tmp_path / "Images", 6)
    test = names[::6]
    (tmp_path / "TestImages.txt").write_text("\n".join(test))
    (tmp_path / "TrainImages.txt").write_text("\n".join(n for n in names if n not in test))
    found = {c.experiment: c for c in reproduce("mit67", tmp_path, store).comparisons}
    assert len(found) == 2 + 7 + 6
    for c in found.values():
        assert c.result.ids[c.result.trials[0].test].tolist() == test
    assert used(found["10 regions"], "n_words", "n_regions") == (300, 10)
    assert used(found["500 words"], "n_words", "n_regions") == (500, 30)
    assert used(found["pyramid of 21"], "regions") == ("pyramid",)
    assert found["30 regions"].result is found["300 words"].result
