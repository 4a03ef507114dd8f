"""The items that an evaluation got wrong, and footage of them for its report."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np

from ddlearn.errors import InputError
from ddlearn.evaluation.findings import Findings
from ddlearn.viz import page

_MOST_MISTAKES = 12
_MOST_EXAMPLES = 48
_ASSUMED_FPS = 25


class FrameSource(Protocol):
    """Where pictures come from. `Clips` is one, and also knows their colour and times."""

    def read(self, item: Any, /) -> np.ndarray:
        """Return the frames of the item with this id: uint8, (time, height, width)."""


class Mistake(NamedTuple):
    """An item's most confident wrong answer, and how often it was wrong of the times tested."""

    id: Any
    label: Any
    answer: Any
    confidence: float | None
    wrong: int
    tested: int


def list_mistakes(result: Findings) -> list[Mistake]:
    """List the items with a wrong answer: the surest first, then the most repeated."""
    table = result.held_out
    confidence = table.confidence
    tested, wrong = np.bincount(table.items), np.bincount(table.items, ~table.right).astype(int)
    rows = np.flatnonzero(~table.right)
    sureness = np.zeros(len(rows)) if confidence is None else confidence[rows]
    worst: dict[int, int] = {}
    for row in rows[np.lexsort((-wrong[table.items[rows]], -sureness))].tolist():
        worst.setdefault(int(table.items[row]), row)
    return [
        Mistake(
            result.ids[item],
            result.labels[item],
            result.classes[table.predicted[row]],
            None if confidence is None else float(confidence[row]),
            int(wrong[item]),
            int(tested[item]),
        )
        for item, row in worst.items()
    ]


def footage(
    result: Findings, frames: Mapping[Any, np.ndarray] | bool | None, pictures: FrameSource | None
) -> str:
    """Return the report's footage as HTML. The parameters are those of `Result.report`."""
    if pictures is not None and not hasattr(pictures, "read"):
        raise InputError("A result holds no frames. Give the clips that it tested: pictures=clips.")
    if isinstance(frames, Mapping):
        examples = [_played(clip, None, label) for label, clip in frames.items()]
    elif frames is True and pictures is not None:
        table = result.held_out
        firsts = [table.items[rows[0]] for rows in table.members.values()][:_MOST_EXAMPLES]
        examples = [_played(*_read(pictures, result.ids[i]), result.labels[i]) for i in firsts]
    elif frames is None or frames is False:
        examples = []
    else:
        raise InputError(
            "A result holds no frames. Give frames=clips.examples(), or frames=True together "
            "with pictures=clips."
        )
    mistakes, written = [], result.wording.written
    if pictures is not None:
        for mistake in list_mistakes(result)[:_MOST_MISTAKES]:
            sure = "" if mistake.confidence is None else f" at {written(mistake.confidence)}"
            caption = f"{mistake.label}, taken for {mistake.answer}{sure}"
            mistakes.append(_played(*_read(pictures, mistake.id), caption, mistake.id))
    as_stored = "The frames are those in the store, which may be smaller than the files'."
    classes = f"One item each of {len(examples)} of the {len(result.classes):,} classes."
    return "".join(
        [
            page.section("The worst mistakes", as_stored, *mistakes),
            page.section("Examples", classes, *examples),
        ]
    )


def _read(pictures: FrameSource, item: Any) -> tuple[np.ndarray, np.ndarray | None]:
    """Return an item's frames, in colour if it has any, and their times if they are known."""
    if not hasattr(pictures, "footage"):
        return pictures.read(item), None
    stored = pictures.footage(item)
    return stored.frames if stored.colour is None else stored.colour, stored.times


def _played(frames: Any, times: np.ndarray | None, *caption: Any) -> str:
    frames = np.asarray(frames)
    if not frames.size or not (frames.ndim == 3 or frames.shape[3:] == (3,)):
        raise InputError(f"Frames to show have shape (time, height, width), not {frames.shape}.")
    step = 1 / _ASSUMED_FPS if times is None or len(times) < 2 else np.diff(times).mean()
    return page.clip(frames.clip(0, 255).astype(np.uint8), step * len(frames), *caption)
