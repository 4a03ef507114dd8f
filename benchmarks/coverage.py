"""How often each 95% interval holds the truth, how wide it is, and what `compare` decides.

    python -m benchmarks.coverage [RUNS]

Everything is generated from seeds. With the default of 500 runs a case, a coverage is good to
about 2 points, and the whole takes some minutes. The tests run the same cases fewer times.
"""

import sys
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, softmax

from ddlearn.evaluation.comparison import compare
from ddlearn.evaluation.intervals import rate_interval, share_interval
from ddlearn.evaluation.result import Result
from ddlearn.evaluation.splits import Splits, make_splits
from ddlearn.evaluation.trial import Outcome


@dataclass(frozen=True)
class World:
    """Items whose features are their class's centre plus noise, and a learner to try on them.

    ``sizes`` counts each class's items. With ``groups``, a share ``likeness`` of the noise is
    common to a group's items of one class. A ``pure`` group holds a single class.
    """

    sizes: tuple[int, ...]
    signal: float
    groups: int = 0
    pure: bool = False
    likeness: float = 0.3
    features: int = 20
    splits: str = "folds:5"
    learner: str = "centroid"

    def population(self, rng):
        codes = np.repeat(np.arange(len(self.sizes)), self.sizes)
        if not self.groups:
            return codes, np.arange(len(codes))
        if self.pure:
            return codes, np.arange(len(codes)) * self.groups // len(codes)
        # Every group has some of each class, and the rest fall unevenly.
        units = rng.choice(self.groups, len(codes), p=rng.dirichlet(np.full(self.groups, 2)))
        for code in range(len(self.sizes)):
            first = np.flatnonzero(codes == code)[: self.groups]
            units[first] = np.arange(len(first))
        return codes, units

    def describe(self, codes, units, rng, signal):
        shape = (units.max() + 1, len(self.sizes), self.features)
        shared, own = rng.normal(size=shape)[units, codes], rng.normal(size=(len(codes), shape[2]))
        noise = self.likeness**0.5 * shared + (1 - self.likeness) ** 0.5 * own
        return noise + signal * np.eye(len(self.sizes), self.features)[codes]

    def answer(self, known, codes, unseen):
        """Return probabilities, by the nearest class mean or by the nearest item."""
        classes = range(len(self.sizes))
        if self.learner == "neighbour":
            squares = (known**2).sum(axis=1) - 2 * unseen @ known.T
            return softmax([-squares[:, codes == k].min(axis=1) / 2 for k in classes], axis=0).T
        means = np.array([known[codes == k].mean(axis=0) for k in classes])
        scores = unseen @ means.T - (means**2).sum(axis=1) / 2
        # Like a calibrated model that finds no signal, "priors" all but ignores the features.
        if self.learner == "priors":
            scores = 0.01 * scores + np.log(np.bincount(codes))
        return softmax(scores, axis=1)

    def results(self, rng, gains=(0,)):
        """Evaluate a descriptor for each of ``gains`` in signal, on one population and splits."""
        codes, units = self.population(rng)
        ids, groups = np.arange(len(codes)), units if self.groups else None
        kind, _, trials = self.splits.partition(" × ")
        splits = make_splits(
            kind,
            ids=ids,
            labels=codes,
            groups=groups,
            trials=int(trials or 1),
            seed=int(rng.integers(2**31)),
        )
        for gain in gains:
            x = self.describe(codes, units, rng, self.signal + gain)
            chances = [self.answer(x[train], codes[train], x[test]) for train, test in splits.pairs]
            yield gathered(codes, groups, splits, chances)


