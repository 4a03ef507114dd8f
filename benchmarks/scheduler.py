"""What the driver and the scheduler can feed: ``python -m benchmarks.scheduler [--workers 200]``.

A real scheduler runs in one process, and the workers, whose tasks only sleep, share another. All
are on loopback. The figures are processor time, so they hold for a machine that has a core for
the driver and one for the scheduler, although here they compete with the workers.
"""

import argparse
import asyncio
import logging
import multiprocessing
import resource
import tempfile
import time
from contextlib import ExitStack, contextmanager

import dask
import numpy as np
import psutil
from distributed import Client, Scheduler, Worker

from ddlearn.parallel import Runner
from ddlearn.parallel.tiles import most_patches
from ddlearn.store import Location, Matrix, Store

LOOPBACK = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
# Hundreds of workers in one process would spend it all on watching themselves.
QUIET_WORKERS = {
    "distributed.admin.tick.interval": "1h",
    "distributed.admin.tick.cycle": "1h",
    "distributed.admin.system-monitor.interval": "1h",
    "distributed.worker.profile.enabled": False,
    "distributed.worker.http.routes": [],
}
TILE = 256  # the side of a Martin tile


async def serve(pipe, address, count):
    """Run a scheduler, or `count` workers of the one at `address`, until the pipe says to stop."""
    if address is None:
        servers = [await Scheduler(**LOOPBACK)]
    else:
        dask.config.set(QUIET_WORKERS)
        options = {"nthreads": 1, "memory_limit": 0, **LOOPBACK}
        servers = [await Worker(address, **options) for _ in range(count)]
    pipe.send(servers[0].address)
    await asyncio.to_thread(pipe.poll, 600)


def run_servers(*arguments):
    logging.disable(logging.CRITICAL)
    asyncio.run(serve(*arguments))


@contextmanager
def servers(address=None, count=1):
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=run_servers, args=(theirs, address, count))
    process.start()
    theirs.close()
    try:
        yield ours.recv(), psutil.Process(process.pid)
    finally:
        process.kill()
        process.join()


def seconds_of(process):
    return sum(process.cpu_times()[:2])


def stage(client, scheduler, count):
    driver = psutil.Process()
    with Runner(client) as runner:
        runner.start()
        before = np.array([seconds_of(driver), seconds_of(scheduler)])
        spent = [
            np.array([seconds_of(driver), seconds_of(scheduler)]) - before
            for done, _ in enumerate(runner.as_completed("sleep", time.sleep, [0.01] * count), 1)
            if done in (1, count)
        ]
    each = 1e3 * spent[-1] / count
    print(
        f"{count:,} tasks: {spent[0].sum():.1f} s before the first result; each takes "
        f"{each[0]:.2f} ms of the driver and {each[1]:.2f} ms of the scheduler, which feeds "
        f"{1e3 / each.max():,.0f} workers with tasks of 1 s"
    )


def plan(count, workers):
    """Plan all pairs of `count` clips, as a new matrix needs."""
    with tempfile.TemporaryDirectory() as folder:
        location = Store.create(Location(folder)).location
        matrix = Matrix.create(location, "key", tile=TILE, mirrored=True)
        slots, started = np.arange(count), time.process_time()
        patches = matrix.patches([(slots, slots)], most_patches(workers))
        pairs = {patch.place: matrix.pairs_in(patch) for patch in patches}
        matrix.expecting((count, count), pairs)
        seconds, side = time.process_time() - started, -(-count // TILE)
    assert sum(pairs.values()) == count * (count - 1) // 2
    print(
        f"{count:,} clips: {side * (side + 1) // 2:,} tiles planned as {len(patches):,} patches "
        f"in {seconds:.2f} s"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=200)
    parser.add_argument("--tasks", type=int, nargs="*", default=[6_000])
    parser.add_argument("--clips", type=int, nargs="*", default=[100_000, 1_000_000])
    options = parser.parse_args()
    for count in options.clips:
        plan(count, options.workers)
    if not options.tasks:
        return
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 1 << 16), most_files))
    with ExitStack() as exits:
        address, scheduler = exits.enter_context(servers())
        exits.enter_context(servers(address, options.workers))
        client = exits.enter_context(Client(address, timeout=120))
        for count in options.tasks:
            stage(client, scheduler, count)


if __name__ == "__main__":
    main()
