"""How the cost of scoring an evaluation grows with the classes.

    python -m benchmarks.scoring

The answers are generated, in five folds. The CPU time covers the figures, JSON and summary.
"""

from time import process_time

import numpy as np
from scipy.special import softmax

from benchmarks.coverage import gathered
from ddlearn.evaluation.splits import make_splits
from ddlearn.limits import MAX_CLASSES


def seconds(classes, items, repeats=5):
    rng, labels = np.random.default_rng(0), np.arange(items) % classes
    splits = make_splits("folds:5", ids=range(items), labels=labels)
    chances = softmax(rng.normal(size=(items, classes)) + 3 * np.eye(classes)[labels], axis=1)
    times = []
    for _ in range(repeats):
        started = process_time()
        result = gathered(labels, None, splits, [chances[test] for _, test in splits.pairs])
        result.to_dict(), str(result)
        times.append(process_time() - started)
    return min(times)


def main():
    print("| items | 20 classes | 200 classes | ratio |")
    for title, (few, many) in {"2,000": (2000, 2000), "10 a class": (200, 2000)}.items():
        small, large = seconds(20, few), seconds(200, many)
        print(f"| {title} | {small:.3f} s | {large:.3f} s | {large / small:.1f} |")
    print(f"{MAX_CLASSES:,} classes of 5 items: {seconds(MAX_CLASSES, 5 * MAX_CLASSES, 1):.1f} s")


if __name__ == "__main__":
    main()