@dataclass(frozen=True)
class Fixed:
    """Two classes, tested once on a model whose recalls are known."""

    sizes: tuple[int, int]
    recalls: tuple[float, float]
    groups: int = 0
    likeness: float = 0.5

    def results(self, rng, gains=(0,)):
        codes, units = World(self.sizes, 0, self.groups).population(rng)
        splits = Splits("given", [(len(codes) + np.arange(2), np.arange(len(codes)))])
        groups = [*units, None, None] if self.groups else None
        for gain in gains:
            noise = World(self.sizes, 0, likeness=self.likeness).describe(codes, units, rng, 0)
            margins = ndtri(self.recalls)[codes] + gain + noise[:, 0]
            chances = ndtr(margins * (2 * codes - 1))
            yield gathered(
                [*codes, 0, 1], groups, splits, [np.column_stack([1 - chances, chances])]
            )


def gathered(labels, groups, splits, chances):
    outcomes = [Outcome(found.argmax(axis=1), probabilities=found) for found in chances]
    return Result.gather(
        method="generated",
        settings={},
        descriptors=[],
        ids=range(len(labels)),
        labels=labels,
        videos=None,
        splits=splits,
        outcomes=outcomes,
        seconds=0,
        groups=groups,
    )


CASES = {
    "rare class, 200 and 10, one test": Fixed((200, 10), (0.98, 0.85)),
    "rare class, 500 and 5, one test": Fixed((500, 5), (0.99, 0.7)),
    "rare class in 10 groups, one test": Fixed((200, 20), (0.98, 0.85), groups=10),
    "4 groups, one test": Fixed((60, 60), (0.75, 0.75), groups=4),
    "40 groups, one test": Fixed((200, 200), (0.9, 0.7), groups=40, likeness=0.7),
    "no signal": World((50, 50), 0),
    "weak signal": World((50, 50), 0.75),
    "strong signal": World((50, 50), 2),
    "weak signal, 400 items": World((200, 200), 0.55),
    "200 features": World((50, 50), 1.8, features=200),
    "nearest neighbour": World((100, 100), 1.5, learner="neighbour"),
    "rare class, 200 and 10": World((200, 10), 2.2),
    "10 classes, 3 rare": World((20,) * 7 + (5,) * 3, 3),
    "10 halves": World((50, 50), 0.75, splits="halves × 10"),
    "10 of train:5": World((200, 200), 1.5, splits="train:5 × 10"),
    "3 of train:5": World((200, 200), 1.5, splits="train:5 × 3"),
    "1 half": World((50, 50), 1.2, splits="halves"),
    "2 groups": World((30, 30), 1.5, groups=2, splits="folds:2"),
    "5 groups": World((60, 60), 1.5, groups=5),
    "10 groups": World((100, 100), 0.8, groups=10, likeness=0.1),
    "6 groups of near copies": World((30, 30), 2.5, 6, True, likeness=0.9, splits="folds:3"),
    "30 groups": World((150, 150), 1.2, groups=30),
    "30 groups of one class each": World((75, 75), 1.5, groups=30, pure=True),
    "8 such groups, no signal": World((16, 16), 0, groups=8, pure=True, splits="folds:8"),
    "24 such, no signal, led by priors": World(
        (48, 48), 0, groups=24, pure=True, splits="folds:24", learner="priors"
    ),
}


def figures(result):
    """Return each figure with its interval. The last class is the rarest."""
    pooled, last = result.pooled, result.held_out.per_class[-1]
    found = {
        "accuracy": (pooled.accuracy, pooled.interval),
        "balanced": (pooled.balanced_accuracy, pooled.balanced_interval),
        "AUC": (pooled.auc, pooled.auc_interval),
        "recall": (last.recall, last.recall_interval),
        "specificity": (last.specificity, last.specificity_interval),
        "precision": (last.precision, last.precision_interval),
    }
    if level := result.group_level:
        found["group accuracy"] = (level.pooled.accuracy, level.pooled.interval)
        found["group AUC"] = (level.pooled.auc, level.pooled.auc_interval)
    return {name: (value, *(ends or (0, 1))) for name, (value, ends) in found.items()}


