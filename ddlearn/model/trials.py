"""The one loop over trials, for every method."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ddlearn.clips import Clips
from ddlearn.evaluation.trial import Outcome
from ddlearn.methods.protocol import Method, Setup, Sides
from ddlearn.model.prediction import predict
from ddlearn.model.preprocessing import Preprocessing
from ddlearn.model.scorer import ClipScorer
from ddlearn.parallel.steps import driver_steps


def run_trials(
    method: Method[Any], trials: Sequence[Sides], setup: Setup[Any], *, frozen: bool
) -> list[Outcome]:
    """Train and test on each pair of views. Whatever learns sees only the training side.

    `frozen` is as for `Preprocessing.of`.
    """
    runner, outcomes = setup.runner, []
    with (
        method.testing(trials, setup) as run,
        driver_steps(runner, "train-and-test", len(trials), "trials") as step,
    ):
        for train, test in trials:
            runner.monitor.check()
            fitted = setup.fitted_on(train)
            outcome = run(train, test, fitted)
            outcomes.append(_as_predicted(outcome, method, train, test, fitted, frozen))
            step()
    return outcomes


def _as_predicted(
    outcome: Outcome,
    method: Method[Any],
    train: Clips,
    test: Clips,
    setup: Setup[Any],
    frozen: bool,
) -> Outcome:
    """Have the trial's model answer for the test clips that it would not take as they are stored.

    A method tests on stored descriptions, which trials share. Those are of whole clips, whereas
    a model cuts a long clip into windows.
    """
    preprocessing = Preprocessing.of(train, setup.descriptors, frozen=frozen)
    positions = np.flatnonzero(~preprocessing.takes_whole(test))
    if not len(positions):
        return outcome
    predictor = method.fit(train, setup)
    scorer = ClipScorer(list(predictor.descriptors), predictor.scorer(), None)
    # The method has just taken these frames' sizes.
    found = predict([test[positions]], scorer, replace(preprocessing, any_size=True), setup.runner)
    scores = np.array([prediction.probabilities for prediction in found])
    predicted = outcome.predicted.astype(predictor.classes.dtype)
    predicted[positions] = predictor.classes[scores.argmax(axis=1)]
    probabilities = outcome.probabilities
    if probabilities is not None:
        probabilities = probabilities.copy()
        probabilities[positions] = scores
    return replace(outcome, predicted=predicted, probabilities=probabilities)
