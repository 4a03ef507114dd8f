"""Memory and time per pair on 36,000 generated clips, beside 3,600 of them.

    python -m benchmarks.huge FOLDER

FOLDER needs 17 GB while it runs.
"""

import argparse
import resource
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np

import ddlearn
from ddlearn.parallel.connection import connect

OPTIONS = {"preset": "paper", "settings": {"lds_order": 5}}


@contextmanager
def timed(name):
    started = time.perf_counter()
    yield
    print(f"{name}: {time.perf_counter() - started:.3f} s", flush=True)


def travelling_waves(per_class):
    """Generate 36 classes of noisy 16 × 20 × 20 clips: six directions at six speeds."""
    rng = np.random.default_rng(0)
    t, y, x = np.ogrid[:16, :20, :20]
    clips = np.empty((36, per_class, 16, 20, 20), np.uint8)
    for label, members in enumerate(clips):
        angle, speed = np.pi * (label % 6) / 6, 0.3 + 0.3 * (label // 6)
        phase = 0.8 * (x * np.cos(angle) + y * np.sin(angle)) - speed * t
        waves = np.sin(phase + rng.uniform(0, 2 * np.pi, (per_class, 1, 1, 1)))
        members[:] = np.clip(128 + 50 * waves + rng.normal(0, 25, members.shape), 0, 255)
    return clips.reshape(-1, 16, 20, 20), np.repeat(np.arange(36), per_class)


def peak_gib():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def microseconds_per_pair(clips):
    attrs = ddlearn.distances(clips, **OPTIONS).attrs
    cost = 1e6 * attrs["seconds"] / (attrs["pairs_computed"] / 3)
    print(f"{len(clips):,} clips: {attrs['seconds']:.1f} s, {cost:.3f} µs a pair on two workers")
    return cost


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--per-class", type=int, default=1000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=arguments.folder) as folder, connect(None, 2) as client:
        frames, labels = travelling_waves(arguments.per_class)
        warm, small, huge = (
            ddlearn.ingest(frames[::step], f"{folder}/{step}.zarr", labels=labels[::step])
            for step in (50, 10, 1)
        )
        del frames
        ddlearn.distances(warm, **OPTIONS)  # loads the kernels, which would slow the small run
        cost = microseconds_per_pair(small)

        with timed("fit on all, from frames"):
            model = ddlearn.fit(huge, **OPTIONS)
        matrix = ddlearn.info(huge).distances[0]
        print(f"  it computed {matrix['done'] / matrix['total']:.2%} of the pairs")
        print(f"  ratio of cost per pair: {microseconds_per_pair(huge) / cost:.2f}")
        with timed("evaluate, one trial of halves, on finished matrices"):
            result = ddlearn.evaluate(huge, splits="halves", trials=1, **OPTIONS)
        print(f"  accuracy {result.accuracy:.3f} on generated clips")
        with timed("predict 100 arrays"):
            model.predict([small.read(position) for position in range(100)])
        workers = ", ".join(f"{peak:.2f}" for peak in client.run(peak_gib).values())
        print(f"peak GiB: driver {peak_gib():.2f}, workers {workers}")


if __name__ == "__main__":
    main()
