"""Cutting new footage into clips like those that a model was trained on."""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ddlearn.clips import Clips
from ddlearn.descriptors.footage import Footage
from ddlearn.descriptors.traits import traits_of
from ddlearn.errors import InputError
from ddlearn.limits import MAX_CLIP_BYTES, MAX_CLIP_FRAMES
from ddlearn.methods.protocol import AnyDescriptor
from ddlearn.sources import Entry, Preparation
from ddlearn.sources.cutting import Recipe, cut_windows, score_video
from ddlearn.sources.entry import Frame

# A model of cut clips predicts a whole video from this many clips, cut as its own were.
_CLIPS_PER_VIDEO = 9
# A video up to this much longer than any in training is still taken in one piece.
_LEEWAY = 1.25


@dataclass(frozen=True)
class Preprocessing:
    """How a model's training clips were made.

    Attributes
    ----------
    shape : tuple of int
        A typical clip's (time, height, width).
    seconds : float, optional
        Its duration, if windows are to last that long whatever the frame rate.
    longest : int, optional
        The most frames to take in one piece. By default as many as a clip may have.
    any_size : bool
        Whether frames of other sizes are taken.
    whole_frames : bool
        Whether the clips were whole frames of mixed footage, so that `scan` slides only in time.
    fps : float, optional
        The clips' typical rate, which arrays are taken to have. 0 if they had no times, so that
        no frames of a video are dropped either.
    """

    preparation: Preparation
    recipe: Recipe | None
    shape: tuple[int, ...]
    seconds: float | None = None
    longest: int | None = None
    any_size: bool = False
    whole_frames: bool = False
    fps: float | None = None

    @classmethod
    def of(cls, clips: Clips, descriptors: Sequence[AnyDescriptor], *, frozen: bool) -> Self:
        """Work it out from a store. With `frozen`, clips of one size are taken as in 0.1."""
        middle = np.argsort(clips.lengths, kind="stable")[len(clips) // 2]
        shape = (int(clips.lengths[middle]), *clips.sizes[middle].tolist())
        plain = cls.from_dict(
            {
                "preparation": clips.catalog.preparation,
                "recipe": clips.catalog.recipe,
                "shape": shape,
            }
        )
        traits = [traits_of(descriptor) for descriptor in descriptors]
        if all(t.view != "stills" for t in traits):
            plain = replace(plain, preparation=replace(plain.preparation, stills=False))
        is_mixed = bool((clips.sizes != shape[1:]).any())
        whole_frames = is_mixed or bool(plain.preparation.working_side)
        any_size = is_mixed or all(t.any_size for t in traits)
        plain = replace(plain, any_size=any_size, fps=typical_rate(clips))
        if frozen and not whole_frames:
            return plain
        durations = [item.length / item.fps for item in clips.items if item.fps]
        by_time = len(durations) == len(clips) and not plain.preparation.frames
        return replace(
            plain,
            seconds=float(np.median(durations)) if by_time else None,
            longest=int(_LEEWAY * clips.lengths.max()),
            whole_frames=whole_frames and any_size,
        )

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        """Undo `to_dict`."""
        parsed: dict[str, Any] = {
            "preparation": Preparation.from_dict(saved["preparation"]),
            "recipe": saved["recipe"] and Recipe.from_dict(saved["recipe"]),
            "shape": tuple(saved["shape"]),
        }
        return cls(**saved | parsed)

    def to_dict(self) -> dict[str, Any]:
        """Return JSON values."""
        return vars(self) | {
            "preparation": self.preparation.to_dict(),
            "recipe": self.recipe and self.recipe.to_dict(),
            "shape": list(self.shape),
        }

    def clips_of(self, entry: Entry, notes: list[str], *, whole: bool = False) -> Iterator[Footage]:
        """Yield the clips that stand for one input, holding one at a time."""
        return map(self.timed_alike, self._cut(entry, notes, whole))

    def timed_alike(self, clip: Footage) -> Footage:
        """Give a clip times if the training clips had them, and take them away if not."""
        if self.fps is None or (clip.times is not None) == bool(self.fps):
            return clip
        times = np.arange(len(clip.frames)) / self.fps if self.fps else None
        return Footage(clip.frames, times, clip.colour, clip.stills)

    def _cut(self, entry: Entry, notes: list[str], whole: bool) -> Iterator[Footage]:
        if self.recipe is not None:
            yield from self._cut_as_compiled(entry, self.recipe)
            return
        limit = self.preparation.frames
        frames = entry.timed(replace(self.preparation, frames=None), notes=notes)
        first = next(frames)
        self.check_size(first.grey.shape, entry.id)
        most = limit or self.longest or min(MAX_CLIP_FRAMES, MAX_CLIP_BYTES // first.grey.size)
        opening = [first, *itertools.islice(frames, most - 1)]
        if limit and not whole:
            with suppress(InputError):  # these frames are only counted
                if next(itertools.islice(frames, limit, None), None):
                    notes.append(
                        f"only the first {limit} frames were used, as in training, and most of "
                        "the video was left out; --whole (whole=True) takes all of it"
                    )
            yield _joined(opening)
        elif (following := next(frames, None)) is None:
            yield _joined(opening)
        else:
            length = self.window_length(entry.frame_rate())
            everything = itertools.chain(opening, [following], frames)
            yield from (window for _, window in windows(everything, length, length))

    def clips_of_stored(self, clip: Footage, fps: float | None) -> Iterator[Footage]:
        """Yield the clips that stand for an item of a store, which counts as prepared."""
        clip = self.timed_alike(clip)
        if self.longest is None or len(clip.frames) <= self.longest:
            yield clip
            return
        length = self.window_length(fps)
        yield from (window for _, window in windows(frames_of(clip), length, length))

    def takes_whole(self, clips: Clips) -> np.ndarray:
        """Tell which stored clips `clips_of_stored` would yield just as they are, shape (n,)."""
        has_times = np.array([bool(item.fps) or item.has_times for item in clips.items])
        is_timed_alike = self.fps is None or has_times == bool(self.fps)
        return (clips.lengths <= (self.longest or np.inf)) & is_timed_alike

    def window_length(self, rate: float | None) -> int:
        """Return how many frames of a source at this rate make a clip like those in training."""
        rate = self.preparation.rate_after(rate)
        return max(round(self.seconds * rate), 2) if self.seconds and rate else self.shape[0]

    def warning_for(self, clips: Clips) -> str | None:
        """Return what to say if a store's frames were not prepared as the training clips were."""
        ours, theirs = self.preparation, Preparation.from_dict(clips.catalog.preparation)
        if self.any_size:
            ours, theirs = replace(ours, working_side=None), replace(theirs, working_side=None)
        if not ours.stills:  # then the model makes no use of them
            theirs = replace(theirs, stills=False)
        if ours == theirs and bool(self.recipe) == bool(clips.catalog.recipe):
            return None
        return (
            f"Warning: {clips.url} was not prepared as the model's training clips were, and its "
            "frames are taken as they are. To have them prepared alike, give the files."
        )

    def check_size(self, size: Sequence[int], name: str) -> None:
        """Raise unless the model takes frames of this (height, width)."""
        if not self.any_size and tuple(size) != self.shape[1:]:
            raise InputError(
                "{}: its frames are {} × {} once prepared, and the model's are {} × {}. Use scan "
                "to slide over a larger video, or train on a store made with --size HxW.".format(
                    name, *size, *self.shape[1:]
                )
            )

    def _cut_as_compiled(self, entry: Entry, recipe: Recipe) -> Iterator[Footage]:
        """Yield clips cut as `compile` did, the liveliest first."""
        kept = {name: getattr(self.preparation, name) for name in ("channel", "levels", "stills")}
        as_it_is = Preparation(**kept)
        if next(entry.stream(as_it_is)).shape == self.shape[1:]:  # it is a cut clip already
            yield from replace(self, recipe=None, preparation=as_it_is).clips_of(entry, [])
            return
        recipe = replace(recipe, time_range=None)
        # The draw is seeded by the id, and the answer must not depend on a file's name.
        candidates = score_video(replace(entry, id="the video"), self.preparation, recipe)
        chosen = sorted(candidates, key=lambda window: -window.score)[:_CLIPS_PER_VIDEO]
        pieces = dict(cut_windows(entry, self.preparation, recipe, chosen))
        rate = self.preparation.rate_after(entry.frame_rate())
        times = np.arange(self.shape[0]) / rate if rate else None
        for _, clip in sorted(pieces.items()):
            yield Footage(clip.frames, times, stills=clip.stills)


def typical_rate(clips: Clips) -> float | None:
    """Return the median frame rate; 0 if no clip has one, and None if only some have."""
    rates = [item.fps for item in clips.items if item.fps]
    return float(np.median(rates)) if len(rates) == len(clips) else None if rates else 0.0


def windows(
    frames: Iterable[Frame], length: int, step: int, *, age: int = 0
) -> Iterator[tuple[int, Footage]]:
    """Yield each `step`-th run of `length` frames with its first index, and one flush with the end.

    Of fewer frames, the one window is short. If `age` frames went before these, the steps count
    from there, and windows that would start among them are left out.
    """
    recent: deque[Frame] = deque(maxlen=length)
    start = -1
    for start, frame in zip(itertools.count(1 - length), frames):
        recent.append(frame)
        if start >= 0 and (start + age) % step == 0:
            yield start, _joined(recent)
    if (start + age) % step if start >= 0 else not age:
        yield max(start, 0), _joined(recent)


def frames_of(clip: Footage) -> Iterator[Frame]:
    """Yield a clip's frames one at a time."""
    parts = clip.times, clip.colour, clip.stills
    return map(Frame, clip.frames, *(itertools.repeat(None) if x is None else x for x in parts))


def _joined(frames: Sequence[Frame]) -> Footage:
    *parts, stills = zip(*frames, strict=True)
    grey, times, colour = (None if part[0] is None else np.array(part) for part in parts)
    assert grey is not None
    return Footage(grey, times, colour, stills if stills[0] else None)
