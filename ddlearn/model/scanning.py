"""Sliding a model's window over one video."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ddlearn.checks import whole_numbers
from ddlearn.descriptors.footage import Footage
from ddlearn.descriptors.traits import traits_of
from ddlearn.errors import InputError
from ddlearn.events import Zones
from ddlearn.events.merging import ScoredWindows
from ddlearn.events.shots import shots
from ddlearn.model.places import Geometry, Places
from ddlearn.model.preprocessing import Preprocessing, windows
from ddlearn.model.scorer import ClipScorer
from ddlearn.sources import Frame

Stride = int | str | tuple[int, int, int] | None

_STRIDE_FORM = "N or TxHxW (frames, rows, columns)"


class Slab(NamedTuple):
    """All of the frame for the length of one window. The fields are those of `ScoredWindows`."""

    first: int
    start: float
    end: float
    clip: Footage


@dataclass(frozen=True, eq=False)
class SlidingWindows:
    """How one video is cut into windows. It holds no frames, so they may come from anywhere.

    Frames prepared by ``places.preparation`` go to `slabs`, each slab to `score`, and the result
    to an `EventMerger`.

    Attributes
    ----------
    name : str
    rate : float, optional
        Prepared frames a second.
    window, steps : tuple of int
        Each (time, height, width), in prepared frames and pixels.
    shortest_shot : int, optional
        If given, windows span no cut, and shots have at least this many frames.
    notes : tuple of str
        What the user should know of the plan.
    """

    name: str
    preprocessing: Preprocessing
    places: Places
    rate: float | None
    window: tuple[int, ...]
    steps: tuple[int, ...]
    shortest_shot: int | None
    notes: tuple[str, ...] = ()

    @classmethod
    def plan(
        cls,
        scorer: ClipScorer,
        preprocessing: Preprocessing,
        geometry: Geometry,
        rate: float | None,
        *,
        zones: Zones,
        stride: Stride = None,
        for_events: bool = True,
    ) -> Self:
        """Plan the scan of a video with `rate` frames a second.

        Windows `for_events` span no cut and, without a `stride`, overlap by half.
        """
        zones.check(geometry.displayed, geometry.name)
        geometry = replace(geometry, preparation=replace(geometry.preparation, frames=None))
        length = preprocessing.window_length(rate)
        window = (length, *preprocessing.shape[1:])
        steps = (max(length // (2 if for_events else 1), 1), *window[1:])
        is_spatial = False
        if stride is not None:
            steps = whole_numbers("stride", stride, count=3, form=_STRIDE_FORM)
            is_spatial = np.size(stride) > 1 or not str(stride).strip("[( ,)]").isdigit()
        # Events keep to the crop or the whole frame, unless the user asks about places.
        keeps_frame = for_events and not (preprocessing.recipe or zones or is_spatial)
        places, slides = _choose_places(preprocessing, geometry, steps[1:], zones, keeps_frame)
        notes = [
            "the model's window is the whole frame, so the stride's rows and columns are not "
            "used. To look at part of the frame, give --zone; to slide, train on clips from compile"
        ] * (is_spatial and not slides)
        # Features have the same meaning for clips of any length, so a short shot can be scored.
        any_length = all(traits_of(descriptor).has_features for descriptor in scorer.descriptors)
        shortest_shot = (-(-length // 2) if any_length else length) if for_events else None
        rate = geometry.preparation.rate_after(rate)
        return cls(
            geometry.name, preprocessing, places, rate, window, steps, shortest_shot, tuple(notes)
        )

    def slabs(self, frames: Iterable[Frame]) -> Iterator[Slab]:
        """Cut prepared frames into slabs, reading only a few frames beyond each."""
        return (slab for _, slab in self.slabs_by_shot(frames))

    def slabs_by_shot(
        self, frames: Iterable[Frame], *, lead_in: int = 0, age: int = 0
    ) -> Iterator[tuple[int, Slab]]:
        """Yield each slab with the index at which its shot starts. `shots` has the arguments."""
        frames = self.places.blanked(frames)
        divided: Iterable[tuple[int, Iterable[Frame]]] = [(-age, frames)]
        if self.shortest_shot:
            divided = shots(frames, self.shortest_shot, lead_in=lead_in, age=age)
        for shot_start, shot in divided:
            for first, clip in windows(
                shot, self.window[0], self.steps[0], age=max(-shot_start, 0)
            ):
                yield shot_start, self._slab(max(shot_start, 0) + first, clip)

    def score(self, scorer: ClipScorer, slab: Slab) -> ScoredWindows:
        """Score the window at each place."""
        height, width = self.places.size
        clips = (
            slab.clip.cropped(np.s_[:, top : top + height, left : left + width])
            for top, left in self.places.corners
        )
        scores = np.concatenate(list(scorer.score(clips, self.name)))
        return ScoredWindows(*slab[:3], scores["probabilities"], scores["unknown"])

    def _slab(self, first: int, clip: Footage) -> Slab:
        length = len(clip.frames)
        if length < (self.shortest_shot or self.window[0]) and self.preprocessing.seconds is None:
            raise InputError(
                f"{self.name}: has {length} frames once prepared, and the model's window has "
                f"{self.window[0]}. Use predict."
            )
        start, end = first, first + length
        if clip.times is not None and self.rate:
            start, end = clip.times[0], clip.times[-1] + 1 / self.rate
        return Slab(first, float(start), float(end), self.preprocessing.timed_alike(clip))


def _choose_places(
    preprocessing: Preprocessing,
    geometry: Geometry,
    steps: tuple[int, ...],
    zones: Zones,
    keeps_frame: bool,
) -> tuple[Places, bool]:
    """Return the places, and whether the window has room to slide."""
    _, height, width = preprocessing.shape
    any_size, room = preprocessing.any_size, np.subtract(geometry.resized, (height, width))
    takes_frame = keeps_frame and (any_size or geometry.preparation.crop)
    if (preprocessing.whole_frames and not preprocessing.recipe) or takes_frame:
        has_room = False
    elif room.min() < 0 and not any_size:
        raise InputError(
            "{}: its frames are {} × {} once prepared, smaller than the model's window of "
            "{} × {}. Give a larger video.".format(geometry.name, *geometry.resized, height, width)
        )
    elif (has_room := bool(room.max() > 0)) or not zones:
        return Places.sliding(geometry, (height, width), steps, zones), has_room
    if zones:
        return Places.zoomed(geometry, zones, None if any_size else (height, width)), has_room
    places = Places.whole(geometry)
    preprocessing.check_size(places.size, geometry.name)
    return places, has_room
