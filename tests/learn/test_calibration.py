import numpy as np
import pytest
from scipy.special import softmax

from ddlearn.errors import InputError
from ddlearn.learn.calibration import Calibration


def drawn(n, n_classes, seed=0):
    """Logits, and classes drawn with just the probabilities that they state."""
    rng = np.random.default_rng(seed)
    logits = 2 * rng.normal(size=(n, n_classes))
    return logits, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


@pytest.mark.parametrize("n_classes", [2, 7])
@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_the_true_probabilities_are_recovered_at_any_scale(n_classes, scale):
    logits, codes = drawn(5000, n_classes)
    scores = scale * (logits + 3)
    found = Calibration.fit(scores, codes).probabilities(scores)
    np.testing.assert_allclose(found, softmax(logits, axis=1), atol=0.03)


@pytest.mark.parametrize("n", [2, 4, 100])
def test_perfect_separation_gives_the_rule_of_succession(n):
    codes = np.arange(n) % 2
    scores = np.eye(2)[codes]
    found = Calibration.fit(scores, codes).probabilities(scores).max(axis=1)
    np.testing.assert_allclose(found, (n + 1) / (n + 2), atol=1e-6)


def test_misleading_scores_become_doubtful_but_keep_their_order():
    logits, codes = drawn(200, 2)
    found = Calibration.fit(-logits, codes).probabilities(-logits)
    assert found.max() < 0.51
    np.testing.assert_array_equal(found.argmax(axis=1), logits.argmin(axis=1))


def test_a_class_that_a_fold_lacked_is_passed_over():
    logits, codes = drawn(50, 2)
    wider = np.pad(logits, [(0, 1), (0, 1)])
    wider[:, 2] = np.nan
    found = Calibration.fit(wider, np.append(codes, 2))
    assert found.temperature == pytest.approx(Calibration.fit(logits, codes).temperature)


@pytest.mark.parametrize("scores", [np.zeros((0, 2)), np.zeros((2, 2)), np.full((2, 2), np.nan)])
def test_no_evidence_still_gives_probabilities(scores):
    found = Calibration.fit(scores, np.arange(len(scores))).probabilities([[1.0, 0.0]])
    assert 0.5 < found[0, 0] < 0.8


def test_the_state_round_trips_and_is_checked():
    fitted = Calibration.fit(*drawn(20, 3))
    assert Calibration.from_state(fitted.get_state()) == fitted
    with pytest.raises(InputError, match="temperature"):
        Calibration.from_state({"temperature": -1})


def test_one_bad_miss_does_not_lower_the_confidence_of_every_answer():
    codes = np.arange(98) % 5
    scores = np.eye(5)[codes] * np.linspace(1, 3, 98)[:, None]
    scores[-1] = np.roll(scores[-1], 1) * 9
    found = Calibration.match_accuracy(scores, codes).probabilities(scores).max(axis=1)
    assert found.mean() == pytest.approx(0.98, abs=1e-4)
    assert Calibration.fit(scores, codes).probabilities(scores).max(axis=1).mean() < 0.9
