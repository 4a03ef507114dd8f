"""What `benchmarks.scale` runs under each checkout, so it uses only what release 0.2 has too.

With CHECKOUT STORE FRAMES it stores the frames and compiles the kernels. With CHECKOUT STORE it
computes the matrices, and prints where the time went as JSON.
"""

import json
import sys
import time
from pathlib import Path


def prepare(store, frames):
    import numpy as np

    import ddlearn

    clips = np.load(frames)
    ddlearn.ingest(clips, store)
    ddlearn.distances(ddlearn.ingest(clips[:40], f"{store}-warm"), preset="paper")


def seconds_by_stage(dask_scheduler):
    prefixes = dask_scheduler.task_prefixes.items()
    return {name: prefix.all_durations.get("compute", 0) for name, prefix in prefixes}


def matrices(store):
    import ddlearn
    from ddlearn.compute.pairs import ensure_pairs
    from ddlearn.methods.pegasos_settings import PRESETS
    from ddlearn.parallel import Runner

    try:
        from ddlearn.parallel.connection import connect
    except ImportError:
        from ddlearn.parallel.cluster import connect

    with connect(None, 2) as client, Runner() as runner:
        started = time.perf_counter()
        clips = ddlearn.open_store(store)
        _, tally = ensure_pairs(clips, clips, PRESETS["paper"].resolve(None), runner)
        spent = {"seconds": time.perf_counter() - started, "kernel_seconds": tally.kernel_seconds}
        print(json.dumps(spent | {"stages": client.run_on_scheduler(seconds_by_stage)}))


def main(checkout, store, frames=None):
    import ddlearn

    if not Path(ddlearn.__file__).is_relative_to(checkout):
        sys.exit(f"{checkout} holds no ddlearn/.")
    prepare(store, frames) if frames else matrices(store)


if __name__ == "__main__":
    main(*sys.argv[1:])
