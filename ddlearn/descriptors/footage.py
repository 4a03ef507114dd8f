"""One clip, and the form in which each descriptor gets it."""

from dataclasses import dataclass, field

import numpy as np

from ddlearn.descriptors.stills import Stills
from ddlearn.descriptors.traits import Traits

_NEAR_ENOUGH = 1.05
_SLACK = 1e-3  # seconds: containers round their times to this


@dataclass(frozen=True, eq=False)
class Footage:
    """The prepared frames of a stored item, a new file or a window of a long video.

    Attributes
    ----------
    frames : ndarray of uint8, shape (time, height, width)
    times : ndarray, shape (time,), optional
        In seconds.
    colour : ndarray of uint8, shape (time, height, width, 3), optional
    stills : tuple of bytes, optional
        See `ddlearn.descriptors.stills`.
    """

    frames: np.ndarray
    times: np.ndarray | None = None
    colour: np.ndarray | None = None
    stills: Stills | None = None
    _views: dict[tuple[bool, float | None], np.ndarray] = field(default_factory=dict, repr=False)

    def seen_by(self, traits: Traits) -> np.ndarray:
        """Return the frames as a descriptor wants them. Like wants share one array."""
        wants = traits.wants_colour, traits.wants_fps
        if wants not in self._views:
            self._views[wants] = self._view(*wants)
        return self._views[wants]

    def cropped(self, box: tuple[slice, ...]) -> "Footage":
        """Return the part that a slice of all times, some rows and some columns picks."""
        colour = None if self.colour is None else np.ascontiguousarray(self.colour[box])
        return Footage(np.ascontiguousarray(self.frames[box]), self.times, colour)

    def _view(self, in_colour: bool, fps: float | None) -> np.ndarray:
        frames = self.colour if in_colour and self.colour is not None else self.frames
        if fps and self.times is not None:
            frames = frames[shown_at(self.times, fps)]
        return frames[..., None].repeat(3, axis=3) if in_colour and frames.ndim == 3 else frames


def shown_at(times: np.ndarray, fps: float) -> np.ndarray:
    """Return the frames on show at the ticks of a clock, each once.

    Frames are only dropped: repeating those of slow footage would look like stillness.
    """
    elapsed = times - times[0]
    if len(times) - 1 <= _NEAR_ENOUGH * fps * elapsed[-1] or elapsed[-1] <= 0:
        return np.arange(len(times))
    ticks = np.arange(int((elapsed[-1] + _SLACK) * fps) + 1) / fps
    return np.unique(np.searchsorted(elapsed, ticks + _SLACK, side="right") - 1)
