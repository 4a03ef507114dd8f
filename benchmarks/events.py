"""How well detectors and search do on real recordings, through the public API and its defaults.

    python -m benchmarks.events WORK falls ped2 room textures search warm_search
    python -m benchmarks.events WORK planted --planted FOLDER

WORK keeps the indexes, and DDLEARN_DATA names the data. The planted FOLDER holds recordings with
clips pasted in: `train/`, `test/`, `train.csv`, and `pasted.csv` with every clip's times and box.
"""

import argparse
import os
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import ddlearn
from benchmarks.footage import pasted, read, write

DATA = Path(os.environ.get("DDLEARN_DATA", "."))


def during(events, file, start, end):
    return events[(events["file"] == file) & (events["start"] < end) & (start < events["end"])]


def falls(work, _):
    videos = ddlearn.index(DATA / "falls/videos", work / "falls.zarr")
    print(ddlearn.evaluate(videos, events=DATA / "falls/events.csv", splits="folds:4"))


def planted(work, folder):
    detector = ddlearn.fit(folder / "train", events=folder / "train.csv", store=work / "train.zarr")
    events = detector.events(ddlearn.index(folder / "test", work / "test.zarr"))
    clips = pd.read_csv(folder / "pasted.csv").query("file.str.startswith('test')")
    alarms = [during(events, clip.file, clip.start, clip.end) for clip in clips.itertuples()]
    is_event = clips["label"].isin(detector.classes).to_numpy()
    is_alarm = np.array([len(own) > 0 for own in alarms])
    inside = sum(
        0 <= alarm.x + alarm.width / 2 - clip.x <= clip.width
        and 0 <= alarm.y + alarm.height / 2 - clip.y <= clip.height
        for clip, own in zip(clips.itertuples(), alarms, strict=True)
        for alarm in own.itertuples()
    )
    found, spared = is_alarm[is_event], ~is_alarm[~is_event]
    print(
        f"{found.sum()} of {len(found)} events found, {spared.sum()} of {len(spared)} others spared"
    )
    print(f"balanced accuracy {(found.mean() + spared.mean()) / 2:.1%}")
    print(f"{inside} of {len(events)} boxes have their middle in the pasted clip")


def ped2(work, _):
    detector = ddlearn.fit(DATA / "ped2/normal", normal=True, store=work / "normal.zarr")
    detector.events(ddlearn.index(DATA / "ped2/test", work / "ped2.zarr"), scores=work / "ped2.csv")
    steps, masks = pd.read_csv(work / "ped2.csv"), np.load(DATA / "ped2/masks.npz")
    truth, scores, near = [], [], []
    for row in pd.read_csv(DATA / "ped2/test.csv").itertuples():
        own, mask = steps[steps["file"] == row.file], masks[Path(row.file).stem]
        times = (np.arange(len(mask)) + 0.5) / 10
        truth += list((row.start < times) & (times < row.end))
        scores += list(own["score"].to_numpy()[(times / 0.4).astype(int)])
        for step in own[own["time"].between(row.start, row.end)].itertuples():
            y, x = np.nonzero(mask[min(int(step.time * 10), len(mask) - 1)])
            if len(y):
                near.append(np.hypot(x - step.x, y - step.y).min() <= mask.shape[1] / 10)
    print(f"frame AUC {roc_auc_score(truth, scores):.1%}, peak near the mask {np.mean(near):.1%}")


def texture_clips():
    """Four seconds of each texture, at a small size."""
    for path in sorted(DATA.glob("textures/*/*")):
        frames, rate = read(path, end=4, size=(144, 176))
        yield path.parent.name, (frames, rate)


def room(work, _):
    """Leave each hour out. Paste each texture into its first minutes, a quarter of the width."""
    hours, clips = ddlearn.index(DATA / "room", work / "room.zarr"), dict(texture_clips())
    rng = np.random.default_rng(1)
    for hour in hours.files:
        left_out = pd.DataFrame({"file": [hour], "label": "left out"})
        detector = ddlearn.fit(hours, normal=True, per_hour=1, events=left_out)
        alarms = detector.events(ddlearn.index(DATA / "room" / hour, work / "room.zarr"))
        frames, rate = read(DATA / "room" / hour, end=12 * len(clips))
        for number, clip in enumerate(clips.values()):
            box = (rng.integers(96), rng.integers(40), 32, 24)
            frames = list(pasted(frames, rate, *clip, 12 * number + 4, 4, box))
        events = detector.events(file := str(write(work / "pasted.mp4", frames, rate)))
        found = [
            name
            for n, name in enumerate(clips)
            if len(during(events, file, 12 * n + 4, 12 * n + 8))
        ]
        print(
            f"{hour}: {len(alarms)} alarms; found {len(found)} of {len(clips)}: {', '.join(found)}"
        )


def textures(work, _):
    """Train on five seconds. Paste each other texture into the next five, for two seconds."""
    clips, rng = dict(texture_clips()), np.random.default_rng(1)
    for name in ("waves", "straw"):
        frames, rate = read(next(DATA.glob(f"textures/{name}/*")))
        first, second = frames[: len(frames) // 2], frames[len(frames) // 2 :]
        detector = ddlearn.fit(
            write(work / f"{name}.mp4", first, rate), normal=True, store=work / f"{name}.zarr"
        )
        alarms, found = len(detector.events(write(work / "second.mp4", second, rate))), []
        for other in sorted(clips.keys() - {name}):
            box = (rng.integers(264), rng.integers(216), 88, 72)
            file = write(
                work / "pasted.mp4", pasted(second, rate, *clips[other], 1.5, 2, box), rate
            )
            found += [other] * (len(during(detector.events(file), str(file), 1.5, 3.5)) > 0)
        print(
            f"{name}: {alarms} alarms; found {len(found)} of {len(clips) - 1}: {', '.join(found)}"
        )


def search(work, _):
    """Take each fall in turn as the example."""
    videos = ddlearn.index(DATA / "falls/videos", work / "falls.zarr")
    table, right = pd.read_csv(DATA / "falls/events.csv"), []
    for fall in table.itertuples():
        example = {"like": DATA / "falls/videos" / fall.file, "start": fall.start, "end": fall.end}
        hits = ddlearn.search(videos, **example, n=20)
        hits = hits[hits["file"] != fall.file].head(5)
        right += [len(during(table, hit.file, hit.start, hit.end)) > 0 for hit in hits.itertuples()]
    print(f"{sum(right)} of {len(right)} top hits in other videos are falls")


def warm_search(work, _):
    """Search six hours for each hour's liveliest two seconds."""
    hours, seconds = ddlearn.index(DATA / "room", work / "room.zarr"), []
    for hour in [hours.files[0], *hours.files]:
        start = max(0.4 * hours.cells(hour)["activity"].values.argmax() - 1, 0)
        began = time.perf_counter()
        ddlearn.search(hours, like=DATA / "room" / hour, start=start, end=start + 2)
        seconds.append(round(time.perf_counter() - began, 2))
    print(f"seconds for each example, after a first search: {seconds[1:]}")


if __name__ == "__main__":
    jobs = {
        job.__name__: job for job in (falls, planted, ped2, room, textures, search, warm_search)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("jobs", nargs="+", choices=jobs)
    parser.add_argument("--planted", type=Path)
    arguments = parser.parse_args()
    arguments.work.mkdir(exist_ok=True)
    for name in arguments.jobs:
        print(f"== {name}", flush=True)
        jobs[name](arguments.work, arguments.planted)
