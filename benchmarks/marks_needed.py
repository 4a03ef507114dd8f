"""How a detector improves with the number of marked events, on the falls.

    python -m benchmarks.marks_needed WORK

WORK keeps the index, and DDLEARN_DATA names the data. Each block of 12 recordings is tested by
detectors that were trained on a few recordings, of one fall each, drawn from the other blocks.
"""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import ddlearn


def main(work):
    falls = Path(os.environ["DDLEARN_DATA"], "falls")
    videos = ddlearn.index(falls / "videos", Path(work, "falls.zarr"))
    table, rng = pd.read_csv(falls / "events.csv"), np.random.default_rng(0)
    blocks = np.split(np.arange(len(table)), 4)
    draws = [rng.permutation(np.setdiff1d(table.index, block)) for block in blocks]
    for count in (2, 4, 8, 16):
        found = false = 0
        for block, draw in zip(blocks, draws, strict=True):
            detector = ddlearn.fit(videos, events=table.iloc[np.sort(draw[:count])])
            counts = ddlearn.evaluate(videos, events=table.iloc[block], model=detector).events
            found, false = found + counts["found"], false + counts["false_alarms"]
        print(f"{count} marked: {found} of {len(table)} found, {false} false alarms", flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
