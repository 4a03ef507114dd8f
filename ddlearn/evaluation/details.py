"""What only the report has room for: every class, group and trial, and the mistakes."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from ddlearn.display import percent, summary_html
from ddlearn.errors import InputError
from ddlearn.evaluation.findings import Findings
from ddlearn.evaluation.summary import Rows, area, share
from ddlearn.viz.page import picture
from ddlearn.viz.plots import frame_strip

_MOST_ROWS = 200
_MOST_PICTURES = 12
_FRAMES_SHOWN = 4


class FrameSource(Protocol):
    """Where pictures come from."""

    def read(self, item: Any, /) -> np.ndarray:
        """Return the frames of the item with this id: uint8, (time, height, width)."""


class _Mistake(NamedTuple):
    id: Any
    label: Any
    answer: Any
    confidence: float | None
    wrong: int
    tested: int


def html(result: Findings, figures: Sequence[str]) -> str:
    """Return the report's tables, and after them ``figures``, which are ``<img>`` elements."""
    mistakes = [
        {
            "item": mistake.id,
            "class": mistake.label,
            "taken for": mistake.answer,
            "confidence": share(mistake.confidence),
            "wrong": f"{mistake.wrong} of {mistake.tested}",
        }
        for mistake in _mistakes(result)
    ]
    groups = [
        {"group": group, "tested": found.items, "right": percent(found.accuracy)}
        for group, found in sorted(result.per_group.items(), key=lambda pair: pair[1].accuracy)
    ]
    by_video = {} if result.videos == result.item_groups else result.accuracy_by_video
    videos = [
        {"video": video, "clips right": percent(accuracy)}
        for video, accuracy in sorted(by_video.items(), key=lambda pair: pair[1])
    ]
    tables = {"Classes, with 95% intervals": _classes(result)}
    for name, rows in {"Mistakes": mistakes, "Groups": groups, "Videos": videos}.items():
        cut = f" ({_MOST_ROWS} of {len(rows):,})" if len(rows) > _MOST_ROWS else ""
        tables[f"{name}, worst first{cut}"] = rows[:_MOST_ROWS]
    return summary_html("In detail", {}, tables | {"Trials": _trials(result)}, figures=figures)


def footage(result: Findings, frames: Any, pictures: FrameSource | None) -> str:
    """Return the report's pictures. The parameters are those of `Result.report`."""
    if pictures is not None and not hasattr(pictures, "read"):
        raise InputError("A result holds no frames. Give the clips that it tested: pictures=clips.")
    if frames is True and pictures is not None:
        table = result.held_out
        firsts = table.items[np.unique(table.truth, return_index=True)[1]]
        frames = {result.labels[i]: pictures.read(result.ids[i]) for i in firsts}
    if not (frames is None or frames is False or isinstance(frames, Mapping)):
        raise InputError(
            "A result holds no frames. Give frames=clips.examples(), or frames=True together "
            "with pictures=clips."
        )
    sections = {
        "The most confident mistakes": [] if pictures is None else _shown(result, pictures),
        "An example of each class": [_strip(clip, label) for label, clip in (frames or {}).items()],
    }
    return "".join(
        summary_html(title, {}, figures=figures) for title, figures in sections.items() if figures
    )


def _shown(result: Findings, pictures: FrameSource) -> list[str]:
    return [
        _strip(
            pictures.read(mistake.id),
            f"{mistake.label}, taken for {mistake.answer}"
            + ("" if mistake.confidence is None else f" at {percent(mistake.confidence)}"),
            mistake.id,
        )
        for mistake in _mistakes(result)[:_MOST_PICTURES]
    ]


def _strip(frames: Any, *caption: Any) -> str:
    frames = np.asarray(frames)
    if frames.ndim != 3 or not frames.size:
        raise InputError(f"Frames to show have shape (time, height, width), not {frames.shape}.")
    return picture(frame_strip(frames, _FRAMES_SHOWN).clip(0, 255).astype(np.uint8), *caption)


def _classes(result: Findings) -> Rows:
    wrong = result.confusion
    np.fill_diagonal(wrong, 0)
    return [
        {
            "class": label,
            "tested": found.items,
            "recall": share(found.recall, found.recall_interval),
            "specificity": share(found.specificity, found.specificity_interval),
            "precision": share(found.precision, found.precision_interval),
            "AUC": area(found.auc, found.auc_interval),
            "most often taken for": result.classes[row.argmax()] if row.any() else "",
        }
        for (label, found), row in zip(result.per_class.items(), wrong, strict=True)
    ]


def _trials(result: Findings) -> Rows:
    return [
        {
            "trial": number,
            "accuracy": percent(trial.accuracy),
            "balanced": percent(trial.balanced_accuracy),
        }
        for number, trial in enumerate(result.trials)
    ]


def _mistakes(result: Findings) -> list[_Mistake]:
    """List each item's most confident wrong answer: the surest first, then the most repeated."""
    table = result.held_out
    confidence = table.confidence
    tested, wrong = np.bincount(table.items), np.bincount(table.items, ~table.right).astype(int)
    rows = np.flatnonzero(~table.right)
    sureness = np.zeros(len(rows)) if confidence is None else confidence[rows]
    worst: dict[int, int] = {}
    for row in rows[np.lexsort((-wrong[table.items[rows]], -sureness))].tolist():
        worst.setdefault(int(table.items[row]), row)
    return [
        _Mistake(
            result.ids[item],
            result.labels[item],
            result.classes[table.predicted[row]],
            None if confidence is None else float(confidence[row]),
            int(wrong[item]),
            int(tested[item]),
        )
        for item, row in worst.items()
    ]
