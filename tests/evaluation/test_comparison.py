import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ddlearn.errors import InputError
from ddlearn.evaluation.comparison import compare
from ddlearn.evaluation.result import load_result
from ddlearn.evaluation.trial import Outcome
from tests.evaluation.made import gathered, made


@pytest.mark.parametrize("classes", [["烟", "=1", "007"], [10, 9, -1]])
def test_a_saved_result_comes_back_whole(tmp_path, classes):
    result = made(classes)
    learned = {"weights": np.array([[1.0], [np.nan], [2.0]]), "objective": np.array([2.0, 1.0])}
    result = replace(result, trials=[replace(trial, **learned) for trial in result.trials])
    result.save(tmp_path / "a.json")
    loaded = load_result(tmp_path / "a.json")
    assert (loaded.to_dict(), str(loaded)) == (result.to_dict(), str(result))
    pd.testing.assert_frame_equal(loaded.predictions, result.predictions, check_exact=True)
    loaded.save(tmp_path / "b.json")
    assert (tmp_path / "b.json").read_bytes() == (tmp_path / "a.json").read_bytes()


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda saved: saved.pop("result_format"), "not a whole saved result"),
        (lambda saved: saved.update(result_format=2), "newer"),
        (lambda saved: saved["record"]["ids"].pop(), "damaged"),
        (lambda saved: saved["record"].pop("wording"), "damaged"),
        (lambda saved: saved["record"]["trials"][0]["probabilities"].pop(), "damaged"),
        (lambda saved: saved["record"]["trials"][0]["train"].append(999), "damaged"),
    ],
)
def test_a_spoilt_file_is_refused(tmp_path, spoil, cause):
    path = tmp_path / "a.json"
    made().save(path)
    spoil(saved := json.loads(path.read_text()))
    path.write_text(json.dumps(saved))
    with pytest.raises(InputError, match=cause):
        load_result(path)


def test_the_difference_is_the_second_less_the_first(tmp_path):
    weak, strong = made(skill=0.5), made(skill=2)
    strong.save(tmp_path / "b.json")
    found, back = compare(weak, tmp_path / "b.json"), compare(strong, weak)
    assert found.difference == pytest.approx(strong.pooled.accuracy - weak.pooled.accuracy)
    gain = strong.pooled.balanced_accuracy - weak.pooled.balanced_accuracy
    assert found.balanced_difference == pytest.approx(gain)
    assert 0 < found.interval[0] < found.difference < found.interval[1]
    assert back.interval == pytest.approx(-np.flip(found.interval), abs=1e-9)
    assert str(found).startswith("B is better")
    assert "A is better" in back._repr_html_()
    assert json.loads(json.dumps(found.to_dict()))["interval"] == list(found.interval)


def test_pairing_cancels_what_is_hard_for_both():
    result = made(n=600)
    same = compare(result, replace(result, method="another"))
    assert same.difference == 0
    assert 0 < np.ptp(same.interval) < np.ptp(result.pooled.interval) * 0.7
    assert str(same).startswith("No clear difference")
    assert compare(result, replace(result, seconds=2)).interval == (0, 0)


def test_items_are_paired_by_id_and_groups_count_if_either_has_them():
    a, b = made(), made(seed=1)
    last = len(b.ids) - 1
    pairs = [(last - trial.train, last - trial.test[::-1]) for trial in b.trials]
    outcomes = [Outcome(trial.predicted[::-1]) for trial in b.trials]
    turned = gathered(b.ids[::-1], b.labels[::-1], b.item_groups[::-1], pairs, outcomes)
    found = compare(replace(a, item_groups=None), turned)
    assert found.interval == pytest.approx(compare(a, b).interval)
    assert found.only_right == compare(a, b).only_right


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ({"splits": "folds:3"}, "4 trials and the other 3"),
        ({"grouped": False}, "only one of them tests"),
        ({"classes": ["calm", "riot"]}, "different labels"),
    ],
)
def test_results_that_cannot_be_paired_are_refused(other, cause):
    with pytest.raises(InputError, match=cause):
        compare(made(), made(**other))
