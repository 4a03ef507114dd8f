"""Accuracy and cost of each descriptor and preset, on Traffic and the texture videos.

    DDLEARN_DATA=... python -m benchmarks.accuracy FOLDER test [--dino]
    DDLEARN_DATA=... python -m benchmarks.accuracy FOLDER development
    DDLEARN_DATA=... python -m benchmarks.accuracy FOLDER time

FOLDER keeps the stores. Choose settings by `development` alone; docs/descriptors.md has the method.
"""

import argparse
import os
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.model_selection import StratifiedKFold
from threadpoolctl import threadpool_limits

import ddlearn
from ddlearn.descriptors import (
    LBP,
    LBPTOP,
    PHOG,
    Dino,
    Energy,
    Flow,
    Jet,
    LBPTOPParts,
    Martin,
    Variogram,
)
from ddlearn.methods.pegasos import PRESETS

TRIALS = 20
DESCRIPTORS = [
    *(LBP(), PHOG(), Martin()),
    *(LBPTOP(), LBPTOPParts(), Jet(), Energy(), Flow(), Variogram()),
]
VARIANTS = {
    "paper": ("paper", {}),
    "paper + noise": ("paper", {"noise": True}),
    "paper + noise, screened": ("paper", {"noise": True, "screen": True}),
    "paper, per class, logistic": ("paper", {"weighting": "per_class", "classifier": "logistic"}),
    "best": ("best", {}),
    "best + noise": ("best", {"noise": True}),
    "best, kNN": ("best", {"classifier": "knn"}),
    "best, impostors": ("best", {"comparative": "impostors"}),
    "best, λ auto": ("best", {"regularization": "auto"}),
}


@dataclass
class Protocol:
    """Trials whose training items index `train`, and whose test items index `test`."""

    train: ddlearn.Clips
    test: ddlearn.Clips
    trials: list
    lds_order: int = 25

    def distances(self, query, names, noise):
        settings = {"lds_order": self.lds_order}
        matrix = ddlearn.distances(query, self.train, descriptors=names, settings=settings).values
        if noise:
            points = [
                np.random.default_rng(int(clips is self.train)).random((len(clips), 3))
                for clips in (query, self.train)
            ]
            matrix = np.dstack([matrix, cdist(*points)])
        return matrix

    def score(self, *, descriptors, noise=False, **settings):
        known = ddlearn.DLPegasos().get_params()
        model = ddlearn.DLPegasos(**{name: settings[name] for name in settings.keys() & known})
        within, across = (self.distances(c, descriptors, noise) for c in (self.train, self.test))
        right, noise_shares = [], []
        for train, test in self.trials:
            model.fit(within[np.ix_(train, train)], self.train.labels[train])
            right.append(model.predict(across[np.ix_(test, train)]) == self.test.labels[test])
            noise_shares.append(model.weights_[..., -1].sum() / model.weights_.sum())
        note = f" (noise weighs {np.mean(noise_shares):.0%})" if noise else ""
        return f"{100 * np.mean([trial.mean() for trial in right]):.2f}{note}"


def three_per_class(train, test, **options):
    rng, trials = np.random.default_rng(0), []
    classes = [np.flatnonzero(train.labels == label) for label in np.unique(train.labels)]
    for _ in range(TRIALS):
        chosen = np.concatenate([rng.choice(members, 3, replace=False) for members in classes])
        everything = np.arange(len(test))
        trials.append((chosen, np.setdiff1d(everything, chosen) if test is train else everything))
    return Protocol(train, test, trials, **options)


def protocols(data, folder, development):
    def cut(name, **recipe):
        return ddlearn.compile_clips(data / "textures", folder / name, per_class=50, **recipe)

    traffic = ddlearn.ingest(
        data / "traffic", folder / "traffic", skip_frames=1, scale=0.25, crop="12,32,48,48"
    )
    if not development:
        halves = cut("first", time_range="0:0.5"), cut("second", time_range="0.5:1")
        return {
            "Traffic": Protocol(traffic, traffic, traffic.official_splits),
            "textures": three_per_class(*halves),
        }
    inner = [
        (train[a], train[b])
        for seed, (train, _) in enumerate(traffic.official_splits)
        for a, b in StratifiedKFold(4, shuffle=True, random_state=seed).split(
            train, traffic.labels[train]
        )
    ]
    quarters = [
        cut(f"quarter{n}", time_range=(n / 4, (n + 1) / 4), clip_size=(25, 50, 50)) for n in (0, 1)
    ]
    anywhere = cut("anywhere", time_range="0:0.5", choose="random")
    return {
        "Traffic, inner folds": Protocol(traffic, traffic, inner),
        "quarters": three_per_class(*quarters, lds_order=20),
        "random windows": three_per_class(anywhere, anywhere),
    }


def stack(descriptions):
    if isinstance(descriptions[0], dict):
        return {field: stack([each[field] for each in descriptions]) for field in descriptions[0]}
    return np.stack(descriptions)


def cost(descriptor, frames):
    """CPU milliseconds per clip and microseconds per pair, on one core."""
    warm = stack([descriptor.describe(frames[0])])
    descriptor.distance(warm, warm)
    start = time.process_time()
    described = [descriptor.describe(clip) for clip in frames]
    per_clip = (time.process_time() - start) / len(frames)
    query, reference = (stack(described * 4) for _ in range(2))
    start = time.process_time()
    pairs = descriptor.distance(query, reference).size
    return f"{1e3 * per_clip:.1f}", f"{1e6 * (time.process_time() - start) / pairs:.2f}"


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def report_accuracy(data, folder, development, dino):
    sets = protocols(data, folder, development)
    clips = list(sets.values())[-1].train
    frames = [clips.read(position) for position in range(0, len(clips), 7)]
    row("descriptor", *(f"{name}: 1-NN, SVM" for name in sets), "ms a clip", "µs a pair")
    for descriptor in DESCRIPTORS + [Dino()] * dino:
        scores = [
            protocol.score(descriptors=[descriptor.name], classifier=kind, n_iterations=1)
            for protocol in sets.values()
            for kind in ("knn", "svm")
        ]
        with threadpool_limits(1):
            row(descriptor.name, *scores, *cost(descriptor, frames))
    row("settings", *sets)
    for name, (preset, changes) in VARIANTS.items():
        row(name, *(protocol.score(**PRESETS[preset] | changes) for protocol in sets.values()))


def report_time(data, folder):
    """Time `evaluate` on 3,600 clips, from frames to accuracy, in this process's threads."""
    ddlearn.compile_clips(data / "textures", folder / "frames", per_class=400)
    row("preset", "CPU seconds", "seconds")
    for preset in ("best", "paper"):
        shutil.rmtree(folder / "timed", ignore_errors=True)
        shutil.copytree(folder / "frames", folder / "timed")
        start = time.process_time()
        result = ddlearn.evaluate(folder / "timed", preset=preset, splits="halves", trials=10)
        row(preset, f"{time.process_time() - start:.0f}", f"{result.seconds:.0f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("protocol", choices=["test", "development", "time"])
    parser.add_argument("--dino", action="store_true", help="needs the pretrained extra")
    arguments = parser.parse_args()
    source = Path(os.environ["DDLEARN_DATA"])
    if arguments.protocol == "time":
        report_time(source, arguments.folder)
    else:
        development = arguments.protocol == "development"
        report_accuracy(source, arguments.folder, development, arguments.dino)
