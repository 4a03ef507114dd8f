"""What the driver, the scheduler and the store can feed: ``python -m benchmarks.scheduler``.

A real scheduler runs in one process, and 200 workers share another, all on loopback. They run the
real `distances` and `index`, but sleep in place of comparing and of decoding. The figures are
processor time, so they hold for a machine that has a core for the driver and one for the
scheduler, although here they compete with the workers. The store is a local folder.
"""

import argparse
import asyncio
import logging
import multiprocessing
import resource
import shutil
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

import dask
import numpy as np
import psutil
from distributed import Client, Scheduler, Worker

import ddlearn
from benchmarks.footage import write
from ddlearn.parallel.tiles import most_patches
from ddlearn.recordings import indexing
from ddlearn.recordings.recording import Log
from ddlearn.store import Descriptions, Location, Matrix, Store, Tile

LOOPBACK = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
# Hundreds of workers in one process would spend it all on watching themselves.
QUIET_WORKERS = {
    "distributed.admin.tick.interval": "1h",
    "distributed.admin.tick.cycle": "1h",
    "distributed.admin.system-monitor.interval": "1h",
    "distributed.worker.profile.enabled": False,
    "distributed.worker.http.routes": [],
}
TILE = 512  # the side of a Martin tile
NAP = 0.01  # seconds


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


def count_tasks(dask_scheduler):
    return sum(prefix.state_counts["memory"] for prefix in dask_scheduler.task_prefixes.values())


@contextmanager
def costs(name, client, scheduler):
    """Print what the block's tasks cost, with all that the driver does before and after them."""

    def totals():
        seconds = [seconds_of(psutil.Process()), seconds_of(scheduler)]
        return np.array([client.run_on_scheduler(count_tasks), *seconds])

    before = totals()
    yield
    tasks, *seconds = totals() - before
    each = 1e3 * np.array(seconds) / tasks
    print(
        f"{name}: {tasks:,.0f} tasks; each takes {each[0]:.2f} ms of the driver and {each[1]:.2f} "
        f"ms of the scheduler, which feeds {1e3 / each.max():,.0f} workers with tasks of 1 s"
    )


class Sleeper:
    name, version, symmetric = "sleeper", 1, True

    def describe(self, frames):
        return frames[0, 0]

    def distance(self, query, reference):
        time.sleep(NAP)
        return np.ones((len(query), len(reference)))


def matrices(folder, tiles, client, scheduler):
    count = 16 * round((2 * tiles) ** 0.5)
    frames = np.random.default_rng(0).integers(0, 256, (count, 2, 4, 4), np.uint8)
    clips = ddlearn.ingest(frames, folder / "clips.zarr", client=client)
    ddlearn.distances(clips[:2], descriptors=[Sleeper()], client=client)  # the imports
    with costs(f"distances of {count:,} clips", client, scheduler):
        ddlearn.distances(clips, descriptors=[Sleeper()], client=client)


def sleep_over_piece(task):
    footage, _, piece = task
    time.sleep(NAP)
    steps = max(min(piece.stop, footage.steps) - piece.start, 0)
    return indexing._Computed(np.zeros(steps, np.float32), np.zeros(steps, np.uint32), Log(), None)


def index(folder, hours, client, scheduler):
    """Index generated files of an hour each."""
    (videos := folder / "videos").mkdir()
    write(first := videos / "0.mp4", np.zeros((3600, 64, 64, 3), np.uint8), 1)
    with patch.object(indexing, "_index_piece", sleep_over_piece):
        ddlearn.index(first, folder / "imports.zarr", client=client)
        for number in range(1, hours):
            shutil.copy(first, videos / f"{number}.mp4")
        with costs(
            f"index of {hours:,} hours, in pieces of five minutes or less", client, scheduler
        ):
            ddlearn.index(videos, folder / "index.zarr", client=client)


def store(folder):
    """Time the traffic of one Martin tile, on generated descriptions."""
    location, rng = (
        Store.create(Location(str(folder / "store.zarr"))).location,
        np.random.default_rng(0),
    )
    example, slots = {"basis": np.empty((25, 2500), np.float32)}, np.arange(TILE)
    stored = Descriptions.create(location, "key", example, chunk=64).expecting(slots, TILE)
    pieces = np.split(slots, TILE // stored.chunk)
    for piece in pieces:
        stored.add({slot: {"basis": rng.standard_normal((25, 2500), np.float32)} for slot in piece})
    matrix = Matrix.create(location, "key", tile=TILE, mirrored=True)
    values, started = rng.random((TILE, TILE), np.float32), time.process_time()
    for piece in (slots, *pieces):
        stored.block(piece)
    matrix.save(Tile(0, 1), values)
    print(
        f"a Martin tile of {TILE**2:,} pairs reads {2 * TILE * stored.item_bytes / 1e6:.0f} MB and "
        f"writes {2 * values.nbytes / 1e6:.0f} MB, in {time.process_time() - started:.2f} s of its "
        "worker when the store is in the page cache"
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
    parser.add_argument("--tiles", type=int, default=2000)
    parser.add_argument("--hours", type=int, default=100)
    parser.add_argument("--clips", type=int, nargs="*", default=[100_000, 1_000_000])
    options = parser.parse_args()
    for count in options.clips:
        plan(count, options.workers)
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 1 << 16), most_files))
    with ExitStack() as exits:
        exits.enter_context(dask.config.set({"ddlearn.tile-size": 16, "ddlearn.progress": False}))
        store(folder := Path(exits.enter_context(tempfile.TemporaryDirectory())))
        address, scheduler = exits.enter_context(servers())
        exits.enter_context(servers(address, options.workers))
        client = exits.enter_context(Client(address, timeout=120))
        matrices(folder, options.tiles, client, scheduler)
        index(folder, options.hours, client, scheduler)


if __name__ == "__main__":
    main()
