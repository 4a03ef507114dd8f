"""Whole commands, start-up included, beside bare decoding and the peer that a user would write.

    DDLEARN_DATA=... python -m benchmarks.end_to_end FOLDER [evaluate] [peer] [scan] [predict]

FOLDER keeps the long videos and the models, and needs 2 GB. `peer` needs the pretrained extra.
Everything runs as a fresh process on all cores, and every ratio comes from one run.
"""

import argparse
import compileall
import itertools
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import av

CCTV = Path(os.environ["DDLEARN_DATA"], "cctv")
CORES = len(os.sched_getaffinity(0))
RATE = 30

# A child's peak memory starts at its parent's, so each job is started by this small process.
METER = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
seconds, used = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
print(seconds, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
"""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float

    def __str__(self):
        return f"{self.seconds:.2f} s ({self.cpu_seconds:.2f} s of CPU), {self.megabytes:.0f} MB"


def measure(name, *arguments, repeats=1, before=None, **variables):
    """Run Python with these arguments, and return the cost of the median run."""
    costs = []
    for _ in range(repeats):
        if before:
            before()
        command = [sys.executable, "-c", METER, sys.executable, *map(str, arguments)]
        done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        costs.append(Cost(*map(float, done.stdout.split())))
    cost = sorted(costs)[len(costs) // 2]
    print(f"{name}: {cost}", flush=True)
    return cost


def compile_bytecode():
    """Do as an installer does. If Python may write no bytecode, it would compile at each start."""
    compileall.compile_dir(Path(__file__).parents[1] / "ddlearn", quiet=1)


def ours(*arguments):
    return "-m", "ddlearn", *arguments


def calling(function, *arguments):
    code = f"from benchmarks.end_to_end import *; {function.__name__}(*sys.argv[1:])"
    return "-c", f"import sys; {code}", *arguments


def decode(path, threads=1):
    with av.open(str(path)) as file:
        stream = file.streams.video[0]
        stream.thread_type, stream.thread_count = "AUTO", int(threads)
        for _ in file.decode(stream):
            pass


def decode_cctv():
    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(decode, CCTV.glob("*/*.mp4")))


def peer_on_cctv():
    import pandas as pd
    import torch
    from sklearn.model_selection import StratifiedGroupKFold

    from benchmarks import peer

    table = pd.read_csv(CCTV / "groups.csv")
    torch.set_num_threads(1)
    peer.network()
    with ThreadPoolExecutor(CORES) as pool:
        features = list(pool.map(peer.features_of_file, (CCTV / path for path in table["path"])))
    folds = StratifiedGroupKFold(5).split(table, table["label"], table["group"])
    peer.accuracy(features, table["label"], folds)


def time_evaluate(folder, with_peer):
    store = folder / "cctv.zarr"
    job = ("evaluate", CCTV, "--labels", CCTV / "groups.csv", "--splits", "folds:5")
    floor = measure("decoding CCTV", *calling(decode_cctv), repeats=3)
    empty = {"before": lambda: shutil.rmtree(store, ignore_errors=True), "repeats": 3}
    cost = measure("evaluate", *ours(*job, "--store", store), **empty)
    print(f"  evaluate / decoding: {cost.seconds / floor.seconds:.2f}")
    if with_peer:
        peer = measure("the peer", *calling(peer_on_cctv))
        print(f"  peer / evaluate: {peer.seconds / cost.seconds:.2f}")


def cctv_model(folder):
    options = ("--labels", CCTV / "groups.csv", "--store", folder / "cctv.zarr")
    measure("fit", *ours("fit", CCTV, folder / "cctv.model", *options))
    return folder / "cctv.model"


def frames_at_720p():
    for path in itertools.cycle(sorted(CCTV.glob("*/*.mp4"))):
        with av.open(str(path)) as file:
            if (file.streams.video[0].height, file.streams.video[0].width) == (720, 1280):
                yield from file.decode(video=0)


def write_minute(path):
    """Encode CCTV's 720p clips, one after another, with x264's defaults."""
    with av.open(str(path), "w") as file:
        stream = file.add_stream("libx264", rate=RATE, width=1280, height=720)
        stream.thread_type = "AUTO"
        for index, frame in enumerate(itertools.islice(frames_at_720p(), 60 * RATE)):
            fresh = av.VideoFrame.from_ndarray(frame.to_ndarray(format="yuv420p"), "yuv420p")
            fresh.pts = index
            file.mux(stream.encode(fresh))
        file.mux(stream.encode(None))


def write_repeated(minute, path, times, seconds=60):
    with av.open(str(path), "w") as file:
        stream = None
        for turn in range(times):
            with av.open(str(minute)) as source:
                stream = stream or file.add_stream_from_template(source.streams.video[0])
                for packet in (p for p in source.demux(video=0) if p.dts is not None):
                    shift = round(seconds * turn / packet.time_base)
                    packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                    packet.stream = stream
                    file.mux(packet)


def time_scan(folder):
    model, one, ten = cctv_model(folder), folder / "1-minute.mp4", folder / "10-minutes.mp4"
    if not ten.exists():
        write_videos(one, ten)
    floors = [measure(f"decoding on {n} threads", *calling(decode, ten, n)) for n in (CORES, 0)]
    short = measure("scan, 1 minute", *ours("scan", model, one, "--events"))
    long = measure("scan, 10 minutes", *ours("scan", model, ten, "--events"))
    print(f"  scan / decoding: {long.seconds / min(floors).seconds:.2f}")
    print(f"  memory, 10 minutes / 1: {long.megabytes / short.megabytes:.2f}")


def write_videos(one, ten):
    write_minute(one)
    write_repeated(one, ten, 10)


def fit_generated(folder, count):
    import ddlearn

    frames, labels = ddlearn.generated.clips(per_class=int(count) // 6, shape=(8, 16, 16))
    clips = ddlearn.ingest(frames, Path(folder, f"{count}.zarr"), labels=labels)
    ddlearn.fit(clips).save(Path(folder, f"{count}.model"))


def time_predict(folder):
    model, file = cctv_model(folder), min(CCTV.glob("*/*.mp4"), key=lambda p: p.stat().st_size)
    typical = sorted(CCTV.glob("*/*.mp4"), key=lambda path: path.stat().st_size)[150]
    floor = measure("imports", "-c", "import numpy, numba, cv2, av", repeats=9)
    for name, path in (("smallest", file), ("median", typical)):
        cost = measure(f"predict, {name} file", *ours("predict", model, path), repeats=9)
        print(f"  predict / imports: {cost.seconds / floor.seconds:.2f}")
    shutil.rmtree(folder / "no-kernels", ignore_errors=True)
    cold = {"NUMBA_CACHE_DIR": str(folder / "no-kernels")}
    measure("predict, with no compiled kernel", *ours("predict", model, typical), **cold)

    costs = []
    for count in (360, 36_000):
        if not (model := folder / f"{count}.model").exists():
            measure(
                f"ingest and fit, {count:,} generated clips", *calling(fit_generated, folder, count)
            )
        inputs = folder / "360.zarr"
        costs.append(
            [
                measure(
                    f"model of {count:,}, {name}", *ours("predict", model, path), repeats=5
                ).seconds
                for name, path in (("one file", typical), ("360 stored clips", inputs))
            ]
        )
    print("  36,000 / 360:", *(f"{large / small:.2f}" for small, large in zip(*costs, strict=True)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=["evaluate", "peer", "scan", "predict"])
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    compile_bytecode()
    if {"evaluate", "peer"} & set(arguments.parts):
        time_evaluate(arguments.folder, "peer" in arguments.parts)
    if "scan" in arguments.parts:
        time_scan(arguments.folder)
    if "predict" in arguments.parts:
        time_predict(arguments.folder)


if __name__ == "__main__":
    main()
