"""What indexing and scanning recordings cost: beside bare decoding, in memory, and on a cluster.

    DDLEARN_DATA=... python -m benchmarks.indexing FOLDER [busy] [small] [memory] [cluster]

FOLDER keeps the long videos and the stores. Ratios are of processor time, within one run.
"""

import argparse
import shutil
import time
from functools import partial
from pathlib import Path

from benchmarks.end_to_end import CCTV, calling, decode, measure, ours, write_repeated, write_videos

HOUR = CCTV.parent / "room/00-03.mp4"


def megabytes(store):
    return sum(path.stat().st_size for path in store.rglob("*") if path.is_file()) / 1e6


def index_afresh(name, video, store, *options):
    empty = partial(shutil.rmtree, store, ignore_errors=True)
    return measure(f"index, {name}", *ours("index", video, store, *options), before=empty)


def falls_model(folder):
    model, falls = folder / "falls.model", CCTV.parent / "falls"
    if not model.exists():
        options = ("--events", falls / "events.csv", "--store", folder / "falls.zarr")
        measure("fit on falls", *ours("fit", falls / "videos", model, *options))
    return model


def busy(folder):
    """Ten minutes of 720p H.264 at 30 frames a second, spliced from CCTV clips. Start-up counts."""
    model, video, store = falls_model(folder), folder / "10-minutes.mp4", folder / "busy.zarr"
    if not video.exists():
        measure("encoding", *calling(write_videos, folder / "1-minute.mp4", video))
    floor = measure("decoding", *calling(decode, video))
    costs = {
        "index": index_afresh("720p", video, store),
        "scan": measure("scan", *ours("scan", model, video)),
        "scan of the index": measure("scan of the index", *ours("scan", model, store)),
    }
    for name, cost in costs.items():
        print(f"  {name} / decoding: {cost.cpu_seconds / floor.cpu_seconds:.3f}")
    print(f"  an hour's index: {6 * megabytes(store):.0f} MB")


def small(folder):
    """Small frames, where decoding costs next to nothing. Start-up is left out."""
    import ddlearn

    for name, source in {"ped2": CCTV.parent / "ped2/test", "room": HOUR}.items():
        shutil.rmtree(store := folder / "small.zarr", ignore_errors=True)
        ddlearn.index(CCTV.parent / "ped2/normal/01.mp4", store)
        began = time.process_time()
        for path in sorted(source.glob("*.mp4")) or [source]:
            decode(path)
        decoded = time.process_time()
        hours = ddlearn.index(source, store).seconds / 3600
        ratio = (time.process_time() - decoded) / (decoded - began)
        print(f"{name}: index / decoding {ratio:.1f}, {megabytes(store) / hours:.0f} MB an hour")


def write_ten_hours(path):
    write_repeated(HOUR, path, 10, seconds=3620)


def memory(folder):
    """A night hour of one room, and that hour ten times over in one MP4: the largest process."""
    model, ten, store = falls_model(folder), folder / "10-hours.mp4", folder / "hours.zarr"
    if not ten.exists():  # in another process, since a child's peak memory starts at this one's
        measure(
            "joining", "-c", f"from benchmarks.indexing import *; write_ten_hours({str(ten)!r})"
        )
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
    """One hour-long file on two workers and on one."""
    from distributed import Client, get_task_stream

    import ddlearn
    from tests.recordings.checks import assert_same_cells

    indexes = []
    for count in (2, 1):
        shutil.rmtree(store := folder / f"{count}-workers.zarr", ignore_errors=True)
        options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
        with Client(n_workers=count, **options), get_task_stream() as stream:
            indexes.append(ddlearn.index(HOUR, store))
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
    assert_same_cells(*indexes, HOUR.name)
    print("  the cells are equal")


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (busy, memory, small, cluster)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("jobs", nargs="+", choices=jobs)
    arguments = parser.parse_args()
    arguments.folder.mkdir(exist_ok=True)
    for name in arguments.jobs:
        jobs[name](arguments.folder.resolve())
