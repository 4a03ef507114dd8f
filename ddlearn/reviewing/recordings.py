"""The page for an index of recordings: what it can ask for, as JSON."""

import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ddlearn.cells.grid import STEP_SECONDS
from ddlearn.detection.alarms import confidence_of, level_of
from ddlearn.display import name_some
from ddlearn.errors import InputError
from ddlearn.recordings.annotations import TABLE_COLUMNS
from ddlearn.reviewing import queues
from ddlearn.reviewing.site import STATIC, Download
from ddlearn.reviewing.workbench import Workbench
from ddlearn.tables import write_table

_BINS = 1600  # about one for each pixel of a timeline
_MOST_ALARMS = 1000
_PLACE_SECONDS = 60
_SCORE_RANGE = 8  # on each side of 0: a confidence would flatten all that is far from it

Json = dict[str, Any]


class RecordingsSite:
    """A `Site` on which events are marked, and a detector is trained."""

    def __init__(self, bench: Workbench) -> None:
        self.bench = bench

    def page(self) -> str:
        """Return the HTML."""
        return (STATIC / "recordings.html").read_text("utf-8")

    def actions(self) -> Mapping[str, Callable[..., object]]:
        """Return what the page can ask for."""
        bench, editor = self.bench, self.bench.editor
        actions: list[Callable[..., object]] = [
            *(self.state, self.recordings, self.timeline, self.places, self.queue),
            *(editor.decide, editor.adjust, editor.delete, editor.undo, editor.redo),
            *(editor.add_zone, editor.add_classes, editor.rename_class),
            *(bench.retrain, bench.search, self.model, self.table),
        ]
        return {action.__name__: action for action in actions}

    def footage(self, key: str) -> Path | None:
        """Return a recording's file."""
        recording = self.bench.recordings.get(key)
        return Path(recording.path) if recording and recording.path else None

    def close(self) -> None:
        """Stop any work in the background."""
        self.bench.background.close()

    def state(self) -> Json:
        """Return what the page polls for. A new revision or version makes it ask for more."""
        bench = self.bench
        bench.follow_zones()  # whether this tab changed them, or another, or undo
        # Read first, so that a job never seems to have ended without its result.
        jobs, training, scan = bench.background.progress(), bench.training, bench.scan
        return bench.editor.history() | {
            "version": bench.version,
            "classes": bench.editor.read().classes,
            "jobs": jobs,
            "problems": list(bench.background.problems.values()),
            "labels": scan.finder.labels if scan else [],
            "has_model": training is not None,
            "report": training and training.report,
            "previous": training and training.previous,
        }

    def recordings(self) -> Json:
        """List the recordings, with how much of each is marked and watched."""
        annotations, rows = self.bench.editor.read(), {}
        counts = dict.fromkeys(annotations.classes, 0)
        for key, recording in self.bench.recordings.items():
            marked = annotations.marked(recording)
            rows[key] = {
                "name": recording.id,
                "seconds": recording.seconds,
                "width": recording.grid.width,
                "height": recording.grid.height,
                "marks": len(marked.marks),
                "watched": sum(end - start for start, end in marked.watched or ()),
            }
            for stretch in annotations.stretches(recording).values():
                if stretch.label in counts:
                    counts[stretch.label] += 1
        replaced = [r.id for r in self.bench.recordings.values() if annotations.is_outdated(r)]
        note = f"Marks on footage that was since replaced are left out: {name_some(replaced)}."
        return {
            "store": Path(str(self.bench.store)).name,
            "recordings": rows,
            "counts": counts,
            "context": queues.CONTEXT,
            "note": note if replaced else "",
        }

    def timeline(self, recording: str, start: float, end: float, threshold: float) -> Json:
        """Return what lies between two times. Each value of a curve is the highest in its bin."""
        own, scan = self.bench.editor.recording(recording), self.bench.scan
        annotations = self.bench.editor.read()
        first = int(np.clip(start / STEP_SECONDS, 0, own.steps - 1))
        stop = int(np.clip(end / STEP_SECONDS + 1, first + 1, own.steps))
        steps_in_bin = -(-(stop - first) // _BINS)
        first -= first % steps_in_bin  # or the curves would shimmer as they are moved

        def binned(values: np.ndarray) -> np.ndarray:
            return np.maximum.reduceat(values[first:stop], np.arange(0, stop - first, steps_in_bin))

        activity, scores, scanned, alarms = self.bench.activity(own), [], [], []
        if scan and recording in scan.scores:
            scores = _heights(binned(scan.scores[recording].values).T).tolist()
            scanned = binned(scan.is_done[recording]).astype(int).tolist()
            marked, found = (
                annotations.marked(own),
                queues.alarms_in(scan, own, level_of(threshold)),
            )
            found = [one for one in found if start < one.end and one.start < end]
            found.sort(key=lambda one: -(one.confidence or 0))
            alarms = [
                one._asdict() | {"is_open": queues.is_open(one, marked)}
                for one in found[:_MOST_ALARMS]
            ]
        heights = np.sqrt(binned(activity).clip(0) / max(float(activity.max()), 1e-6), dtype=float)
        return {
            "recording": recording,
            "start": first * STEP_SECONDS,
            "bin": steps_in_bin * STEP_SECONDS,
            "activity": heights.round(2).tolist(),
            "labels": scan.finder.labels if scan and scores else [],
            "scores": scores,
            "threshold": float(_heights(level_of(threshold))),
            "scanned": scanned,
            "refusal": scan and scan.refusals.get(recording),
            "alarms": alarms,
            "stretches": [s._asdict() | {"name": n} for n, s in annotations.stretches(own).items()],
            "zones": [zone | {"name": n} for n, zone in annotations.zone_entries(own).items()],
        }

    def places(self, recording: str, time: float) -> Json:
        """Return each label's best box and confidence, for the steps around the time on show."""
        own, scan = self.bench.editor.recording(recording), self.bench.scan
        self.bench.focus = recording, float(time)
        first, stop = (round(max(time + n * _PLACE_SECONDS, 0) / STEP_SECONDS) for n in (-1, 1))
        about = {"recording": recording, "time": time, "first": first, "step": STEP_SECONDS}
        if not scan or recording not in scan.scores:
            return about | {"labels": [], "boxes": [], "confidences": []}
        values, boxes, _ = (part[first:stop] for part in scan.scores[recording])
        return about | {
            "labels": scan.finder.labels,
            "boxes": own.grid.to_pixels(boxes).round().astype(int).tolist(),
            "confidences": confidence_of(values).round(3).tolist(),
        }

    def queue(self, kind: str, threshold: float) -> list[Json]:
        """Return what to look at next."""
        return [candidate._asdict() for candidate in self.bench.queue(kind, threshold)]

    def model(self) -> Download:
        """Return the model as a file."""
        if self.bench.training is None:
            raise InputError("There is no model yet. Mark some events, and retrain.")
        names = {entry: one["name"] for entry, one in self.bench.editor.read().classes.items()}
        return Download("events.model", self.bench.training.model_file(names))

    def table(self) -> Download:
        """Return the marks and the watched time as an event table."""
        rows = self.bench.editor.read().table(list(self.bench.recordings.values()))
        with tempfile.TemporaryDirectory() as folder:
            write_table(rows, path := Path(folder, "events.csv"), columns=TABLE_COLUMNS)
            return Download(path.name, path.read_bytes())


def _heights(scores: ArrayLike) -> np.ndarray:
    return np.clip(np.asarray(scores, float) / _SCORE_RANGE / 2 + 0.5, 0, 1).round(3)
