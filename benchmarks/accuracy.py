"""One table of accuracy: each preset, its baselines and the peer, on four sets, over three seeds.

    DDLEARN_DATA=... python -m benchmarks.accuracy FOLDER [--sets cctv,traffic] [--only best,peer]

FOLDER keeps the stores, so a second run describes nothing again. The rows `pretrained` and `peer`
need the pretrained extra. To try a change, use --seeds 100,101,102 and leave Traffic and the
textures out: seeds 0 to 2 and their test clips are for reporting. docs/descriptors.md has more.
"""

import argparse
import os
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import ddlearn
from ddlearn.compute.description import for_sizes
from ddlearn.descriptors import Dino
from ddlearn.descriptors.blocks import describe_clips
from ddlearn.descriptors.traits import traits_of
from ddlearn.evaluation.splits import make_splits
from ddlearn.methods.pegasos_settings import PRESETS

SETS = ("cctv", "weizmann", "traffic", "textures")
ROWS = ("paper", "best-0.1", "best", "pretrained", "peer")
FOLDS = {"cctv": "folds:5", "weizmann": "folds:9"}
TEXTURE_DRAWS, TEXTURES_PER_CLASS = 5, 3
TIMED_CLIPS = 20


@dataclass
class Protocol:
    """Splits of `clips` or, if there is a `test` store, a few of each class against all of it."""

    name: str
    clips: ddlearn.Clips
    splits: Any = None
    test: ddlearn.Clips | None = None

    def trials(self, seed):
        clips = self.clips
        if self.test is None:
            known = {"ids": clips.ids, "labels": clips.labels, "groups": clips.groups}
            official = clips.official_splits
            return make_splits(self.splits, **known, official=official, seed=seed).pairs
        rng, unseen = np.random.default_rng(seed), len(clips) + np.arange(len(self.test))
        classes = [np.flatnonzero(clips.labels == label) for label in np.unique(clips.labels)]
        draws = [
            [rng.choice(members, TEXTURES_PER_CLASS, replace=False) for members in classes]
            for _ in range(TEXTURE_DRAWS)
        ]
        return [(np.sort(np.concatenate(draw)), unseen) for draw in draws]

    def results(self, seed, **options):
        if self.test is None:
            return [ddlearn.evaluate(self.clips, splits=self.splits, seed=seed, **options)]
        return [
            ddlearn.evaluate(self.clips.select(train), test=self.test, seed=seed, **options)
            for train, _ in self.trials(seed)
        ]


def protocol_of(name, data, folder):
    if name == "traffic":
        recipe = {"skip_frames": 1, "scale": 0.25, "crop": "12,32,48,48"}
        return Protocol(name, ddlearn.ingest(data / name, folder / name, **recipe), "official")
    if name == "textures":
        first, second = (
            ddlearn.compile_clips(data / name, folder / half, per_class=20, time_range=times)
            for half, times in [("first", "0:0.5"), ("second", "0.5:1")]
        )
        return Protocol("first", first, test=second)
    clips = ddlearn.ingest(data / name, folder / name, labels=data / name / "groups.csv")
    return Protocol(name, clips, FOLDS[name])


def seconds_per_clip(describe, clips):
    """CPU time from stored frames to descriptions, on one thread."""
    first, *rest = (
        clips.footage(int(i)) for i in np.linspace(0, len(clips) - 1, TIMED_CLIPS + 1).round()
    )
    describe(first)
    with threadpool_limits(1):
        start = time.process_time()
        for clip in rest:
            describe(clip)
        return (time.process_time() - start) / len(rest)


def preset_cells(preset, protocol, seeds):
    results = [result for seed in seeds for result in protocol.results(seed, preset=preset)]
    baselines = {
        name: np.mean([result.baselines[name].accuracy for result in results])
        for name in results[0].baselines
    }
    single = max((name for name in baselines if name.endswith(" alone")), key=baselines.get)
    accuracy = np.mean([result.accuracy for result in results])
    low, high = 100 * np.mean([result.pooled.interval for result in results], axis=0)
    error = np.mean([result.pooled.calibration_error for result in results])
    descriptors, _ = for_sizes(PRESETS[preset].resolve(None), protocol.clips)
    seconds = seconds_per_clip(lambda clip: describe_clips(descriptors, [clip], ""), protocol.clips)
    return {
        f"`{preset}`": f"**{100 * accuracy:.1f}**",
        f"`{preset}`, one run's 95% interval": f"{low:.0f} to {high:.0f}",
        f"`{preset}`, equal weights": f"{100 * baselines['equal weights']:.1f}",
        f"`{preset}`, best single descriptor": f"{100 * baselines[single]:.1f} ({single[:-6]})",
        f"`{preset}`, calibration error": f"{error:.3f}",
        f"`{preset}`, seconds a clip": f"{seconds:.3f}",
    }


def peer_cells(protocol, seeds, folder):
    from benchmarks import peer

    def describe(clip):  # from the very pictures that `pretrained` shows to the same network
        return peer.features_of_frames(clip.seen_by(traits_of(Dino(stills=True))))

    def features(name, clips):
        path = folder / f"peer-{name}.npy"
        if not path.exists():
            np.save(path, [describe(clips.footage(i)) for i in range(len(clips))])
        return np.load(path)

    stores = {protocol.name: protocol.clips}
    if protocol.test is not None:
        stores["second"] = protocol.test
    rows = np.vstack([features(name, clips) for name, clips in stores.items()])
    labels = np.concatenate([clips.labels for clips in stores.values()])
    accuracy = np.mean([peer.accuracy(rows, labels, protocol.trials(seed)) for seed in seeds])
    seconds = seconds_per_clip(describe, protocol.clips)
    return {"peer": f"**{100 * accuracy:.1f}**", "peer, seconds a clip": f"{seconds:.3f}"}


def main(data, folder, sets, rows, seeds):
    table = defaultdict(list)
    for name in sets:
        protocol = protocol_of(name, data, folder)
        for row in rows:
            if row == "peer":
                cells = peer_cells(protocol, seeds, folder)
            else:
                cells = preset_cells(row, protocol, seeds)
            for title, cell in cells.items():
                table[title].append(cell)
    print(f"| % right | {' | '.join(sets)} |\n|---|{'--:|' * len(sets)}")
    for title, cells in table.items():
        print(f"| {title} | {' | '.join(cells)} |")


def some_of(choices):
    def names(text):
        if unknown := set(text.split(",")) - set(choices):
            raise argparse.ArgumentTypeError(f"{', '.join(unknown)}: choose from {choices}")
        return text.split(",")

    return names


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sets", type=some_of(SETS), default=SETS)
    parser.add_argument("--only", type=some_of(ROWS), default=ROWS)
    parser.add_argument("--seeds", default="0,1,2")
    arguments = parser.parse_args()
    chosen = [int(seed) for seed in arguments.seeds.split(",")]
    main(Path(os.environ["DDLEARN_DATA"]), arguments.folder, arguments.sets, arguments.only, chosen)
