"""How late `watch` announces events, and whether its memory grows. The footage is generated.

    python -m benchmarks.watching FOLDER delay
    python -m benchmarks.watching FOLDER memory [HOURS]

FOLDER keeps the models. The delay is also measured over RTSP if `mediamtx` is on the path.
"""

import json
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import av
import numpy as np
import psutil

import ddlearn
from tests.feeds.cameras import broadcast, http_camera, paced, publish, rtsp_server
from tests.sources.files import encode

AS_A_CAMERA = {"options": {"bf": "0", "g": "20"}}
MODELS = ("events", "normal", "clips")


def prepare(folder):
    if (folder / "feed.mp4").exists():
        return
    events = ddlearn.generated.recordings(folder / "marked", count=3)
    ddlearn.fit(folder / "marked", events=events, store=folder / "a.zarr").save(folder / "events")
    ddlearn.generated.recordings(folder / "usual", count=3, labels=())
    ddlearn.fit(folder / "usual", normal=True, store=folder / "b.zarr").save(folder / "normal")
    clips, labels = [], []
    for row in events.itertuples():
        frames, first = frames_of(folder / "marked" / row.file), round(10 * row.start)
        clips += [frames[first : first + 12], frames[first - 12 : first]]
        labels += [row.label, "nothing"]
    ddlearn.fit(ddlearn.ingest(clips, folder / "clips.zarr", labels=labels)).save(folder / "clips")
    ddlearn.generated.recordings(folder / "new", count=1, seconds=64, seed=1)
    encode(folder / "feed.mp4", frames_of(folder / "new" / "00.mp4"), rate=10, **AS_A_CAMERA)


def frames_of(video):
    with av.open(video) as file:
        return np.array([frame.to_ndarray(format="rgb24") for frame in file.decode(video=0)])


def delays(model, url, sent):
    """Return each state's delays: behind the footage that it needed, and behind the event."""
    found = {"began": [], "ended": []}
    for notice in ddlearn.watch(model, url, wait=5):
        moment = notice["start" if notice["state"] == "began" else "end"]
        if notice["position"] < 63:  # the others waited for the end of the feed
            found[notice["state"]].append((sent[-1] - notice["position"], sent[-1] - moment))
    return found


def over_http(model, folder):
    sent = []

    def pieces():
        for seconds, data in paced(broadcast(folder / "feed.mp4")):
            sent.append(seconds + 0.1)
            yield data

    with http_camera(lambda _: (404, {}, []) if sent else (200, {}, pieces())) as url:
        return delays(model, url, sent)


def over_rtsp(model, folder):
    sent = []
    with rtsp_server(folder) as (url, log):
        times = (seconds + 0.1 for seconds in paced(publish(folder / "feed.mp4", url, log)))
        threading.Thread(target=sent.extend, args=[times]).start()
        return delays(model, url, sent)


def delay(folder):
    print("| model | over | state | count | after its evidence | after the start or end |")
    for name in MODELS:
        model = ddlearn.load_model(folder / name)
        list(ddlearn.watch(model, frames_of(folder / "feed.mp4")[:20]))  # compiles the kernels
        for route in [over_http, over_rtsp][: 1 + bool(shutil.which("mediamtx"))]:
            for state, pairs in route(model, folder).items():
                cells = [f"{np.median(x):.1f}, at most {max(x):.1f}" for x in np.transpose(pairs)]
                row = [name, route.__name__[-4:], state, str(len(pairs)), *cells]
                print(f"| {' | '.join(row)} |", flush=True)


def memory(folder, hours="10"):
    """Pipe in ten minutes again and again: a lively minute, and nine of a still picture."""
    piece = folder / "ten-minutes.mp4"
    if not piece.exists():
        frames = frames_of(folder / "feed.mp4")
        encode(piece, frames[np.arange(6000).clip(max=len(frames) - 1)], rate=10, **AS_A_CAMERA)
    command = [sys.executable, "-m", "ddlearn", "watch", folder / "normal", "-", "--json"]
    print("| hours piped | MiB resident | seconds of CPU |")
    with (folder / "notices").open("w") as notices:
        process = psutil.Popen(command, stdin=subprocess.PIPE, stdout=notices)
        for frame, (_, data) in enumerate(broadcast(piece, repeats=round(6 * float(hours))), 1):
            process.stdin.write(data)
            if frame % 36_000 == 0:
                resident, cpu = process.memory_info().rss / 2**20, sum(process.cpu_times()[:2])
                print(f"| {frame // 36_000} | {resident:.1f} | {cpu:.0f} |", flush=True)
        process.stdin.close()
        process.wait()
    last = json.loads((folder / "notices").read_text().splitlines()[-1])
    print(f"{last['id']} events, the last at {last['start']:.0f} s")


if __name__ == "__main__":
    home, job, *rest = sys.argv[1:]
    prepare(Path(home).resolve())
    {"delay": delay, "memory": memory}[job](Path(home).resolve(), *rest)
