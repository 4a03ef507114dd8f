"""The distance matrices of 3,600 clips cut from the texture videos.

    DDLEARN_DATA=... python -m benchmarks.scale FOLDER

FOLDER needs 6 GB, and keeps the compiled clips for the next run. Every ratio comes from one run.
"""

import argparse
import os
import shutil
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np

import ddlearn
from ddlearn.compute.pairs import ensure_pairs
from ddlearn.methods.pegasos_settings import PRESETS
from ddlearn.parallel import Runner
from ddlearn.parallel.connection import connect


@contextmanager
def timed(times, name):
    started = time.perf_counter()
    yield
    times[name] = time.perf_counter() - started
    print(f"{name}: {times[name]:.3f} s", flush=True)


def frames_only(folder, name):
    shutil.rmtree(folder / name, ignore_errors=True)
    return ddlearn.open_store(shutil.copytree(folder / "frames.zarr", folder / name))


def matrices(clips, preset, workers, times, name):
    """Time a preset's matrices from frames, on a cluster that has just started."""
    with connect(None, workers), Runner() as runner, timed(times, name):
        _, tally = ensure_pairs(clips, clips, PRESETS[preset].resolve(None), runner)
    busy = workers * times[name]
    print(
        f"  {tally.computed:,} pairs; {tally.kernel_seconds / busy:.1%} of worker time in the "
        "distance kernels"
    )


def time_trials(clips, times):
    table = ddlearn.distances(clips, preset="paper").values
    train, test = np.split(np.random.default_rng(0).permutation(len(clips)), 2)
    with timed(times, "a first trial, which loads the learner's kernels"):
        learner = ddlearn.DLPegasos().fit(table[np.ix_(train, train)], clips.labels[train])
        learner.predict(table[np.ix_(test, train)])
    with timed(times, "evaluate, 20 trials with baselines, from the store"):
        ddlearn.evaluate(clips, preset="paper", splits="halves", trials=20)


def time_neighbors(clips, preset):
    table = ddlearn.distances(clips, preset=preset).values
    model = ddlearn.fit(clips, preset=preset)
    scales = model._predictor.estimator.scales_
    ddlearn.neighbors(clips, 0, preset=preset)
    seconds, equal = [], 0
    queries = np.random.default_rng(0).choice(len(clips), 50, replace=False)
    for query in queries:
        started = time.perf_counter()
        found = ddlearn.neighbors(clips, query, preset=preset)
        seconds.append(time.perf_counter() - started)
        full = table[query] @ (model.weights.values / scales)
        full[query] = np.inf
        equal += found["id"].tolist() == clips.ids[np.argsort(full, kind="stable")[:5]].tolist()
    print(
        f"neighbors, {preset}: median {np.median(seconds):.3f} s, most {max(seconds):.3f} s; "
        f"{equal} of {len(queries)} equal the full computation"
    )


def time_scheduler(times):
    with connect(None, 2), Runner() as runner:
        list(runner.map("warm", abs, range(10)))
        with timed(times, "5,000 empty tasks"):
            list(runner.map("empty", abs, range(5000)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder, times = parser.parse_args().folder, {}
    videos = Path(os.environ["DDLEARN_DATA"], "textures")
    with timed(times, "compile"):
        ddlearn.compile_clips(videos, folder / "frames.zarr", per_class=400)

    clips = frames_only(folder, "work.zarr")
    matrices(clips, "paper", 2, times, "two workers")
    time_trials(clips, times)
    time_neighbors(clips, "paper")
    with timed(times, "cutting 10% more"):
        clips = ddlearn.compile_clips(videos, clips.url, per_class=440, append=True)
    matrices(clips, "paper", 2, times, "append")
    matrices(frames_only(folder, "work.zarr"), "paper", 1, times, "one worker")
    clips = frames_only(folder, "work.zarr")
    matrices(clips, "best-0.1", 2, times, "best-0.1")
    time_neighbors(clips, "best-0.1")
    time_scheduler(times)
    for name in ("one worker", "append"):
        print(f"{name} / two workers: {times[name] / times['two workers']:.3f}")
    shutil.rmtree(folder / "work.zarr")


if __name__ == "__main__":
    main()
