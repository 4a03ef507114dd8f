"""What `explore` finds of things planted in real footage, and what it costs at scale.

    DDLEARN_DATA=... python -m benchmarks.exploring FOLDER planted [--set weizmann]
    DDLEARN_DATA=... python -m benchmarks.exploring FOLDER swapped [--set traffic]
    python -m benchmarks.exploring FOLDER scale [--clips 100000]

FOLDER keeps the stores. Seeds from 0 are for the report: choose settings with --first-seed 100.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from itertools import cycle, islice
from pathlib import Path

import av
import numpy as np

import ddlearn
from benchmarks import growth
from benchmarks.labelling import ingested

COPIES, STRANGERS, TOP = 20, 5, 15
ALTERATIONS = ["re-encoded", "rescaled", "brightened", "trimmed", "all"]


def write_altered(source, target, kind, rng, most_frames=None):
    """Encode a video again as H.264, at its own size and rate unless `kind` says otherwise."""
    with av.open(source) as video:
        rate = video.streams.video[0].average_rate
        frames = [f.to_ndarray(format="rgb24") for f in islice(video.decode(video=0), most_frames)]
    if kind == "cropped":
        top, left = (side // 4 for side in frames[0].shape[:2])
        frames = [frame[top:-top, left:-left] for frame in frames]
    if kind in ("trimmed", "all"):
        start, end = np.ceil(rng.uniform(0.02, 0.1, 2) * len(frames)).astype(int)
        frames = frames[start:-end]
    gain, lift = rng.uniform((1, 15), (1.25, 35)) if kind in ("brightened", "all") else (1, 0)
    levels = (gain * np.arange(256) + lift).clip(0, 255).astype(np.uint8)
    scale = rng.uniform(0.5, 0.75) if kind in ("rescaled", "all") else 1
    options = {"crf": "32" if kind == "re-encoded" else "23", "preset": "veryfast", "threads": "1"}
    with av.open(target, "w") as video:
        stream = video.add_stream("libx264", rate=rate, options=options)
        stream.height, stream.width = (int(scale * side / 2) * 2 for side in frames[0].shape[:2])
        for frame in frames:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(levels[frame], "rgb24")))
        video.mux(stream.encode())


def plant(name, folder, seeds):
    """Fill a folder with a set's videos, 20 copies for each seed, and the textures."""
    data = Path(os.environ["DDLEARN_DATA"])
    videos = sorted(data.glob(f"{name}/*/*.[am][vp][i4]"))
    folder.mkdir(parents=True)
    for video in videos:
        shutil.copy(video, folder / f"real-{video.name}")
    for seed in seeds:
        rng = np.random.default_rng(seed)
        for video, kind in zip(rng.choice(videos, COPIES, replace=False), cycle(ALTERATIONS)):
            write_altered(video, folder / f"copy{seed}-{kind}~{video.name}.mp4", kind, rng)
    for video in data.glob("textures/*/*"):
        write_altered(video, folder / f"texture-{video.parent.name}.mp4", None, None, 50)
        write_altered(video, folder / f"crop-{video.parent.name}.mp4", "cropped", None, 50)


def original_of(id_):
    return "real-" + id_.partition("~")[2].removesuffix(".mp4") if "~" in id_ else id_


def planted(folder, name, first_seed):
    seeds, source = range(first_seed, first_seed + 3), folder / f"planted-{name}-{first_seed}"
    if not source.exists():
        plant(name, source, seeds)
    clips = ddlearn.ingest(source, source.with_suffix(".zarr"))

    def named(start):
        return [id_ for id_ in clips.ids if id_.startswith(start)]

    for seed in seeds:
        copies = named(f"copy{seed}-")
        for kind in ("texture", "crop"):
            strangers = np.random.default_rng(seed).permutation(named(kind))[:STRANGERS].tolist()
            found = ddlearn.explore(clips.select(named("real") + copies + strangers)).to_dict()
            hidden = sorted(set(strangers) - set(found["outliers"][:TOP]))
            print(
                f"seed {seed}: {STRANGERS - len(hidden)} {kind}s in the {TOP} oddest; not {hidden}"
            )
        sets = found["duplicates"]
        missed = [c for c in copies if not any({c, original_of(c)} <= set(ids) for ids in sets)]
        false = [ids for ids in sets if len(set(map(original_of, ids))) > 1]
        print(f"  {COPIES - len(missed)} of {COPIES} copies found; not {missed}")
        print(f"  {len(false)} sets that were not planted: {false}")
        print(f"  blank: {found['blank']}, frozen: {found['frozen']}")


def swapped(folder, name, first_seed):
    clips, shares = ingested(name, folder), []
    top = len(clips) // 6
    for seed in range(first_seed, first_seed + 10):
        rng, labels = np.random.default_rng(seed), clips.labels.tolist()
        wrong = rng.choice(len(clips), len(clips) // 10, replace=False)
        for position in wrong:
            labels[position] = rng.choice([c for c in clips.classes if c != labels[position]])
        doubtful = ddlearn.explore(clips.relabel(labels), seed=seed).doubtful["id"]
        shares.append(np.isin(clips.ids[wrong], doubtful[:top]).mean())
    print(f"Of {len(wrong)} swapped labels, the {top} most doubtful hold {np.mean(shares):.0%}")
    print("  by seed:", *(f"{share:.0%}" for share in shares))
    print(f"  with none swapped, {len(ddlearn.explore(clips).doubtful)} are doubted")


def scale(folder, count, descriptors):
    """Run the command in a fresh process. It describes only what the store lacks, and says so."""
    store, page = folder / f"generated-{count}.zarr", folder / f"generated-{count}.html"
    if not store.exists():
        growth.in_a_fresh_process(growth.ingest, store, count)  # or its memory would count below
    command = [sys.executable, "-m", "ddlearn", "explore", store, "--json", "--report", page]
    command += ["--descriptors", descriptors] if descriptors else []
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        found = json.load(process.stdout)
        usage = os.wait4(process.pid, 0)[2]
    print(
        f"{found['items']:,} generated clips: {time.perf_counter() - started:.0f} s, "
        f"{usage.ru_utime + usage.ru_stime:.0f} s of CPU, {usage.ru_maxrss / 2**20:.2f} GiB, "
        f"{len(found['duplicates'])} duplicate sets, a page of {page.stat().st_size / 1e6:.1f} MB"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("what", choices=["planted", "swapped", "scale"])
    parser.add_argument("--set", choices=["cctv", "weizmann", "traffic"])
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--clips", type=int, default=100_000)
    parser.add_argument("--descriptors")
    arguments = parser.parse_args()
    if arguments.what == "planted":
        planted(arguments.folder, arguments.set or "cctv", arguments.first_seed)
    elif arguments.what == "swapped":
        swapped(arguments.folder, arguments.set or "weizmann", arguments.first_seed)
    else:
        scale(arguments.folder, arguments.clips, arguments.descriptors)


if __name__ == "__main__":
    main()
