"""Appearance as a pretrained network sees it. It needs the ``pretrained`` extra."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ddlearn.descriptors._volumes import check_count
from ddlearn.descriptors.identity import added_later
from ddlearn.descriptors.pretrained._dino_model import settle, tokens
from ddlearn.descriptors.pretrained._images import spread
from ddlearn.descriptors.pretrained._weights import DINO
from ddlearn.descriptors.traits import View
from ddlearn.metrics import euclidean


@dataclass(frozen=True, kw_only=True)
class Dino:
    """DINOv2's class token and mean patch token, averaged over a few frames.

    Each is scaled to unit length, and the distance is Euclidean. It does not see motion.

    Parameters
    ----------
    frames : int
        How many frames to look at, spread evenly over the clip.
    side : int
        Frames are resized to a square of this many pixels, a multiple of 14.
    model : str
        A name on Hugging Face, or a folder. Each process loads it once.
    revision : str, optional
        A commit, branch or tag of `model`. By default the pinned commit, or for other weights
        those that are there now.
    stills : bool
        Whether it sees the clip's stills, which are in colour and larger, in place of grey frames.
    """

    frames: int = 3
    side: int = 112
    model: str = DINO
    revision: str | None = added_later(None)
    stills: bool = added_later(False)

    name: ClassVar[str] = "dino"
    version: ClassVar[int] = 1
    symmetric: ClassVar[bool] = True
    any_size: ClassVar[bool] = True
    cost: ClassVar[float] = 0.1

    def __post_init__(self) -> None:
        check_count(self, "frames", 256)
        settle(self)

    @property
    def _view(self) -> View:
        return "stills" if self.stills else "frames"

    def describe(self, frames: np.ndarray) -> np.ndarray:
        """Turn uint8 frames (time, height, width), or RGB ones, into two unit vectors (2, 384)."""
        seen = tokens(self, frames[np.unique(spread(self.frames, len(frames)))]).mean(axis=0)
        summary = np.stack([seen[0], seen[1:].mean(axis=0)])
        return summary / np.linalg.norm(summary, axis=1, keepdims=True)

    def to_features(self, descriptions: np.ndarray) -> np.ndarray:
        """Turn a block of n descriptions into vectors (n, 768)."""
        return descriptions.reshape(len(descriptions), -1)

    def distance(self, query: np.ndarray, reference: np.ndarray) -> np.ndarray:
        """Compare blocks of n and of m descriptions, giving (n, m)."""
        return euclidean(query, reference)
