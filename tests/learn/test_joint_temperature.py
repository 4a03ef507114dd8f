import numpy as np
import pytest

from ddlearn.learn.joint.model import probabilities
from ddlearn.learn.joint.temperature import held_out_temperature
from ddlearn.learn.joint.top import fit_svm


def cameras(count, seed):
    """Responses that tell a little of the class, and much of the camera."""
    rng, groups = np.random.default_rng(seed), np.arange(4 * count) // 4
    labels = groups % 2
    responses = rng.normal(size=(count, 300))[groups] + 0.5 * rng.normal(size=(len(groups), 300))
    responses[:, :6] += labels[:, None]
    return responses.astype(np.float32), labels, groups


def test_scores_on_new_cameras_are_right_as_often_as_they_claim():
    (known, labels, groups), (unseen, truth, _) = cameras(500, 0), cameras(2000, 1)
    weights, intercepts = fit_svm([known], labels, cost=1)
    scores = unseen @ weights.T + intercepts
    accuracy = (scores.argmax(axis=1) == truth).mean()

    def confidence(groups):
        temperature = held_out_temperature([known], labels, groups, cost=1, seed=0)
        return probabilities(scores, temperature).max(axis=1).mean()

    assert confidence(groups) == pytest.approx(accuracy, abs=0.07)
    assert confidence(None) > accuracy + 0.1


def test_one_item_a_class_gives_no_temperature():
    assert held_out_temperature([np.eye(3)], np.arange(3), None, cost=1, seed=0) is None
