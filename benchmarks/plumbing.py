"""Our plumbing against the libraries' own: ``python -m benchmarks.plumbing``.

This is why clips' chunks do not go through Zarr, and why kernels have a cache of our own. If a
library catches up, delete ours. Inputs are generated. Each time is processor time, the least of a
few runs, on a local disk.
"""

import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import zarr

from ddlearn.store import Location, Store
from ddlearn.store.chunks import ChunkedArray

RANDOM = np.random.default_rng(0)
CHUNKS = {
    "a clip's frames": RANDOM.normal(128, 4, (1, 64, 48, 48)).astype(np.uint8),
    "a clip's times": RANDOM.random((1, 1024)),
    "64 descriptions": RANDOM.random((64, 768), np.float32),
    "their marks": RANDOM.integers(1 << 32, size=(64, 2), dtype=np.uint32),
    "a tile of 128": RANDOM.random((128, 128), np.float32),
    "a tile of 512": RANDOM.random((512, 512), np.float32),
}
COUNT = 40

# Numba's own cache, under the same options.
CACHE_TRUE = """
import functools, numba, ddlearn._jit
def kernel(function=None, **options):
    if function is None:
        return functools.partial(kernel, **options)
    return numba.njit(cache=True, **{"nogil": True, "error_model": "numpy", **options})(function)
ddlearn._jit.kernel = kernel
"""
DESCRIBE = """
import numpy as np
from ddlearn.descriptors.lbp import LBP
LBP().describe(np.zeros((8, 12, 12), np.uint8))
"""


def milliseconds_each(action):
    times = []
    for _ in range(5):
        start = time.process_time()
        for index in range(COUNT):
            action(index)
        times.append(time.process_time() - start)
    return 1e3 * min(times) / COUNT


def compare_chunks(folder, name, values):
    """Write and read the same chunks, with the same codecs, both ways."""
    location = Store.create(Location(folder)).location
    shape, axes = (COUNT * len(values), *values.shape[1:]), tuple("abcd"[: values.ndim])
    ours = ChunkedArray(location, "array", shape, values.shape, values.dtype.name, axes)
    ours.save()
    theirs = zarr.open_array(folder / "array", mode="r+").with_config({"write_empty_chunks": True})

    def rows(index):
        return slice(index * len(values), (index + 1) * len(values))

    writes = [
        milliseconds_each(lambda index: ours.write((index,), values)),
        milliseconds_each(lambda index: theirs.__setitem__(rows(index), values)),
    ]
    reads = [
        milliseconds_each(lambda index: ours.read((index,))),
        milliseconds_each(lambda index: theirs[rows(index)]),
    ]
    assert np.array_equal(ours.read((1,)), values) and np.array_equal(theirs[rows(1)], values)
    cells = (f"{own:6.3f} ms, Zarr {other / own:4.1f} times" for own, other in (writes, reads))
    print("{:16} write {}   read {}".format(name, *cells))
    return theirs


def zarr_refuses_a_missing_chunk(array, folder):
    shutil.rmtree(folder / "array" / "c")
    try:
        array[0]
    except Exception:
        return True
    return False


def seconds_to_run(program, cache):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    variables = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    subprocess.run([sys.executable, "-c", program], env=variables, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main():
    with tempfile.TemporaryDirectory() as scratch:
        for number, (name, values) in enumerate(CHUNKS.items()):
            array = compare_chunks(folder := Path(scratch, f"{number}.zarr"), name, values)
        refuses = zarr_refuses_a_missing_chunk(array, folder)
        print(f"Zarr {zarr.__version__} refuses a missing chunk: {refuses}")

        preludes = {
            "our cache": "",
            "cache=True": CACHE_TRUE,
            "Zarr imported": "import zarr",
            "Dask imported": "import dask",
        }
        rounds = [
            [seconds_to_run(prelude + DESCRIBE, Path(scratch)) for prelude in preludes.values()]
            for _ in range(6)  # the first compiles
        ]
        least = np.min(rounds[1:], axis=0)
        print("A process that describes one clip")
        for name, seconds in zip(preludes, least, strict=True):
            print(f"  with {name}: {seconds:.2f} s, {seconds / least[0]:.2f} times")


if __name__ == "__main__":
    main()
