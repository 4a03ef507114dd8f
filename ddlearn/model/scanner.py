"""Scanning many videos with a model of clips, and turning their windows into findings."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from ddlearn.clips import Clips
from ddlearn.errors import InputError
from ddlearn.events import Findings, StepScores, Zones
from ddlearn.events.merging import EventMerger, ScoredWindows
from ddlearn.model import videos
from ddlearn.model.inputs import Input, Unreadable, checked_inputs
from ddlearn.model.pieces import ScannedPiece, WindowRange, divide, scan_pieces
from ddlearn.model.places import Geometry
from ddlearn.model.preprocessing import Preprocessing
from ddlearn.model.scanning import SlidingWindows, Stride
from ddlearn.model.scorer import ClipScorer
from ddlearn.parallel import Runner
from ddlearn.parallel.threads import count_cores
from ddlearn.sources import Entry

if TYPE_CHECKING:
    from distributed import Client

T = TypeVar("T")

_MOST_DECODERS = 16  # FFmpeg advises no more


class ScannedVideo(NamedTuple):
    """A video, its plan, and its windows, which are scored as they are read."""

    video: Entry
    scan: SlidingWindows
    windows: Iterator[ScoredWindows]


@dataclass(frozen=True)
class Scanner:
    """A model of clips with the settings of one scan. See `SlidingWindows.plan`."""

    scorer: ClipScorer
    preprocessing: Preprocessing
    zones: Zones
    stride: Stride = None
    for_events: bool = True

    def plan(self, geometry: Geometry, rate: float | None) -> SlidingWindows:
        """Plan the scan of frames of this size and rate."""
        return SlidingWindows.plan(
            self.scorer,
            self.preprocessing,
            geometry,
            rate,
            zones=self.zones,
            stride=self.stride,
            for_events=self.for_events,
        )

    def run(
        self,
        inputs: Any,
        summarise: Callable[[ScannedVideo], T],
        *,
        skip_bad: bool = False,
        client: "Client | None" = None,
    ) -> Iterator[T | Unreadable]:
        """Yield in order the summary of each video, or with `skip_bad` why it has none."""
        with Runner(client) as runner:
            listed = checked_inputs(inputs, runner, of_images=False, skip_bad=skip_bad)
            yield from self._summaries(listed, summarise, runner, skip_bad)

    def _summaries(
        self,
        inputs: Sequence[Input],
        summarise: Callable[[ScannedVideo], T],
        runner: Runner,
        skip_bad: bool,
    ) -> Iterator[T | Unreadable]:
        if runner.client:
            self.scorer.prepare_to_travel()
        for one in inputs:
            if isinstance(one, Clips) and (warning := self.preprocessing.warning_for(one)):
                runner.say(warning)
        said: set[str] = set()
        for scanned in self._scanned(list(videos.list_videos(inputs)), runner):
            try:
                if isinstance(scanned, Unreadable):
                    raise InputError(scanned.problem)
                for note in set(scanned.scan.notes) - said:
                    runner.say(f"Warning: {note}.")
                said.update(scanned.scan.notes)
                summary = summarise(scanned)
            except InputError as error:
                if not skip_bad:
                    raise
                runner.say(f"Skipped {error}")
                name = scanned.id if isinstance(scanned, Unreadable) else scanned.video.id
                yield Unreadable(name, str(error))
            else:
                yield summary

    def _scanned(
        self, listed: list[Entry | Unreadable], runner: Runner
    ) -> Iterator[ScannedVideo | Unreadable]:
        """Workers decode the videos that they can see. Others are decoded here."""
        paths = [video.path for video in listed if isinstance(video, Entry) and video.path]
        is_shared = bool(paths) and runner.sees(paths)
        planned = (self._planned(video, runner, is_shared) for video in listed)
        for is_divided, run in itertools.groupby(planned, lambda one: isinstance(one, list)):
            alike: Iterator[Any] = run
            yield from self._in_pieces(alike, runner) if is_divided else alike

    def _planned(
        self, video: Entry | Unreadable, runner: Runner, is_shared: bool
    ) -> list[WindowRange] | ScannedVideo | Unreadable:
        if isinstance(video, Unreadable):
            return video
        try:
            preparation = videos.preparation_for(video, self.preprocessing.preparation)
            geometry = Geometry(video.id, *videos.sizes_of(video), preparation)
            scan = self.plan(geometry, video.frame_rate())
            if is_shared and video.path and scan.rate:
                return divide(video, scan, runner.threads)
        except InputError as error:
            return Unreadable(video.id, str(error))
        return ScannedVideo(video, scan, self._streamed(video, scan, runner))

    def _streamed(
        self, video: Entry, scan: SlidingWindows, runner: Runner
    ) -> Iterator[ScoredWindows]:
        notes: list[str] = []
        # Spare threads decode ahead while this one shrinks frames, so no core waits.
        threads = min(2 * count_cores(), _MOST_DECODERS)
        frames = video.timed(scan.places.preparation, threads=threads, notes=notes)
        if self.preprocessing.preparation.stills:
            frames = videos.with_stored_stills(frames, video, scan.places.preparation)
        slabs = scan.slabs(frames)
        task, places = partial(scan.score, self.scorer), len(scan.places.boxes)
        yield from runner.stream("scan", task, slabs, unit="windows", size=lambda _: places)
        for note in notes:
            runner.say(f"{video.id}: {note}")

    def _in_pieces(
        self, files: Iterable[list[WindowRange]], runner: Runner
    ) -> Iterator[ScannedVideo]:
        scanned = scan_pieces(itertools.chain.from_iterable(files), self.scorer, runner)
        by_file = itertools.groupby(scanned, lambda pair: (pair[0].video, pair[0].scan))
        for (video, scan), pairs in by_file:
            yield ScannedVideo(video, scan, _joined(video, (result for _, result in pairs), runner))


def _joined(
    video: Entry, pieces: Iterable[ScannedPiece], runner: Runner
) -> Iterator[ScoredWindows]:
    notes: list[str] = []
    for piece in pieces:
        if piece.problem:
            raise InputError(piece.problem)
        notes += piece.notes
        yield from piece.windows
    for note in dict.fromkeys(notes):
        runner.say(f"{video.id}: {note}")


def findings_of(
    scanned: ScannedVideo, classes: np.ndarray, *, scores: bool, merging: Mapping[str, float]
) -> Findings:
    """Merge a video's windows into events. `merging` goes to `EventMerger`."""
    boxes = scanned.scan.places.boxes
    merger = EventMerger(classes, boxes, **merging)
    events, seconds, steps = [], 0.0, []
    for windows in scanned.windows:
        events += merger.add(windows)
        seconds = max(seconds, windows.end)
        if scores:
            middle, by_place = (windows.start + windows.end) / 2, windows.probabilities
            steps.append((middle, by_place.max(axis=0), by_place.argmax(axis=0)))
    events = sorted([*events, *merger.finish()], key=lambda event: event.start)
    step_scores = None
    if steps:
        times, best, places = map(np.array, zip(*steps, strict=True))
        x, y = np.array([box.middle for box in boxes]).T
        step_scores = StepScores(times, classes.tolist(), best, x[places], y[places])
    return Findings(scanned.video.id, videos.path_of(scanned.video), seconds, events, step_scores)
