"""One clip, and the form in which each descriptor gets it."""

from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np

from ddlearn.descriptors import stills as still_images
from ddlearn.descriptors.conform import conformed, moments, picture_box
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
    _views: dict[Hashable, np.ndarray] = field(default_factory=dict, repr=False)

    def seen_by(self, traits: Traits) -> np.ndarray:
        """Return the frames as a descriptor wants them. Each form is made only once."""
        key = traits.view if traits.view != "frames" else (traits.wants_colour, traits.wants_fps)
        if key not in self._views:
            self._views[key] = self._view(traits)
        return self._views[key]

    def during(self, span: slice) -> "Footage":
        """Return some of the frames."""
        times, colour = (None if part is None else part[span] for part in (self.times, self.colour))
        return Footage(self.frames[span], times, colour, self.stills and self.stills[span])

    def cropped(self, box: tuple[slice, ...]) -> "Footage":
        """Return the part that a slice of all times, some rows and some columns picks."""
        colour = None if self.colour is None else np.ascontiguousarray(self.colour[box])
        stills = self.stills and still_images.cropped(self.stills, box[1:], self.frames.shape[1:])
        return Footage(np.ascontiguousarray(self.frames[box]), self.times, colour, stills)

    def _view(self, traits: Traits) -> np.ndarray:
        match traits.view:
            case "conformed":
                return conformed(self.frames, self.times)
            case "moments":
                return moments(self.frames, self.times)
            case "stills":
                return self._decoded_stills()
        return self._frames(traits.wants_colour, traits.wants_fps)

    def _decoded_stills(self) -> np.ndarray:
        """Return the distinct stills in RGB. Where none were taken, frames stand in for them."""
        if self.stills:
            pictures = [still_images.decode(still) for still in dict.fromkeys(self.stills)]
        else:
            frames = self.frames if self.colour is None else self.colour
            chosen = frames[still_images.positions(len(frames), self.times)]
            pictures = list(chosen if chosen.ndim == 4 else chosen[..., None].repeat(3, axis=3))
        box, size = picture_box(self.frames), self.frames.shape[1:]
        return np.array([still_images.same_part(picture, box, size) for picture in pictures])

    def _frames(self, in_colour: bool, fps: float | None) -> np.ndarray:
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
