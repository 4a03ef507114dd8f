"""What reading a table of 100,000 rows costs, beside pandas' reading of the same file.

    python -m benchmarks.tables

The tables are generated. Each figure is the least CPU time of five runs, or one for xlsx. "read"
parses and checks the table; "events" also matches each row to a recording and makes an object of
it; "clips" makes each row an item of a listing, as `ingest` does before it decodes.
"""

import csv
import json
import tempfile
import time
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd

from ddlearn.sources.arrays import MemoryArray
from ddlearn.sources.entry import Entry, Listing
from ddlearn.sources.labels.events import read_events
from ddlearn.sources.labels.matching import apply_table
from ddlearn.sources.labels.options import Columns
from ddlearn.sources.labels.tables import read_table

ROWS = 100_000
MOST = 10  # times pandas' cost, for "read"
WITH_JSON = "label_studio.csv"  # pandas leaves its cells unparsed, so it is not held to MOST


def events():
    """Ten events in each of 10,000 recordings."""
    random = np.random.default_rng(0)
    for row in range(ROWS):
        start = round(row % 10 * 60 + random.uniform(0, 30), 3)
        end = round(start + random.uniform(1, 20), 3)
        yield f"day{row // 2000}/v{row // 10:05}.mp4", f"class {row % 7}", start, end


def clock(seconds):
    return f"00:{int(seconds // 60):02}:{seconds % 60:06.3f}"


def tables():
    plain = ["file", "label", "start", "end"]
    yield "labels.csv", plain[:2], [(f"v{n:06}.mp4", f"class {n % 7}") for n in range(ROWS)]
    yield "seconds.csv", plain, list(events())
    yield "clock.csv", plain, [(f, c, clock(a), clock(b)) for f, c, a, b in events()]
    yield "seconds.xlsx", plain, list(events())
    boris = ["Observation id", "Source", "Media duration (s)", "Subject", "Behavior"]
    boris += ["Behavior type", "Start (s)", "Stop (s)", "Media file name"]
    rows = [(f, f"player #1:{f}", 600, "hen", c, "STATE", a, b, f) for f, c, a, b in events()]
    yield "boris.csv", boris, rows
    regions = [(f, json.dumps([{"start": a, "end": b, "labels": [c]}])) for f, c, a, b in events()]
    yield "label_studio.csv", ["video", "label"], regions


def write(path, rows):
    if path.suffix == ".xlsx":
        workbook = openpyxl.Workbook(write_only=True)
        sheet = workbook.create_sheet()
        for row in rows:
            sheet.append(row)
        workbook.save(path)
    else:
        with path.open("w", newline="") as file:
            csv.writer(file).writerows(rows)


def least_seconds(work, runs):
    times = []
    for _ in range(runs):
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    return min(times)


def measure(path):
    is_workbook = path.suffix == ".xlsx"
    reader = MemoryArray(np.zeros((2, 8, 8), np.uint8))
    entries = [Entry(file, reader) for file in dict.fromkeys(read_table(path).files)]
    works = (
        lambda: (pd.read_excel if is_workbook else pd.read_csv)(path),
        lambda: read_table(path),
        lambda: read_events(path, entries, Columns()),
        lambda: apply_table(Listing(entries), read_table(path)),
    )
    return [least_seconds(work, 1 if is_workbook else 5) for work in works]


def main(folder):
    print("| table | pandas | read | events | clips |\n|---|--:|--:|--:|--:|")
    worst = 0
    for name, header, rows in tables():
        write(folder / name, [header, *rows])
        del rows
        theirs, *ours = measure(folder / name)
        cells = " | ".join(f"{seconds:.2f} s, {seconds / theirs:.1f}×" for seconds in ours)
        print(f"| {name} | {theirs:.3f} s | {cells} |", flush=True)
        if name != WITH_JSON:
            worst = max(worst, ours[0] / theirs)
    if worst > MOST:
        raise SystemExit(f"Reading cost {worst:.1f} times pandas', which is over {MOST}.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