class Simulated(NamedTuple):
    """``intervals`` holds each figure's coverage and mean width."""

    intervals: dict[str, tuple[float, float]]
    false_winners: float
    gain: float
    power: float


def simulate(case, runs):
    """Evaluate two equally good descriptors and a better one, many times over.

    The truth is a figure's mean over the runs, or chance where there is no signal.
    """
    rng, rows, ties, gains = np.random.default_rng(0), [], [], []
    for _ in range(runs):
        first, twin, better = case.results(rng, (0, 0, 1))
        rows += [figures(first), figures(twin)]
        tie, win = compare(first, twin), compare(first, better)
        ties.append([tie.interval, tie.balanced_interval])
        gains.append((win.difference, *win.interval))
    intervals, has_signal = {}, getattr(case, "signal", 1) > 0
    for name in set(rows[0]).intersection(*rows):
        values, low, high = np.array([row[name] for row in rows], dtype=float).T
        truth = np.nanmean(values) if has_signal else 0.5
        intervals[name] = _covered(truth, low, high)
    values, low, high = np.transpose(gains)
    if has_signal:
        intervals["difference"] = _covered(values.mean(), low, high)
    false_winners = np.mean(np.prod(ties, axis=2) > 0, axis=0).max()
    return Simulated(intervals, false_winners, values.mean(), np.mean(low > 0))


def simulate_share(recordings, truth, likeness, size, runs):
    """Each recording has its own share, and about ``size`` events. Returns coverage and width."""
    rng, spread = np.random.default_rng(0), 1 / likeness - 1
    totals = np.ceil(size * rng.lognormal(0, 0.8, (runs, recordings))).astype(int)
    found = rng.binomial(totals, rng.beta(truth * spread, (1 - truth) * spread, totals.shape))
    return _covered(truth, *np.transpose(list(map(share_interval, found, totals))))


def simulate_rate(recordings, truth, variation, runs):
    """Each recording has its own rate and length. Returns coverage and the median upper end."""
    rng, shape = np.random.default_rng(0), 1 / variation**2
    hours = rng.lognormal(0, 0.5, (runs, recordings))
    counts = rng.poisson(hours * rng.gamma(shape, truth / shape, hours.shape))
    low, high = np.transpose(list(map(rate_interval, counts, hours)))
    return _covered(truth, low, high)[0], np.median(high) / truth


def _covered(truth, low, high):
    return np.mean((low <= truth) & (truth <= high)), np.mean(high - low)


def _row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main(runs=500):
    names = ["accuracy", "balanced", "AUC", "recall", "specificity", "precision"]
    names += ["group accuracy", "group AUC", "difference"]
    print("Percent covered (mean width in points)\n")
    _row("case", *names, "false winners", "true gain", "gain named")
    for title, case in CASES.items():
        found = simulate(case, runs)
        pairs = [found.intervals.get(name) for name in names]
        cells = [f"{100 * p[0]:.1f} ({100 * p[1]:.0f})" if p else "" for p in pairs]
        _row(title, *cells, *(f"{100 * value:.1f}" for value in found[1:]))

    print("\nEvents: the lowest coverage of any case, and the size in one typical case\n")
    _row("recordings", "shares", "width at 90%", "rates", "upper end / rate of 3 a recording")
    for n in (2, 4, 12, 48):
        cases = product((0.01, 0.5, 0.9, 0.99), (0.01, 0.3, 0.8), (1, 30))
        shares = {case: simulate_share(n, *case, runs) for case in cases}
        cases = product((0.05, 3, 30), (0.03, 1, 2))
        rates = {case: simulate_rate(n, *case, runs) for case in cases}
        _row(
            n,
            f"{min(shares.values())[0]:.1%}",
            f"{100 * shares[0.9, 0.3, 30][1]:.0f}",
            f"{min(rates.values())[0]:.1%}",
            f"{rates[3, 1][1]:.1f}",
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
