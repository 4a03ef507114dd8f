"""A model's answers as rows and tables."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ddlearn.methods.protocol import AnyDescriptor
from ddlearn.model.decision import Decision
from ddlearn.model.prediction import Prediction
from ddlearn.model.scanner import ScannedVideo

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

Record = dict[str, Any]


def prediction_record(prediction: Prediction, decision: Decision, *, of_group: bool) -> Record:
    """Return the prediction for one input, or for one group of them, as JSON values."""
    labels = decision.classes.tolist()
    scores = dict(zip(labels, prediction.probabilities.tolist(), strict=True))
    label = labels[decision.choose(prediction.probabilities)]
    return {
        "group" if of_group else "file": prediction.id,
        "label": label,
        "confidence": scores[label],
        "unknown": prediction.unknown,
        **({"files": prediction.n_clips} if of_group else {}),
        "scores": scores,
    }


def prediction_row(record: Record) -> Record:
    """Turn a record into a row of a table, with a column for each class's score."""
    row = {key: value for key, value in record.items() if key not in ("scores", "neighbors")}
    return row | {f"p_{label}": score for label, score in record["scores"].items()}


def prediction_table(
    predictions: Sequence[Prediction], decision: Decision, *, of_group: bool
) -> "pd.DataFrame":
    """Tabulate the predictions that have no problem."""
    import pandas as pd

    blank = Prediction("", n_clips=1, summed=np.zeros(len(decision.classes)))  # for the columns
    names, *rows = (
        prediction_row(prediction_record(one, decision, of_group=of_group))
        for one in (blank, *predictions)
        if not one.problem
    )
    return pd.DataFrame(rows, columns=list(names))


def window_records(scanned: ScannedVideo, classes: np.ndarray) -> list[Record]:
    """Return each window of a video as JSON values."""
    labels, places = classes.tolist(), scanned.scan.places
    return [
        {"file": scanned.video.id, "time": windows.first, "y": top, "x": left}
        | {"label": labels[scores.argmax()], "confidence": float(scores.max())}
        | {"unknown": bool(unknown), "start": windows.start, "end": windows.end}
        | {"box": box.rounded()}
        | ({"seconds": windows.start} if scanned.scan.rate else {})
        for windows in scanned.windows
        for (top, left), box, scores, unknown in zip(
            places.corners, places.boxes, windows.probabilities, windows.unknown, strict=True
        )
    ]


def window_row(record: Record) -> Record:
    """Turn a window's record into a row of a table. The columns of release 0.2 come first."""
    names = ("time", "y", "x", "label", "confidence", "unknown", "seconds", "file", "start", "end")
    box = zip(("left", "top", "width", "height"), record["box"], strict=True)
    return {name: record.get(name) for name in names} | dict(box)


def window_dataset(scanned: ScannedVideo, classes: np.ndarray) -> "xr.Dataset":
    """Return the windows of a video as `Model.scan` does."""
    import xarray as xr

    scan, steps, axes = scanned.scan, list(scanned.windows), ("time", "y", "x")
    corners, boxes = np.array(scan.places.corners), np.array(scan.places.boxes)
    tops, rows = np.unique(corners[:, 0], return_inverse=True)
    lefts, columns = np.unique(corners[:, 1], return_inverse=True)
    unknown = np.zeros((len(steps), len(tops), len(lefts)), bool)
    probability = np.full((*unknown.shape, len(classes)), np.nan)
    unknown[:, rows, columns] = [windows.unknown for windows in steps]
    probability[:, rows, columns] = [windows.probabilities for windows in steps]
    confidence, label = probability.max(axis=-1), classes[probability.argmax(axis=-1)]
    if np.isnan(confidence).any():  # zones left places out
        label = np.where(np.isnan(confidence), np.nan, label.astype(object))
    coords: dict[str, Any] = {
        "time": [windows.first for windows in steps],
        "y": tops,
        "x": lefts,
        "class": classes,
        "top": ("y", np.unique(boxes[:, 1])),
        "left": ("x", np.unique(boxes[:, 0])),
    }
    if scan.rate:
        coords["seconds"] = ("time", [windows.start for windows in steps])
    variables = {
        "label": (axes, label),
        "confidence": (axes, confidence),
        "probability": ((*axes, "class"), probability),
        "unknown": (axes, unknown),
    }
    _, _, width, height = scan.places.boxes[0]
    attrs = {"window": scan.window, "stride": scan.steps, "width": width, "height": height}
    return xr.Dataset(variables, coords, attrs)


def neighbor_table(
    ids: np.ndarray,
    labels: np.ndarray,
    terms: np.ndarray,
    descriptors: Sequence[AnyDescriptor],
    *,
    n: int,
    without: str | None,
) -> "pd.DataFrame":
    """Tabulate neighbours, given each descriptor's part (k, n_descriptors) of their distances."""
    import pandas as pd

    totals = terms.sum(axis=1)
    shares = terms / np.where(totals > 0, totals, 1)[:, None]
    table = pd.DataFrame(
        {"id": ids, "label": pd.Series(labels, dtype=labels.dtype if None in labels else None)}
        | {"distance": totals}
        | {f"share_{d.name}": share for d, share in zip(descriptors, shares.T, strict=True)}
    )
    return table[table["id"] != without].head(n).reset_index(drop=True)
