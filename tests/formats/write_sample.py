"""Write the generated sample of a new format version. Never rewrite that of a released one.

python -m tests.formats.write_sample tests/formats/VERSION.zip
"""

import contextlib
import json
import shutil
import sys
import tempfile
from pathlib import Path

import ddlearn
from ddlearn.recordings.catalog import read_catalog, save_catalog
from ddlearn.recordings.marks import read_marks
from ddlearn.reviewing.editing import Editor
from ddlearn.sources.labels.options import Columns
from tests.sources.files import encode

CHOICES = {
    "paper": {"preset": "paper", "settings": {"lds_order": 2}},
    "svm": {"preset": "best-0.1", "settings": {"classifier": "svm"}},
    "best": {"preset": "best"},
    "per_class": {
        "preset": "paper",
        "descriptors": ["lbp", "phog"],
        "settings": {"weighting": "per_class", "classifier": "logistic"},
    },
    "joint": {"method": "joint", "preset": "paper", "settings": {"n_words": 4, "n_regions": 3}},
}


def write_mixed(folder, frames, labels):
    """A store of videos that differ in size, length and rate, with colour and a table's columns."""
    lines = ["file,label,site"]
    with tempfile.TemporaryDirectory() as name, contextlib.chdir(name):
        for n, (clip, label) in enumerate(zip(frames, labels, strict=True)):
            encode(Path(f"{n}.mp4"), clip[: 12 - n, : 18 - 2 * n], rate=10 + 5 * n)
            lines.append(f"{n}.mp4,{label},site {n % 2}")
        Path("labels.csv").write_text("\n".join(lines))
        clips = ddlearn.ingest(".", folder / "mixed.zarr", labels="labels.csv", colour=True)
        ddlearn.label(clips, {"0.mp4": labels[-1]})
    clips = forget_paths(folder / "mixed.zarr")
    return summary_of(clips), labels_and_colour(clips)


def forget_paths(store):
    """A sample names no folder of the machine that made it."""
    clips = ddlearn.open_store(store)
    for item in clips.items:
        item.path = None
    for copy in ("catalog", "catalog-spare"):
        clips.store.save_record(copy, clips.catalog.to_dict() | {"home": None})
    return clips


def labels_and_colour(clips):
    """What format 3 added to stores of clips: corrections, and stills in colour."""
    colour = ddlearn.features(clips, descriptors="colour").values.sum(axis=1)
    return {"labels": clips.labels.tolist(), "colour_sums": colour.round(2).tolist()}


def write_recordings(folder):
    """An index with its videos and a review's marks, and a detector of each kind."""
    videos = folder / "recordings"
    table = ddlearn.generated.recordings(videos, count=2, seconds=16, size=(64, 64))
    index = ddlearn.index(videos, folder / "index.zarr")
    ddlearn.fit(index, events=table).save(folder / "events.model")
    ddlearn.fit(index, events=table, normal=True, per_hour=300).save(folder / "normal.model")
    editor_of(index).add_table(read_marks(table, index._recordings, Columns())[0])
    catalog = read_catalog(index._store)
    for line in catalog:
        line.path = line.id
    save_catalog(index._store, catalog)
    return recordings_in(folder)


def editor_of(index):
    return Editor(index._store.location, {one.key: one for one in index._recordings})


def recordings_in(folder):
    index = ddlearn.index(folder / "index.zarr")
    found = {
        "cells": [int(index.cells(file)["flow"].sum()) for file in index.files],
        "marks": list(editor_of(index).read().table(index._recordings)),
    }
    for kind in ("events", "normal"):
        events = ddlearn.load_model(folder / f"{kind}.model").events(index)
        found[kind] = events.round({"confidence": 2}).to_dict("records")
    return found


def summary_of(clips):
    return {
        "sizes": clips.sizes.tolist(),
        "sites": clips.metadata["site"].tolist(),
        "times": [clips.times(id_).tolist() for id_ in clips.ids],
        "colour_sums": [int(clips.read(id_, colour=True).sum()) for id_ in clips.ids],
        "feature_sums": ddlearn.features(clips, descriptors="jet")
        .values.sum(axis=1)
        .round(2)
        .tolist(),
    }


def main(archive):
    frames, labels = ddlearn.generated.clips(per_class=2, shape=(12, 18, 18))
    frames, labels = frames[[0, 1, 4, 5]], labels[[0, 1, 4, 5]]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        clips = ddlearn.ingest(frames, folder / "clips.zarr", labels=labels, groups=list("abcd"))
        expected = {
            "labels": labels.tolist(),
            "frame_sums": frames.sum(axis=(1, 2, 3)).tolist(),
            "distances": ddlearn.distances(clips, **CHOICES["paper"]).values.tolist(),
            "confidences": {},
            "recordings": write_recordings(folder),
        }
        expected["mixed"], expected["corrected"] = write_mixed(folder, frames, labels)
        for kind, choices in CHOICES.items():
            model = ddlearn.fit(clips, **choices)
            model.save(folder / f"{kind}.model")
            expected["confidences"][kind] = model.predict_proba(frames[:, ::-1, ::-1]).tolist()
        forget_paths(folder / "clips.zarr")
        (folder / "expected.json").write_text(json.dumps(expected))
        shutil.make_archive(archive.removesuffix(".zip"), "zip", folder)


if __name__ == "__main__":
    main(sys.argv[1])
