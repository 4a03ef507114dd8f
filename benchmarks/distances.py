"""Time the paper's three distances on one core: ``python -m benchmarks.distances``.

Clips are crops of the videos in ``$DDLEARN_DATA/textures``. Each time is processor time, the
least of a few runs. The libraries' results are checked against ours in the same run.
"""

import os
import sys
import time
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import ot
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

from ddlearn.descriptors.lbp import LBP
from ddlearn.descriptors.martin import Martin
from ddlearn.descriptors.phog import PHOG
from ddlearn.metrics._martin import _FEW
from ddlearn.metrics._products import row_products
from ddlearn.sources import Preparation, open_entry
from tests.naive import distances as naive

SIDE = 128  # clips per side of a timed tile
SAMPLE = 8  # and of the libraries' tile


def microseconds(function, *args, runs=3):
    times = []
    for _ in range(runs):
        start = time.process_time()
        function(*args)
        times.append(time.process_time() - start)
    return min(times) * 1e6


def cut_clips(folder, count):
    rng, clips = np.random.default_rng(0), []
    paths = sorted(folder.glob("*/*"))
    for path in paths:
        video = np.stack(list(islice(open_entry(path).stream(Preparation(scale=0.75)), 100)))
        for t, y, x in rng.integers(np.array(video.shape) - 49, size=(count // len(paths) + 1, 3)):
            clips.append(video[t : t + 50, y : y + 50, x : x + 50].copy())
    return rng.permutation(clips)[:count]


def describe(descriptor, clips):
    found = [descriptor.describe(clip) for clip in clips]
    if isinstance(found[0], dict):
        return {field: np.stack([one[field] for one in found]) for field in found[0]}
    return np.stack(found)


def library_lbp(a, b):
    return cdist(a, b, "cityblock").min() / (2 * a[0].sum())


def library_phog(a, b):
    gaps = np.cumsum(a, axis=-1)[:, None] - np.cumsum(b, axis=-1)
    medians = np.sort(gaps, axis=-1)[..., 3:4]
    return (np.abs(gaps - medians).sum(axis=-1) @ naive.PYRAMID).min()


LIBRARIES = {
    "lbp": (lambda clip: LBP().describe(clip).astype(float), library_lbp),
    "phog": (PHOG().describe, library_phog),
    "martin": (partial(naive.lds, order=25), naive.martin),
}


def time_ours(descriptor, clips):
    """Milliseconds per clip, then microseconds per pair: in a tile, on the diagonal, one query."""
    half = len(clips) // 2
    one, query, reference = (describe(descriptor, part) for part in np.split(clips, [1, half]))
    descriptor.distance(one, one)  # compiles
    return [
        microseconds(describe, descriptor, clips[:32]) / 32 / 1000,
        microseconds(descriptor.distance, query, reference) / (half - 1) / half,
        microseconds(descriptor.distance, reference, reference) / (half * (half + 1) / 2),
        microseconds(descriptor.distance, one, reference) / half,
    ]


def time_library(descriptor, clips):
    """Microseconds per pair, and the largest relative difference from our distances."""
    prepare, distance = LIBRARIES[descriptor.name]
    sides = np.split(clips[: 2 * SAMPLE], 2)
    run = partial(naive.pairwise, distance, *([prepare(clip) for clip in side] for side in sides))
    ours = descriptor.distance(*(describe(descriptor, side) for side in sides))
    return [microseconds(run) / SAMPLE**2, np.abs(ours / run() - 1).max()]


def time_products(descriptor, clips):
    """Microseconds per pair for the bare float32 GEMM, and for our product in its place."""
    bases = describe(descriptor, clips)["basis"]
    query, reference = bases.reshape(2, -1, bases.shape[2])
    out = np.empty((len(query), len(reference)), np.float32)

    def ours():
        for first in range(0, len(reference), _FEW):
            row_products(query, reference[first : first + _FEW])

    pairs = (len(clips) / 2) ** 2
    return microseconds(np.matmul, query, reference.T, out) / pairs, microseconds(ours) / pairs


def time_solver(clips):
    """Print what POT costs: on every pair of frames, by projection, and with pruning."""
    counts, cells = describe(LBP(), clips[:12]), describe(PHOG(), clips[:2])
    lbp = microseconds(naive.least_emd, counts[0, :10], counts[1, :10], naive.UNIT) / 100
    phog = microseconds(naive.least_circular_emd, cells[0, :6], cells[1, :6]) / 36
    print(
        f"ot.emd2 (POT {ot.__version__}) per pair of frames: lbp {lbp:.0f} µs, phog {phog:.0f} µs"
    )
    print(f"  times 2,500 per pair of clips: lbp {2500 * lbp:,.0f} µs, phog {2500 * phog:,.0f} µs")
    for ground in "line", "hamming":
        block = describe(LBP(), clips[:128]) if ground == "line" else counts
        each = microseconds(LBP(ground).distance, *np.split(block, 2)) / (len(block) / 2) ** 2
        print(f"lbp with ground={ground!r}: {each:,.1f} µs per pair of clips")


def report(title, descriptors, clips, *, libraries):
    rows = {
        one.name: time_ours(one, clips) + (time_library(one, clips) if libraries else [])
        for one in descriptors
    }
    total = np.sum(list(rows.values()), axis=0)[:5]
    columns = ["describe ms", "tile µs", "diagonal µs", "one query µs", "library µs", "difference"]
    print(f"\n{title}\n{'':8}" + "".join(f"{name:>14}" for name in columns[: 4 + 2 * libraries]))
    for name, row in (rows | {"all": total}).items():
        cells = [f"{value:14.2f}" for value in row[:5]] + [f"{value:14.0e}" for value in row[5:]]
        print(f"{name:8}" + "".join(cells))
    gemm, product = time_products(descriptors[-1], clips)
    print(f"bare GEMM {gemm:.2f} µs, our product {product:.2f} µs")
    print(f"all three cost {total[1] / gemm:.2f} times the GEMM")
    if libraries:
        print(f"all three are {total[4] / total[1]:.0f} times as fast as the libraries")


def main():
    if "DDLEARN_DATA" not in os.environ:
        sys.exit("Set DDLEARN_DATA to the folder that holds textures/.")
    clips = cut_clips(Path(os.environ["DDLEARN_DATA"]) / "textures", 2 * SIDE)
    tiny = np.concatenate([clips[:, :16, y : y + 20, x : x + 20] for y in (0, 30) for x in (0, 30)])
    with threadpool_limits(1):
        report("50 frames of 50 x 50, order 25", [LBP(), PHOG(), Martin()], clips, libraries=True)
        time_solver(clips)
        report("16 frames of 20 x 20, order 5", [LBP(), PHOG(), Martin(5)], tiny, libraries=False)


if __name__ == "__main__":
    main()
