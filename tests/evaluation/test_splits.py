from collections import Counter

import numpy as np
import pytest
from sklearn.model_selection import GroupKFold, KFold, LeaveOneGroupOut, StratifiedShuffleSplit

from ddlearn.errors import InputError
from ddlearn.evaluation.splits import make_splits

DRAWN = ["halves", "folds:3", "train:2"]


def items(sizes=(12, 9, 15), per_group=None):
    places = [(f"class {c}", n) for c, size in enumerate(sizes) for n in range(size)]
    return {
        "ids": np.array([f"{label}/{n}" for label, n in places]),
        "labels": np.array([label for label, _ in places]),
        "groups": per_group and np.array([f"{label}/v{n // per_group}" for label, n in places]),
    }


def named(splits, ids):
    return [(set(ids[train]), set(ids[test])) for train, test in splits.pairs]


def test_halves_bisect_every_class_and_differ_by_trial():
    given = items()
    splits = make_splits("halves", **given, trials=4)
    for train, test in splits.pairs:
        assert list(Counter(given["labels"][train]).values()) == [6, 5, 8]
        assert sorted([*train, *test]) == list(range(36))
    assert len({tuple(train) for train, _ in splits.pairs}) == 4
    assert splits.notes == []


def test_every_item_is_equally_likely_to_train():
    pairs = make_splits("train:2", **items((8, 8)), trials=600).pairs
    shares = np.bincount(np.concatenate([train for train, _ in pairs])) / 600
    np.testing.assert_allclose(shares, 0.25, atol=0.06)


def test_folds_test_each_item_once_per_repeat_and_are_level():
    given = items()
    pairs = make_splits("folds:4", **given, trials=2).pairs
    assert len(pairs) == 8
    assert sorted(np.concatenate([test for _, test in pairs[:4]])) == list(range(36))
    for label in set(given["labels"]):
        assert np.ptp([np.sum(given["labels"][test] == label) for _, test in pairs]) <= 1


def test_as_many_folds_as_items_leave_one_out():
    assert [len(test) for _, test in make_splits("folds:5", **items((2, 3))).pairs] == [1] * 5


@pytest.mark.parametrize("per_group", [None, 3])
def test_train_takes_exactly_so_many(per_group):
    given = items(per_group=per_group)
    splits = make_splits("train:4", **given)
    for train, test in splits.pairs:
        assert set(Counter(given["labels"][train]).values()) == {4}
        assert len(test) == (18 if per_group else 24)
    assert any("Up to 6 items" in note for note in splits.notes) == bool(per_group)


@pytest.mark.parametrize("per_group", [None, 3])
@pytest.mark.parametrize("kind", [*DRAWN, StratifiedShuffleSplit(3, test_size=0.5)])
def test_splits_follow_the_seed_and_ignore_item_order(kind, per_group):
    given = items(per_group=per_group)
    order = np.random.default_rng(0).permutation(36)
    moved = {name: None if values is None else values[order] for name, values in given.items()}
    expected = named(make_splits(kind, **given, seed=5), given["ids"])
    assert named(make_splits(kind, **moved, seed=5), moved["ids"]) == expected
    assert named(make_splits(kind, **given, seed=6), given["ids"]) != expected


def test_more_trials_extend_fewer():
    given = items()
    few, many = (named(make_splits("halves", **given, trials=n), given["ids"]) for n in (2, 5))
    assert many[:2] == few


@pytest.mark.parametrize("kind", DRAWN)
@pytest.mark.parametrize("seed", range(8))
def test_uneven_groups_that_span_classes_stay_whole(kind, seed):
    given = items((14, 11, 17, 12))
    given["groups"] = groups = np.random.default_rng(seed).geometric(0.2, 54)
    for train, test in make_splits(kind, **given, trials=3, seed=seed).pairs:
        assert not set(groups[train]) & set(groups[test])
        assert set(given["labels"][train]) == set(given["labels"])
        assert kind == "folds:3" or set(given["labels"][test]) == set(given["labels"])


@pytest.mark.parametrize("kind", DRAWN)
def test_only_a_class_with_one_group_has_it_divided(kind):
    given = items((12, 4), per_group=4)
    splits = make_splits(kind, **given)
    for train, test in splits.pairs:
        assert set(given["groups"][train]) & set(given["groups"][test]) == {"class 1/v0"}
    assert "'class 1'" in splits.notes[0]
    assert "'class 0'" not in splits.notes[0]


def test_groups_that_no_split_can_keep_whole():
    with pytest.raises(InputError, match="keeps groups whole"):
        make_splits("halves", ids="uvwxyz", labels="aabbcc", groups=[1, 2, 2, 3, 3, 1])
    with pytest.raises(InputError, match="whole video or group left to test in 'class 0'"):
        make_splits("train:5", **items((8, 12), per_group=4))


def test_splitters_get_the_groups_and_divided_ones_are_noted():
    given = items(per_group=3)
    assert make_splits(GroupKFold(3), **given).notes == []
    assert "group on both sides" in make_splits(KFold(3, shuffle=True), **given).notes[0]


def test_given_splits_are_used_as_given():
    official = [([13, 0, 1], [2, 30]), ([3, 14], [4])]
    splits = make_splits("official", **items(), official=official, trials=1)
    assert [side.tolist() for side in splits.pairs[0]] == [[0, 1, 13], [2, 30]]
    assert "do not train on: 'class 2'" in splits.notes[0]
    assert "1 of the 2" in splits.notes[1]
    assert len(make_splits(iter(official), **items()).pairs) == 2


@pytest.mark.parametrize(
    ("splits", "options", "message"),
    [
        ("thirds", {}, "Unknown splits 'thirds'"),
        ("folds:x", {}, "Unknown splits"),
        (5, {}, "Unknown splits 5"),
        ("official", {}, "no official splits"),
        ("folds:1", {}, "2 to 36 folds"),
        ("folds:37", {}, "2 to 36 folds"),
        ("train:0", {}, "trains on nothing"),
        ("train:9", {}, "'class 1'. Ask for train:8"),
        ("halves", {"trials": 0}, "trials must"),
        ("halves", {"seed": -1}, "seed must"),
        ("halves", items((5,)), "every item is labelled 'class 0'"),
        ("halves", items((5, 1)), "one item .* 'class 1'"),
        ("halves", {"labels": [None, *"ab" * 17, "a"]}, "no label: 'class 0/0'"),
        ("halves", {"groups": [1, 2]}, "one group per item"),
        ([], {}, "splits is empty"),
        (([0, 13], [1, 14]), {}, "not a pair of integer"),
        ([([0.0, 13.0], [1])], {}, "not a pair of integer"),
        ([([0, 13], [1], [2])], {}, "not a pair of integer"),
        ([([0, 13], [])], {}, "no test items"),
        ([([0, 13], [36])], {}, "out of range: 36"),
        ([([-1, 13], [3])], {}, "out of range: -1"),
        ([([0, 0, 13], [3])], {}, "repeats a training index"),
        ([([0, 13], [1]), ([0, 13], [13])], {}, "Split 2 both trains and tests on indices 13"),
        ([([0, 1], [2])], {}, "trains on one class"),
        (LeaveOneGroupOut(), {}, "LeaveOneGroupOut cannot split"),
    ],
)
def test_bad_input_names_its_cause(splits, options, message):
    with pytest.raises(InputError, match=message):
        make_splits(splits, **items() | options)
