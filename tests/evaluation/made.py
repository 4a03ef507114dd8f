"""Results made of generated answers, with no learning."""

import numpy as np
from scipy.special import softmax

from ddlearn.evaluation.result import Result
from ddlearn.evaluation.splits import Splits, make_splits
from ddlearn.evaluation.trial import Outcome
from ddlearn.evaluation.wording import Wording


def made(classes=("calm", "fight"), *, n=120, skill=1.0, seed=0, grouped=True, **split):
    """Items in groups of unequal size, whose scores share an error within each group."""
    fixed, rng = np.random.default_rng(0), np.random.default_rng(seed)
    classes = np.sort(classes)
    codes = fixed.permutation(n) % len(classes)
    groups = (fixed.random(n) ** 2 * n / 5).astype(int)
    ids = [f"{i}.mp4" for i in range(n)]
    names = [f"camera {group}" for group in groups] if grouped else None
    splits = make_splits(
        split.pop("splits", "folds:4"), ids=ids, labels=classes[codes], groups=names, **split
    )
    shape = (n, len(classes))
    scores = skill * np.eye(len(classes))[codes] + rng.normal(0, 0.6, shape)[groups]
    outcomes = []
    for _, test in splits.pairs:
        chances = softmax((scores + rng.normal(0, 0.6, shape))[test].round(1), axis=1)
        baselines = {"chance": rng.choice(classes, len(test))}
        outcomes.append(Outcome(classes[chances.argmax(axis=1)], baselines, probabilities=chances))
    return gathered(ids, classes[codes], names, splits.pairs, outcomes)


def gathered(ids, labels, groups, pairs, outcomes):
    return Result.gather(
        method="made",
        settings={"seed": 0},
        descriptors=["lbp"],
        ids=ids,
        labels=labels,
        videos=None,
        splits=Splits("given", pairs),
        outcomes=outcomes,
        seconds=1,
        groups=groups,
        grouped_by="camera",
        wording=Wording("Made up"),
    )
