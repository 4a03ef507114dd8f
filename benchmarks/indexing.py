"""What indexing and scanning recordings cost: beside bare decoding, in memory, and on a cluster.

    DDLEARN_DATA=... python -m benchmarks.indexing FOLDER [busy] [small] [memory] [cluster]

FOLDER keeps the long videos and the stores. Each ratio comes from one run, on all cores.
"""

import argparse
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import av

from benchmarks.end_to_end import (
    CCTV,
    CORES,
    calling,
    compile_bytecode,
    decode,
    measure,
    ours,
    write_repeated,
    write_videos,
)

IMPORT = "from benchmarks.indexing import *"
HOUR = CCTV.parent / "room/00-03.mp4"


def megabytes(store):
    """On disk, with folders and part-filled blocks."""
    return sum(512 * path.stat().st_blocks for path in store.rglob("*")) / 1e6


def index_afresh(name, video, store, *options):
    empty = partial(shutil.rmtree, store, ignore_errors=True)
    return measure(f"index, {name}", *ours("index", video, store, *options), before=empty)


def falls_model(folder):
    model, falls = folder / "falls.model", CCTV.parent / "falls"
    if not model.exists():
        options = ("--events", falls / "events.csv", "--store", folder / "falls.zarr")
        measure("fit on falls", *ours("fit", falls / "videos", model, *options))
    return model


def ten_minutes(folder):
    """720p H.264 at 30 frames a second, spliced from CCTV clips."""
    if not (video := folder / "10-minutes.mp4").exists():
        write_videos(folder / "1-minute.mp4", video)
    return video


def busy(folder):
    """Whole commands, start-up included, beside the faster of two ways to use all cores."""
    model, video, store = falls_model(folder), ten_minutes(folder), folder / "busy.zarr"
    floor = min(
        measure("decoding, with FFmpeg's threads", *calling(decode, video, 0)),
        measure("decoding, a part for each core", "-c", f"{IMPORT}; decode_parts({str(video)!r})"),
    )
    costs = {
        "index": index_afresh("720p", video, store),
        "scan": measure("scan", *ours("scan", model, video)),
        "scan of the index": measure("scan of the index", *ours("scan", model, store), repeats=3),
    }
    for name, cost in costs.items():
        print(f"  {name} / decoding: {cost.seconds / floor.seconds:.3f}")
    print(f"  the last, start-up aside: {warm_scan(model, store) / floor.seconds:.3f}")
    print(f"  an hour's index: {6 * megabytes(store):.0f} MB")


def warm_scan(model, store):
    import ddlearn

    ddlearn.load_model(model).events(store)
    began = time.perf_counter()
    ddlearn.load_model(model).events(store)
    return time.perf_counter() - began


def decode_parts(path):
    def decode_part(number):
        with av.open(path) as file:
            stream = file.streams.video[0]
            stream.thread_count = 1
            file.seek(stream.duration * number // CORES, stream=stream)
            for frame in file.decode(stream):
                if frame.pts >= stream.duration * (number + 1) // CORES:
                    break

    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(decode_part, range(CORES)))


def small(folder):
    """Small frames, where decoding costs next to nothing. Start-up is left out."""
    import ddlearn

    for source in (CCTV.parent / "ped2/test", HOUR.parent):
        shutil.rmtree(store := folder / "small.zarr", ignore_errors=True)
        ddlearn.index(CCTV.parent / "ped2/normal/01.mp4", store)
        before, began = megabytes(store), time.perf_counter()
        with ThreadPoolExecutor(CORES) as pool:
            list(pool.map(decode, source.glob("*.mp4")))
        decoded = time.perf_counter()
        hours = ddlearn.index(source, store).seconds / 3600
        seconds, size = time.perf_counter() - decoded, megabytes(store) - before
        print(f"{source.relative_to(CCTV.parent)}: {size / hours:.1f} MB an hour")
        print(f"  index / decoding: {seconds / (decoded - began):.1f} ({seconds:.1f} s)")


def memory(folder):
    """A night hour of one room, and that hour ten times over in one MP4: the largest process."""
    model, ten, store = falls_model(folder), folder / "10-hours.mp4", folder / "hours.zarr"
    if not ten.exists():
        write_repeated(HOUR, ten, 10, seconds=3620)
    peaks = {"index, two workers": [], "index, local threads": [], "scan of the index": []}
    for video in (HOUR, ten):
        costs = [
            index_afresh(video.name, video, store, "--workers", 2),
            index_afresh(video.name, video, store),
            measure("scan of the index", *ours("scan", model, store)),
        ]
        for own, cost in zip(peaks.values(), costs, strict=True):
            own.append(cost.megabytes)
    for name, (one, many) in peaks.items():
        print(f"  {name}, 10 hours / 1: {many / one:.2f}")


def cluster(folder):
    """One long file on two workers and on one, which have started and have indexed before."""
    from distributed import Client, get_task_stream

    import ddlearn
    from tests.recordings.checks import assert_same_cells

    video, indexes, times = ten_minutes(folder), [], []
    for count in (2, 1):
        shutil.rmtree(store := folder / f"{count}-workers.zarr", ignore_errors=True)
        options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
        with Client(n_workers=count, **options):
            ddlearn.index(CCTV.parent / "ped2/test", store)
            with get_task_stream() as stream:
                began = time.perf_counter()
                indexes.append(ddlearn.index(video, store))
                times.append(time.perf_counter() - began)
        spans = [
            (task["worker"], span["start"], span["stop"])
            for task in stream.data
            for span in task["startstops"]
            if task["key"].startswith("index footage")
        ]
        seconds = max(span[2] for span in spans) - min(span[1] for span in spans)
        shares = [
            f"{sum(stop - start for own, start, stop in spans if own == worker) / seconds:.0%}"
            for worker in {span[0] for span in spans}
        ]
        print(
            f"{count} workers: {len(spans)} tasks in {seconds:.1f} s, busy for {', '.join(shares)}"
        )
    assert_same_cells(*indexes, video.name)
    print(f"  the cells are equal, and two are {times[1] / times[0]:.2f} times as fast as one")


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (busy, memory, small, cluster)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("jobs", nargs="+", choices=jobs)
    arguments = parser.parse_args()
    arguments.folder.mkdir(exist_ok=True)
    compile_bytecode()
    for name in arguments.jobs:
        jobs[name](arguments.folder.resolve())
