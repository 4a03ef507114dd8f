"""Items that decode well, and yet have nothing to teach."""

from collections.abc import Sequence

import cv2
import numpy as np

from ddlearn.display import name_some
from ddlearn.store import Item

_SIDE = 32
_BLANK_CONTRAST = 6  # grey levels


def is_blank(frames: np.ndarray) -> bool:
    """Tell whether no frame of (time, height, width) has any contrast, noise apart."""
    small = (
        cv2.resize(frame.astype(np.float32), (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
        for frame in frames
    )
    return all(np.ptp(frame) < _BLANK_CONTRAST for frame in small)


def fault_notes(items: Sequence[Item]) -> list[str]:
    """Name the labelled items that are blank, or a single frame among clips."""
    labelled = [item for item in items if item.label is not None]
    has_motion = any(item.length > 1 for item in items)
    found = {
        "are blank": [item.id for item in labelled if item.is_blank],
        "have only one frame": [item.id for item in labelled if has_motion and item.length == 1],
    }
    return [
        f"Labelled items that {fault}: {len(ids):,} ({name_some(ids)}). To leave them out, take "
        "their labels away with label --remove."
        for fault, ids in found.items()
        if ids
    ]
