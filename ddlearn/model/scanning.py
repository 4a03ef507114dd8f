"""Sliding a model's window over a video. The driver decodes it, and workers judge the windows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ddlearn.checks import whole_numbers
from ddlearn.descriptors.footage import Footage
from ddlearn.descriptors.traits import traits_of
from ddlearn.errors import InputError
from ddlearn.events.merging import Window
from ddlearn.events.shots import shots
from ddlearn.model.prediction import ClipScorer
from ddlearn.model.preprocessing import Preprocessing, windows
from ddlearn.parallel import Runner
from ddlearn.parallel.threads import count_cores
from ddlearn.sources import Entry

if TYPE_CHECKING:
    import xarray as xr

_PLACES_AT_ONCE = 16
_MOST_DECODERS = 16  # FFmpeg advises no more


class Layer(NamedTuple):
    """The windows that share one stretch of time.

    Attributes
    ----------
    first : int
        The index of its first frame in the prepared video.
    start, end : float
        In seconds, or in frames if the video has no times.
    tops, lefts : list of int
    rows : ndarray, shape (tops, lefts, n_classes + 1)
        As from `ClipScorer`.
    """

    first: int
    start: float
    end: float
    tops: list[int]
    lefts: list[int]
    rows: np.ndarray

    def window(self) -> Window:
        """Return the mean over the places."""
        mean = self.rows.mean(axis=(0, 1))
        return Window(self.start, self.end, mean[:-1], bool(mean[-1] > 0.5))


@dataclass(frozen=True)
class Scan:
    """The window and its steps, each (time, height, width), for one video."""

    entry: Entry
    preprocessing: Preprocessing
    rate: float | None
    window: tuple[int, ...]
    steps: tuple[int, ...]
    slides: bool
    heeds_cuts: bool

    @classmethod
    def of(
        cls,
        entry: Entry,
        preprocessing: Preprocessing,
        stride: Any,
        *,
        slides: bool,
        for_events: bool = False,
    ) -> "Scan":
        """Plan a scan. Unless it `slides` over the frame, frames are prepared as for `predict`.

        Windows `for_events` span no cut and, without a `stride`, overlap by half.
        """
        rate = entry.frame_rate()
        window = (preprocessing.window_length(rate), *preprocessing.shape[1:])
        form = "N or TxHxW (frames, rows, columns)"
        usual = (max(window[0] // (2 if for_events else 1), 1), *window[1:])
        steps = usual if stride is None else whole_numbers("stride", stride, count=3, form=form)
        prepared_rate = preprocessing.preparation.rate_after(rate)
        return cls(
            entry, preprocessing, prepared_rate, window, steps, slides, heeds_cuts=for_events
        )

    def layers(self, judge: ClipScorer, runner: Runner) -> Iterator[Layer]:
        """Judge the video from start to end, holding a few windows at a time."""
        if runner.client:
            judge.prepare_to_travel()
        notes: list[str] = []
        task = partial(_judge_layer, judge, self.entry.id, self.window[1:] if self.slides else None)
        yield from runner.stream("scan", task, self._slabs(judge, notes), unit="windows")
        for note in notes:
            runner.say(f"{self.entry.id}: {note}")

    def to_dataset(self, layers: list[Layer], classes: np.ndarray) -> "xr.Dataset":
        """Gather the layers into what `Model.scan` returns."""
        import xarray as xr

        rows, axes = np.array([layer.rows for layer in layers]), ("time", "y", "x")
        probability = rows[..., :-1]
        coords: dict[str, Any] = {
            "time": [layer.first for layer in layers],
            "y": layers[0].tops,
            "x": layers[0].lefts,
            "class": classes,
        }
        if self.rate:
            coords["seconds"] = ("time", [layer.start for layer in layers])
        variables = {
            "label": (axes, classes[probability.argmax(axis=-1)]),
            "confidence": (axes, probability.max(axis=-1)),
            "probability": ((*axes, "class"), probability),
            "unknown": (axes, rows[..., -1] > 0),
        }
        return xr.Dataset(variables, coords, attrs={"window": self.window, "stride": self.steps})

    def _slabs(self, judge: ClipScorer, notes: list[str]) -> Iterator[tuple[Layer, Footage]]:
        crop = None if self.slides else self.preprocessing.preparation.crop
        preparation = replace(self.preprocessing.preparation, frames=None, crop=crop)
        # Spare threads decode ahead while this one shrinks frames, so no core waits.
        threads = min(2 * count_cores(), _MOST_DECODERS)
        frames = self.entry.timed(preparation, threads=threads, notes=notes)
        # Features have the same meaning for clips of any length, so a short shot can be judged.
        any_length = all(traits_of(descriptor).has_features for descriptor in judge.descriptors)
        shortest = -(-self.window[0] // 2) if any_length and self.heeds_cuts else self.window[0]
        slabs = (
            (offset + first, slab)
            for offset, shot in (shots(frames, shortest) if self.heeds_cuts else [(0, frames)])
            for first, slab in windows(shot, self.window[0], self.steps[0])
        )
        for first, slab in slabs:
            length, *size = slab.frames.shape
            if length < shortest and self.preprocessing.seconds is None:
                raise InputError(
                    f"{self.entry.id}: has {length} frames once prepared, and the model's window "
                    f"has {self.window[0]}. Use predict."
                )
            start, end = first, first + length
            if slab.times is not None and self.rate:
                start, end = slab.times[0], slab.times[-1] + 1 / self.rate
            layer = Layer(first, float(start), float(end), *self._corners(size), np.empty(0))
            yield layer, self.preprocessing.timed_alike(slab)

    def _corners(self, size: list[int]) -> tuple[list[int], list[int]]:
        if not self.slides:
            self.preprocessing.check_size(size, self.entry.id)
            return [0], [0]
        room = np.subtract(size, self.window[1:]).tolist()
        if min(room) < 0 and not self.preprocessing.any_size:
            raise InputError(
                "{}: its frames are {} × {} once prepared, smaller than the model's window of "
                "{} × {}. Give a larger video.".format(self.entry.id, *size, *self.window[1:])
            )
        return _offsets(max(room[0], 0), self.steps[1]), _offsets(max(room[1], 0), self.steps[2])


def _judge_layer(
    judge: ClipScorer, name: str, size: tuple[int, ...] | None, job: tuple[Layer, Footage]
) -> Layer:
    layer, slab = job
    height, width = size or slab.frames.shape[1:]
    boxes = [np.s_[:, y : y + height, x : x + width] for y in layer.tops for x in layer.lefts]
    rows = [
        judge.rows([slab.cropped(box) for box in boxes[at : at + _PLACES_AT_ONCE]], name)
        for at in range(0, len(boxes), _PLACES_AT_ONCE)
    ]
    return layer._replace(rows=np.vstack(rows).reshape(len(layer.tops), len(layer.lefts), -1))


def _offsets(last: int, step: int) -> list[int]:
    """Step from 0, and end flush with the edge."""
    return sorted({*range(0, last, step), last})
