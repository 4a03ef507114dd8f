"""Preparing a new file as the training clips were."""

import itertools
import os
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ddlearn.clips import Clips
from ddlearn.errors import InputError
from ddlearn.sources import Entry, Preparation, list_source, open_entry
from ddlearn.sources.cutting import Recipe, cut_windows, score_video
from ddlearn.sources.stacks import is_array

# A model of cut clips judges a whole video by this many clips, cut as its own were.
_CLIPS_PER_VIDEO = 9


@dataclass(frozen=True)
class Intake:
    """How a model's training clips were made, and their typical (time, height, width)."""

    preparation: Preparation
    recipe: Recipe | None
    shape: tuple[int, ...]

    @classmethod
    def of(cls, clips: Clips) -> Self:
        """Return the intake of a store."""
        shape = (int(np.sort(clips.lengths)[len(clips) // 2]), *clips.frame_shape)
        return cls.from_dict({**vars(clips.catalog), "shape": shape})

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        """Undo `to_dict`."""
        recipe = saved["recipe"] and Recipe.from_dict(saved["recipe"])
        return cls(Preparation.from_dict(saved["preparation"]), recipe, tuple(saved["shape"]))

    def to_dict(self) -> dict[str, Any]:
        """Return JSON values."""
        return {
            "preparation": self.preparation.to_dict(),
            "recipe": self.recipe and self.recipe.to_dict(),
            "shape": list(self.shape),
        }

    def entries(self, inputs: Any) -> list[Entry]:
        """Return an entry for each file or array. One of either may stand alone."""
        if is_array(inputs):
            is_one = inputs.ndim == 2 or (inputs.ndim == 3 and self.shape[0] > 1)
            return [open_entry(inputs)] if is_one else list_source(inputs).entries
        items = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
        return [
            open_entry(item, name=f"array {index}" if is_array(item) else None)
            for index, item in enumerate(items)
        ]

    def prepare(self, entry: Entry) -> list[np.ndarray]:
        """Return the clips that stand for one input, the most telling first."""
        if self.recipe is None:
            frames = entry.read(self.preparation).frames
            self.check_size(frames.shape[1:], entry.id)
            return [frames]
        if next(entry.stream(Preparation())).shape == self.shape[1:]:  # it is a cut clip already
            return [entry.read(Preparation()).frames]
        recipe = replace(self.recipe, time_range=None)
        # The draw is seeded by the id, and the answer must not depend on a file's name.
        nameless = replace(entry, id="the video")
        candidates = score_video(nameless, self.preparation, recipe)
        windows = sorted(candidates, key=lambda window: -window.score)[:_CLIPS_PER_VIDEO]
        pieces = dict(cut_windows(entry, self.preparation, recipe, windows))
        return [pieces[position] for position in range(len(windows))]

    def check_size(self, size: tuple[int, ...], name: str) -> None:
        """Raise unless frames of this (height, width) are like the training frames."""
        if tuple(size) != self.shape[1:]:
            raise InputError(
                "{}: its frames are {} × {} once prepared, and the model's are {} × {}. Use scan "
                "to slide over a larger video, or train on a store made with --size HxW.".format(
                    name, *size, *self.shape[1:]
                )
            )

    def slabs(self, entry: Entry, step: int) -> Iterator[tuple[int, np.ndarray]]:
        """Yield each `step`-th run of uncropped frames as long as a clip, with its first index."""
        length = self.shape[0]
        recent: deque[np.ndarray] = deque(maxlen=length)
        frames = entry.stream(replace(self.preparation, frames=None, crop=None))
        start = -1
        for start, frame in zip(itertools.count(1 - length), frames):
            recent.append(frame)
            if start >= 0 and start % step == 0:
                yield start, np.stack(recent)
        if start < 0:
            raise InputError(
                f"{entry.id}: has {len(recent)} frames once prepared, and the model's window has "
                f"{length}. Use predict."
            )
        if start % step:  # the end of the video is looked at too
            yield start, np.stack(recent)
