"""`paper`'s matrices from stored frames, beside their matrix product and beside another checkout.

    mkdir OLD && git archive d55eb36 ddlearn | tar -x -C OLD
    DDLEARN_DATA=... python -m benchmarks.scale FOLDER [--clips 3600] [--against OLD]

FOLDER needs 4 GB, and keeps the clips, cut from the texture videos, for the next run. A job is a
fresh process with two workers, timed from start to exit. Its kernels are compiled beforehand.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import ddlearn

WORKERS = 2
ORDER, PIXELS = 25, 50 * 50
SAMPLE = 128  # clips on each side of a timed product
HERE = Path(__file__).resolve().parent


def cut_clips(folder, count):
    """Return the path of an array of `count` clips of 50³, in order of class."""
    if not (path := folder / f"clips-{count}.npy").exists():
        videos = Path(os.environ["DDLEARN_DATA"], "textures")
        per_class = -(-count // sum(entry.is_dir() for entry in videos.iterdir()))
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            clips = ddlearn.compile_clips(videos, f"{scratch}/cut.zarr", per_class=per_class)
            np.save(path, np.stack([clips.read(position) for position in range(count)]))
    return path


def time_product(repeats):
    """Return the microseconds that BLAS takes over a pair's C₁ᵀC₂, with every core doing that."""

    def work(seed):
        a, b = np.random.default_rng(seed).standard_normal((2, SAMPLE * ORDER, PIXELS), np.float32)
        out = a @ b.T
        started = time.perf_counter()
        for _ in range(repeats):
            np.matmul(a, b.T, out=out)
        return time.perf_counter() - started

    with threadpool_limits(1), ThreadPoolExecutor(WORKERS) as pool:
        return 1e6 * np.mean(list(pool.map(work, range(WORKERS)))) / repeats / SAMPLE**2


def run_in(checkout, *arguments):
    """Run `scale_job` on a checkout's code, and return its seconds and what it printed."""
    command = [sys.executable, "-P", HERE / "scale_job.py", checkout, *arguments]
    variables = os.environ | {"PYTHONPATH": str(checkout)}
    os.sync()
    started = time.perf_counter()
    printed = subprocess.run(command, env=variables, stdout=subprocess.PIPE, check=True).stdout
    return time.perf_counter() - started, printed


def report_time(seconds, spent, pairs):
    """Print where the workers' time went."""
    stages = spent["stages"]
    tiles = {name: stages.pop(name) for name in sorted(stages) if name.startswith("distance")}
    parts = {
        "starting and stopping the processes": WORKERS * (seconds - spent["seconds"]),
        "loading kernels, describing and storing": sum(stages.values()),
        **tiles,
        "  of those, reading, checking, writing": sum(tiles.values()) - spent["kernel_seconds"],
        "waiting": WORKERS * spent["seconds"] - sum(stages.values()) - sum(tiles.values()),
    }
    for name, part in parts.items():
        print(f"  {name:42}{part / WORKERS / seconds:7.1%}{1e6 * part / pairs:8.2f} µs a pair")


def report_agreement(*stores):
    found = [ddlearn.distances(store, preset="paper") for store in stores]
    assert not any(matrix.attrs["pairs_computed"] for matrix in found), "a job left pairs out"
    for name in found[0]["descriptor"].values:
        ours, theirs = (matrix.sel(descriptor=name).values for matrix in found)
        gap = (np.abs(ours - theirs) / np.maximum(theirs, 1e-30)).max()
        print(
            f"  {name}: {np.count_nonzero(ours != theirs):,} of {ours.size:,} distances differ, "
            f"by at most {gap:.1e} of their size"
        )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--clips", type=int, default=3600)
    parser.add_argument("--against", type=Path, help="a folder that holds another ddlearn/")
    options = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    options.folder.mkdir(parents=True, exist_ok=True)
    frames = cut_clips(options.folder, options.clips)
    pairs = options.clips * (options.clips - 1) // 2
    repeats = min(max(options.clips // 250, 2), 15)
    with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
        ours, theirs = Path(scratch, "ours.zarr"), Path(scratch, "theirs.zarr")
        run_in(HERE.parent, ours, frames)
        before = time_product(repeats)
        seconds, printed = run_in(HERE.parent, ours)
        after = time_product(repeats)
        spent, product = json.loads(printed), (before + after) / 2 * pairs / WORKERS / 1e6
        print(
            f"{options.clips:,} clips, {pairs:,} pairs, {WORKERS} workers\n"
            f"the job: {seconds:.1f} s, or {spent['seconds']:.1f} s once its cluster is up\n"
            f"its product on both cores at once: {product:.1f} s, scaled from samples of "
            f"{repeats * SAMPLE**2:,} pairs a core ({before:.1f} µs a pair before the job, "
            f"{after:.1f} after)\n"
            f"job / product: {seconds / product:.3f}, or {spent['seconds'] / product:.3f} once "
            "its cluster is up\nthe workers' time:"
        )
        report_time(seconds, spent, pairs)
        if options.against:
            run_in(options.against.resolve(), theirs, frames)
            other, _ = run_in(options.against.resolve(), theirs)
            print(f"{options.against}: {other:.1f} s, or {other / seconds:.3f} times as long")
            report_agreement(ours, theirs)


if __name__ == "__main__":
    main()
