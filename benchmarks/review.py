"""How far 30 decisions on the review page go, and how quick the page is with 100 hours.

    python -m benchmarks.review decisions INDEX [RUNS]   # INDEX: of DDLEARN_DATA/falls/videos
    python -m benchmarks.review times INDEX [HOURS]      # any index; needs Chromium

Neither changes INDEX.
"""

import os
import shutil
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import ddlearn
from ddlearn.detection.counting import count_events, tracks_of
from ddlearn.recordings.catalog import read_catalog, save_catalog
from ddlearn.recordings.marks import read_marks
from ddlearn.reviewing.queues import CONTEXT, QueueEntry, is_open
from ddlearn.reviewing.workbench import Workbench
from ddlearn.sources.labels.options import Columns

DECISIONS, RETRAIN_EVERY = 30, 5
RANDOM_SECONDS = 1.2  # the shortest alarm


def from_queue(bench, rng):
    return bench.queue()[0]


def at_random(bench, rng):
    recordings, annotations = list(bench.recordings.values()), bench.editor.read()
    lengths = np.array([one.seconds for one in recordings])
    while True:
        own = recordings[rng.choice(len(recordings), p=lengths / lengths.sum())]
        start = rng.uniform(0, own.seconds - RANDOM_SECONDS)
        candidate = QueueEntry(own.key, start, start + RANDOM_SECONDS, "random")
        if is_open(candidate, annotations.marked(own)):
            return candidate


def decide(bench, candidate, truth, label):
    """Watch a candidate with its context. Mark a new fall that shows there, or else reject it."""
    own = bench.recordings[candidate.recording]
    shown = max(candidate.start - CONTEXT, 0), min(candidate.end + CONTEXT, own.seconds)
    known = bench.editor.read().marked(own).marks
    falls = [m for m in truth[own.key].marks if m.start < shown[1] and shown[0] < m.end]
    if falls and not known:
        bench.editor.decide(own.key, label, falls[0].start, falls[0].end, watched=[shown])
    else:
        bench.editor.decide(own.key, None, candidate.start, candidate.end, watched=[shown])


def play(source, choose, seed):
    with tempfile.TemporaryDirectory() as folder:
        index = ddlearn.index(shutil.copytree(source, Path(folder, "falls.zarr")))
        table = Path(os.environ["DDLEARN_DATA"], "falls", "events.csv")
        truth = {m.recording.key: m for m in read_marks(table, index._recordings, Columns())[0]}
        bench, rng = Workbench(index, None, [], None), np.random.default_rng(seed)
        (label,) = bench.editor.add_classes(["fall"])
        for number in range(1, DECISIONS + 1):
            bench.background.wait()
            decide(bench, choose(bench, rng), truth, label)
            cpu = time.process_time()
            # A random queue has no use for the models on the way.
            if number == DECISIONS or (choose is from_queue and number % RETRAIN_EVERY == 0):
                bench.retrain()
        bench.background.wait("train")
        cpu = time.process_time() - cpu
        bench.background.wait()
        bench.background.close()
        assert not bench.background.problems, bench.background.problems
        scores = [bench.scan.scores[key].values for key in truth]
        tracks = tracks_of(list(truth.values()), ["fall"], scores)
        annotations = bench.editor.read()
        unseen = [t for t in tracks if not annotations.marked(t.marked.recording).marks]
        every, rest = (count_events(some, intervals=False) for some in (tracks, unseen))
        print(
            f"{choose.__name__:10}  marked {len(tracks) - len(unseen):2}  "
            f"found {every['found']} of {every['marked']}, "
            f"{rest['found']} of the {rest['marked']} never shown  "
            f"false alarms {every['false_alarms']}  "
            f"unmarked time under alarm {every['time_under_alarm']:.1%}  "
            f"last training {cpu:.1f} s of CPU",
            flush=True,
        )


def decisions(source, runs=5):
    play(source, from_queue, 0)  # it draws nothing at random
    for seed in range(int(runs)):
        play(source, at_random, seed)


def repeated(source, target, hours):
    """Make an index of that many hours, by linking to the same recordings over and over."""
    store = ddlearn.index(shutil.copytree(source, target))._store
    first = read_catalog(store)
    catalog = list(first)
    while sum(line.seconds for line in catalog) < 3600 * hours:
        line, number = first[len(catalog) % len(first)], catalog[-1].number + 1
        folders = (target / "recordings" / str(n) for n in (line.number, number))
        shutil.copytree(*folders, copy_function=os.link)
        catalog.append(replace(line, number=number, id=f"{number}-{line.id}"))
    save_catalog(store, catalog)
    return sum(line.seconds for line in catalog) / 3600


def times(source, hours=100):
    from playwright.sync_api import sync_playwright

    def timed(name, action, condition):
        started, cpu = time.perf_counter(), time.process_time()
        action()
        page.wait_for_function(f"() => {condition}", timeout=0)
        wall, cpu = time.perf_counter() - started, time.process_time() - cpu
        print(f"{name:38} {wall:7.2f} s, {cpu:7.2f} s of the server's CPU", flush=True)

    video = "document.querySelector('video')"
    shown = f"{video}.readyState >= 2 && !{video}.seeking"
    queue, jobs = "document.querySelector('#queue')", "document.body.dataset.jobs"
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        store = Path(folder, "long.zarr")
        print(f"{repeated(source, store, float(hours)):.0f} hours, load {os.getloadavg()[0]:.1f}")
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(
            bypass_csp=True
        )
        ddlearn.review  # noqa: B018 (importing is not timed)
        started = time.perf_counter()
        with ddlearn.review(store, browser=False) as served:
            print(f"{'serve':38} {time.perf_counter() - started:7.2f} s")
            drawn = "document.querySelector('#timeline').dataset.recording"
            timed(
                "open, to a picture and a timeline",
                lambda: page.goto(served.url),
                f"{shown} && {drawn}",
            )
            timed("then to a queue", lambda: None, f"{queue}.children.length")
            for share in (0.7, 0.3, 0.9):
                width = page.locator("#timeline").bounding_box()["width"]
                where = {"x": share * width, "y": 10}
                timed(
                    "seek, while it scans", partial(page.click, "#timeline", position=where), shown
                )
            timed(
                "then to a first unusual stretch",
                lambda: None,
                f"{queue}.textContent.includes('unusual')",
            )
            bench = served._site.bench
            (label,) = bench.editor.add_classes(["event"])
            for number, one in enumerate(bench.queue()[:DECISIONS]):
                around = [(one.start - CONTEXT, one.end + CONTEXT)]
                own = label if number % 2 else None  # arbitrary labels are the slowest to learn
                bench.editor.decide(one.recording, own, one.start, one.end, watched=around)
            figures = "document.querySelector('#figures td')"
            timed("retrain on 30 decisions, to figures", lambda: page.click("#retrain"), figures)
            timed("then to scan everything", lambda: None, f"{jobs} === ''")
            started = time.perf_counter()
            bench.queue()
            print(f"{'rank the queue':38} {time.perf_counter() - started:7.2f} s")


if __name__ == "__main__":
    {"decisions": decisions, "times": times}[sys.argv[1]](*sys.argv[2:])
