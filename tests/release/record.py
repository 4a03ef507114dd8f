"""Record what a release offers and answers, for test_release.py to hold later ones to.

With that release installed:  python -m tests.release.record tests/release/VERSION.zip
"""

import contextlib
import inspect
import io
import json
import shutil
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
import typer.main

import ddlearn
from ddlearn.cli import app
from ddlearn.descriptors.identity import key_of

PREPARATION = {"skip_frames": 1, "fps": 20, "frames": 14, "short_side": 24, "crop": "center:24x24"}
MODELS = {
    "paper": {"preset": "paper", "settings": {"lds_order": 3}},
    "best": {"preset": "best"},
    "joint": {"method": "joint", "preset": "paper", "settings": {"n_words": 4, "n_regions": 3}},
}
QUICK = ("--preset", "paper", "--descriptors", "lbp,phog")
INTERNAL = {
    "Clips.store",
    "Clips.catalog",
    "Clips.slots",
    "Clips.items",
    "Clips.of",
    "Clips.at",
    "Clips.column",
    "Clips.columns",
    "Clips.footage",
    "Detector.find",
    "Martin.at_one_size",
    "Model.find",
    "Model.predict_records",
    "Model.scan_records",
    "Result.held_out",
    "Result.wording",
    "Result.gather",
}


def parameters(function):
    found = inspect.signature(function).parameters.values()
    return [[p.name, p.kind.name, None if p.default is p.empty else repr(p.default)] for p in found]


def names():
    """Every public name, with its parameters if it can be called."""
    found = {}
    for module in (ddlearn, ddlearn.descriptors, ddlearn.metrics, ddlearn.generated):
        for name in module.__all__:
            value = getattr(module, name)
            made_by_users = hasattr(value, "get_params") or hasattr(value, "version")
            is_called = inspect.isfunction(value) or made_by_users
            found[f"{module.__name__}.{name}"] = parameters(value) if is_called else None
            if inspect.isclass(value):
                own = [vars(kind) for kind in value.__mro__ if "ddlearn" in kind.__module__]
                for member in set().union(*own, getattr(value, "__dataclass_fields__", ())):
                    if member[0] != "_" and f"{name}.{member}" not in INTERNAL:
                        held = getattr(value, member, None)
                        is_ours = inspect.isfunction(held) and "ddlearn" in held.__module__
                        found[f"{name}.{member}"] = parameters(held) if is_ours else None
    return found


def flags():
    found = {}
    for name, command in typer.main.get_command(app).commands.items():
        for p in command.params:
            if p.param_type_name == "option":
                found |= {f"{name} {flag}": repr(p.default) for flag in p.opts + p.secondary_opts}
    return found


def keys():
    d = ddlearn.descriptors
    plain = [getattr(d, name) for name in d.__all__ if hasattr(getattr(d, name), "version")]
    varied = {
        "Martin 5": d.Martin(5),
        "LBP line": d.LBP("line"),
        "Flow 1": d.Flow(grid=1),
        "HOGLBP 48": d.HOGLBP(size=48),
    }
    return {k: key_of(v) for k, v in ({kind.__name__: kind() for kind in plain} | varied).items()}


def json_keys(videos, folder):
    """The paths of the keys in what each command prints."""
    store, model, file = folder / "cli.zarr", folder / "cli.model", min(videos.glob("*/*"))
    result, table = folder / "result.json", folder / "labels.csv"
    table.write_text(f"id,label\n{file.parent.name}/{file.name},{file.parent.name}\n")
    commands = [
        ("ingest", videos, store, "--size", "24x24", "--frames", 8),
        ("compile", videos, folder / "cut.zarr", "--per-video", 1, "--clip-size", 8),
        ("distances", store, *QUICK),
        ("evaluate", store, "--trials", 1, "--save", result, *QUICK),
        ("compare", result, result),
        ("fit", store, model, *QUICK),
        ("predict", model, file, "--neighbors", 1),
        ("scan", model, file),
        ("neighbors", store, file, *QUICK),
        ("info", store),
        ("features", store, folder / "features.npy"),
        ("scan", model, file, "--events", "--threshold", 0),
        ("explore", store),
        ("label", store, table),
        *commands_on_recordings(folder),
    ]
    found = set()
    for command in commands:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            app([*map(str, command), "--json"], standalone_mode=False)
        found |= set(paths_in(json.loads(printed.getvalue()), command[0]))
    return sorted(found)


def commands_on_recordings(folder):
    videos, index, model = folder / "long", folder / "long.zarr", folder / "long.model"
    events = ddlearn.generated.recordings(videos, count=2, seconds=16)
    events.to_csv(table := folder / "events.csv", index=False)
    return [
        ("index", videos, index),
        ("fit", index, model, "--events", table),
        ("evaluate", index, "--events", table, "--model", model),
        ("scan", model, index, "--events"),
        ("search", index, "--like", min(videos.glob("*.mp4"))),
    ]


def paths_in(value, path):
    yield path
    if isinstance(value, list):
        for item in value:
            yield from paths_in(item, f"{path}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from paths_in(item, f"{path}.{key}")


def write_videos(folder):
    frames, labels = ddlearn.generated.clips(per_class=4, shape=(24, 36, 48))
    for number in (0, 1, 2, 3, 16, 17, 18, 19):
        path = folder / labels[number] / f"{number}.{'avi' if number % 2 else 'mp4'}"
        path.parent.mkdir(parents=True, exist_ok=True)
        writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 25, (48, 36))
        for frame in frames[number]:
            writer.write(np.dstack([frame // 2, frame, 255 - frame // 3]))
        writer.release()


def main(archive):
    with tempfile.TemporaryDirectory() as kept, tempfile.TemporaryDirectory() as scratch:
        kept, scratch = Path(kept), Path(scratch)
        write_videos(kept / "videos")
        files = sorted(kept.glob("videos/*/*"))
        clips = ddlearn.ingest(kept / "videos", scratch / "clips.zarr", **PREPARATION)
        record = {
            "names": names(),
            "flags": flags(),
            "keys": keys(),
            "json_keys": json_keys(kept / "videos", scratch),
            "frame_sums": clips.frames.values.sum(axis=(2, 3)).tolist(),
            "confidences": {},
        }
        for kind, choices in MODELS.items():
            model = ddlearn.fit(clips.select([0, 1, 2, 4, 5, 6]), **choices)
            model.save(kept / f"{kind}.model")
            record["confidences"][kind] = model.predict_proba(files).tolist()
        (kept / "record.json").write_text(json.dumps(record))
        shutil.make_archive(archive.removesuffix(".zip"), "zip", kept)


if __name__ == "__main__":
    main(sys.argv[1])
