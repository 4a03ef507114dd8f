"""The joint learner's accuracy on 15 Scenes and Traffic.

    DDLEARN_DATA=... python -m benchmarks.scenes FOLDER [GROUP ...]

FOLDER keeps the stores and each finished run, so the same command goes on where it stopped.
Delete it to measure again. Figures are percentages, one per split.
"""

import argparse
import json
import os
import time
from pathlib import Path

import dask

import ddlearn

AS_PUBLISHED = {"penalty": "norm", "whitening": None, "top": "joint", "mirror": False}


def one_split(**settings):
    name = ", ".join(f"{key}={value}" for key, value in settings.items()) or "paper"
    return name, {"settings": settings}


GROUPS = {
    "paper": [("paper, 3 splits", {"trials": 3})],
    "best": [("best, 3 splits", {"preset": "best", "trials": 3})],
    "traffic": [
        (f"Traffic, {preset}", {"preset": preset, "data": "traffic"})
        for preset in ("paper", "best")
    ],
    "dino": [("DINOv2 patches", {"descriptors": ["dino_patches"]})],
    "departures": [
        one_split(**AS_PUBLISHED),
        *(one_split(**{name: value}) for name, value in AS_PUBLISHED.items()),
    ],
    "words": [one_split(n_words=n) for n in (400, 50, 100, 300, 500)],
    "regions": [
        one_split(n_words=300, regions="pyramid"),
        *(one_split(n_words=300, n_regions=n) for n in (10, 60, 20, 40, 50)),
    ],
    "loss": [one_split(loss_weight=weight) for weight in (0.1, 1.0, 10.0)],
    # No test image of this split took part in choosing the settings.
    "official": [
        (
            f"{preset}, train and test folders",
            {"preset": preset, "splits": "official", "trials": None},
        )
        for preset in ("paper", "best")
    ],
}


def measure(folder, *, data="scenes", **options):
    root = Path(os.environ["DDLEARN_DATA"])
    if data == "traffic":
        preparation = {"skip_frames": 1, "scale": 0.25, "crop": (12, 32, 48, 48)}
        clips = ddlearn.ingest(root / "traffic", folder / "traffic.zarr", **preparation)
        protocol, score = {"splits": "official"}, "accuracy"
    else:
        clips = ddlearn.ingest(root / "scenes15", folder / "scenes.zarr")
        protocol, score = {"splits": "train:100", "trials": 1}, "balanced_accuracy"
    started = time.process_time()
    result = ddlearn.evaluate(clips, method="joint", **{"preset": "paper", **protocol, **options})
    return {
        "score": score,
        "joint": [getattr(trial, score) for trial in result.trials],
        "fixed": [getattr(trial.baselines["fixed dictionary"], score) for trial in result.trials],
        "cpu_seconds": time.process_time() - started,
    }


def show(name, found):
    sides = [
        f"{side} {100 * sum(found[side]) / len(found[side]):.1f} "
        f"({' '.join(f'{100 * value:.1f}' for value in found[side])})"
        for side in ("joint", "fixed")
    ]
    print(
        f"{name}: {found['score']}",
        *sides,
        f"{found['cpu_seconds']:.0f} CPU s",
        sep="; ",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("groups", nargs="*", help=f"of {', '.join(GROUPS)}; by default all")
    arguments = parser.parse_args()
    if unknown := set(arguments.groups) - set(GROUPS):
        parser.error(f"no such group: {', '.join(sorted(unknown))}")
    arguments.folder.mkdir(parents=True, exist_ok=True)
    record = arguments.folder / "results.json"
    results = json.loads(record.read_text()) if record.exists() else {}
    dask.config.set({"ddlearn.progress": False})
    for group in arguments.groups or GROUPS:
        for name, options in GROUPS[group]:
            if name not in results:
                results[name] = measure(arguments.folder, **options)
                record.write_text(json.dumps(results, indent=1))
            show(name, results[name])


if __name__ == "__main__":
    main()
