"""Weizmann's accuracy, and how much is called unknown, once the files are edited and compressed.

    DDLEARN_DATA=... python -m benchmarks.robustness FOLDER

Each person's clips are predicted by a model of the other eight, which saw only the originals.
"""

import argparse
import os
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pandas as pd

import ddlearn

# Every how many frames are kept, and the bars above and below, and to either side.
EDITS = {
    "half the rate": (2, 0, 0),
    "bars above and below": (1, 48, 0),
    "bars at the sides": (1, 0, 38),
}


def edited(source, target, every, above, beside):
    if target.exists():
        return target
    target.parent.mkdir(parents=True, exist_ok=True)
    with av.open(source) as video:
        frames = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)][::every]
    frames = np.pad(frames, [(0, 0), (above, above), (beside, beside), (0, 0)])
    with av.open(target, "w") as video:
        options = {"preset": "veryfast", "crf": "20", "threads": "1"}
        stream = video.add_stream("libx264", Fraction(25, every), options)
        stream.height, stream.width = frames.shape[1:3]
        for frame in frames:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        video.mux(stream.encode())
    return target


def main(source, folder):
    table = source / "groups.csv"
    ddlearn.fit(source, labels=table, store=folder / "originals.zarr")
    clips, answers = ddlearn.open_store(folder / "originals.zarr"), []
    for person in np.unique(clips.groups):
        model, unseen = ddlearn.fit(clips[clips.groups != person]), clips[clips.groups == person]
        versions = {"as they are": unseen} | {
            edit: [edited(source / i, folder / edit / f"{i}.mp4", *how) for i in unseen.ids]
            for edit, how in EDITS.items()
        }
        for edit, inputs in versions.items():
            found = model.predict_table(inputs)
            answers.append(found.assign(edit=edit, right=found["label"] == unseen.labels))
    counts = pd.concat(answers).groupby("edit", sort=False)[["right", "unknown"]].sum()
    print(f"Of {len(clips)} clips:\n{counts}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    main(Path(os.environ["DDLEARN_DATA"]) / "weizmann", parser.parse_args().folder)
