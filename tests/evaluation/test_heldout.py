import json
from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics

from ddlearn.errors import InputError
from ddlearn.evaluation.estimates import average
from ddlearn.evaluation.splits import make_splits
from ddlearn.evaluation.trial import Outcome
from tests.evaluation.made import gathered, made
from tests.naive.scores import assert_figures_follow_from


@pytest.mark.parametrize("classes", [["calm", "fight"], [10, 9, -1]])
@pytest.mark.parametrize("split", [{"splits": "folds:4"}, {"splits": "halves", "trials": 3}])
def test_every_figure_equals_scikit_learns_on_the_table(classes, split):
    result = made(classes, **split)
    table = result.predictions
    heads = ["id", "trial", "group", "label", "predicted"]
    assert list(table) == heads + [f"p_{label}" for label in sorted(classes)]
    assert_figures_follow_from(json.loads(json.dumps(result.to_dict(), allow_nan=False)), table)


def test_uneven_folds_are_pooled_and_not_averaged():
    labels, groups = np.array(list("ab" * 6)), ["big"] * 10 + ["small"] * 2
    big, small = np.arange(10), np.arange(10, 12)
    outcomes = [Outcome(labels[big]), Outcome(labels[small][::-1], {"twin": labels[small][::-1]})]
    outcomes[0].baselines["twin"] = labels[big]
    result = gathered(range(12), labels, groups, [(small, big), (big, small)], outcomes)
    assert (result.accuracy, result.pooled.accuracy) == (0.5, 10 / 12)
    assert result.pooled_baselines["twin"] == pytest.approx((10 / 12, 10 / 12))
    assert str(result).startswith("Made up: 83.3% accuracy (95% interval")
    assert "±" not in str(result)


def test_the_terminal_says_how_the_splits_were_grouped():
    grouped, leaky = made(), made(grouped=False)
    assert f"{grouped.groups} by camera, each kept on one side" in str(grouped)
    assert "none, so items of one camera or person" in str(leaky)
    assert leaky.to_dict()["groups"] is None
    assert "on both sides of a split" in str(replace(leaky, item_groups=grouped.item_groups))
    assert f"{grouped.per_class['fight'].recall:.1%} (" in str(grouped)


def test_repeating_a_trial_leaves_every_interval_as_it_was():
    for grouped in (True, False):
        once = made(grouped=grouped)
        often = replace(once, trials=once.trials * 10)
        np.testing.assert_allclose(np.hstack(often.pooled), np.hstack(once.pooled))
        for label, found in once.per_class.items():
            np.testing.assert_allclose(np.hstack(often.per_class[label]), np.hstack(found))


@pytest.mark.slow
def test_groups_tested_once_give_the_variances_of_a_plain_bootstrap():
    result = made(["a", "b", "c"], n=3000, splits="halves", trials=1)
    table, rng = result.held_out, np.random.default_rng(0)
    members = [np.flatnonzero(table.units == unit) for unit in np.unique(table.units)]
    draws = []
    for _ in range(200):
        rows = np.concatenate([members[i] for i in rng.integers(len(members), size=len(members))])
        truth, predicted = table.truth[rows], table.predicted[rows]
        auc = metrics.roc_auc_score(truth, table.probabilities[rows], multi_class="ovr")
        draws.append([np.mean(truth == predicted), auc, np.mean(truth[predicted == 0] == 0)])
    claimed = table.predicted == 0
    estimates = [
        table.design.mean(table.right),
        average(map(table._area, range(3))),
        table.design.mean(table.right[claimed], claimed),
    ]
    found = np.sqrt([table.design.variance(estimate) for estimate in estimates])
    np.testing.assert_allclose(found, np.std(draws, axis=0), rtol=0.15)


def led_by_priors(n_folds):
    """Eight groups of one class each, and a method that answers with its training shares."""
    labels, groups = np.repeat(["a", "b"], 16), np.arange(32) // 4
    pairs = make_splits(f"folds:{n_folds}", ids=range(32), labels=labels, groups=groups).pairs
    outcomes = []
    for train, test in pairs:
        shares = np.tile([np.mean(labels[train] == k) for k in "ab"], (len(test), 1))
        outcomes.append(Outcome(np.array(["a", "b"])[shares.argmax(axis=1)], probabilities=shares))
    return gathered(range(32), labels, groups, pairs, outcomes)


def test_splits_that_lean_against_their_test_groups_are_named_as_the_cause():
    result = led_by_priors(8)
    assert (result.pooled.accuracy, result.pooled.auc) == (0, 0)
    assert "short of the very classes that it tests" in str(result)
    assert min(result.pooled.interval[1], result.pooled.auc_interval[1]) > 0.5
    level = led_by_priors(4)
    assert (level.pooled.accuracy, level.notes) == (0.5, [])


def test_answers_that_are_really_reversed_are_not_excused():
    result = made(skill=-5, grouped=False)
    assert result.pooled.interval[1] < 0.1
    assert not result.notes


def test_each_threshold_gives_the_figures_of_the_table_cut_there():
    result = made(n=121)
    table, found = result.predictions, result.to_dict()["thresholds"]
    assert {row["label"] for row in found} == {"fight"}
    assert len(found) == len(result.thresholds("calm")) > 10
    for row in found:
        pair = table["label"] == "fight", table["p_fight"] >= row["threshold"]
        assert row["recall"] == pytest.approx(metrics.recall_score(*pair))
        assert row["specificity"] == pytest.approx(metrics.recall_score(*pair, pos_label=False))
    with pytest.raises(InputError, match="'riot' is not one of the classes"):
        result.thresholds("riot")


def test_a_group_of_one_label_gets_the_class_of_highest_mean_probability():
    result = made(n=200, splits="halves", trials=3)
    owners = [f"{label} {i % 9}" if i > 9 else "mixed" for i, label in enumerate(result.labels)]
    owners[10] = None
    result = replace(result, item_groups=owners)
    rows = result.predictions.query("group != 'mixed'").groupby("group")
    means = rows[["p_calm", "p_fight"]].mean()
    answers, level = means.idxmax(axis=1).str[2:], result.group_level
    assert {group: found.predicted for group, found in level.predictions.items()} == dict(answers)
    assert [found.confidence for found in level.predictions.values()] == pytest.approx(
        means.max(axis=1).tolist()
    )
    assert [found.items for found in level.predictions.values()] == rows["id"].nunique().tolist()
    assert level.pooled.accuracy == pytest.approx(np.mean(answers == rows["label"].first()))
    assert json.loads(json.dumps(result.to_dict()))["group_level"]["mixed"] == 1
    assert made(grouped=False).group_level is None
