"""What users call on a model of clips to search long videos."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ddlearn.events import Findings, Zones
from ddlearn.events.merging import SURE, THRESHOLD, check_merging
from ddlearn.events.scanning import scan_for_events
from ddlearn.events.tables import events_frame
from ddlearn.events.zones import Boxes
from ddlearn.model import answers
from ddlearn.model.inputs import Unreadable
from ddlearn.model.scanner import Scanner, findings_of
from ddlearn.model.scanning import Stride
from ddlearn.sources import open_entry

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from distributed import Client
    from matplotlib.figure import Figure


class ScanMethods(ABC):
    """The part of `Model` that slides its window over videos. It is an `EventFinder`."""

    @property
    @abstractmethod
    def classes(self) -> np.ndarray:
        """The labels."""

    @abstractmethod
    def _scanner(
        self, zones: Zones, stride: Stride, false_alarms: float | None, *, for_events: bool = True
    ) -> Scanner: ...

    def scan(
        self,
        video: Any,
        *,
        stride: Stride = None,
        zones: Boxes = None,
        ignore: Boxes = None,
        false_alarms: float | None = None,
        client: Client | None = None,
    ) -> xr.Dataset:
        """Slide a window the size of a training clip over a larger or longer video.

        The video is streamed and prepared as in training, less the crop and the limit on frames.
        A model of whole frames slides only in time.

        Parameters
        ----------
        video : file or array
        stride : int, (int, int, int) or "TxHxW", optional
            The step in frames, rows and columns. By default the window's size.
        zones, ignore : "X,Y,W,H", four numbers, or a list of them, optional
            Where to look and where not to, in the file's displayed pixels.
        false_alarms, client
            As for `predict_table`.

        Returns
        -------
        Dataset
            "label", "confidence" and "unknown" over (time, y, x), and "probability" over
            (time, y, x, class). The axes count frames and pixels of the prepared video. In the
            file, a window begins at "seconds", "left" and "top", and ``attrs`` has its size.
        """
        scanner = self._scanner(Zones(zones, ignore), stride, false_alarms, for_events=False)
        summarise = partial(answers.window_dataset, classes=self.classes)
        (found,) = scanner.run([open_entry(video)], summarise, client=client)
        assert not isinstance(found, Unreadable)
        return found

    def scan_records(
        self,
        inputs: Any,
        *,
        stride: Stride = None,
        zones: Boxes = None,
        ignore: Boxes = None,
        skip_bad: bool = False,
        false_alarms: float | None = None,
        client: Client | None = None,
    ) -> list[answers.Record]:
        """Return what ``scan --json`` prints: the windows of files, folders and stores."""
        scanner = self._scanner(Zones(zones, ignore), stride, false_alarms, for_events=False)
        summarise = partial(answers.window_records, classes=self.classes)
        found = scanner.run(inputs, summarise, skip_bad=skip_bad, client=client)
        return [record for one in found if not isinstance(one, Unreadable) for record in one]

    def events(
        self,
        video: Any,
        *,
        threshold: float = 0.5,
        shortest: float = 0.0,
        sure: float = SURE,
        stride: Stride = None,
        zones: Boxes = None,
        ignore: Boxes = None,
        scores: str | os.PathLike[str] | None = None,
        cut: str | os.PathLike[str] | None = None,
        skip_bad: bool = False,
        false_alarms: float | None = None,
        client: Client | None = None,
    ) -> pd.DataFrame:
        """Find what happens when and where. Videos are streamed, so length costs no memory.

        Parameters
        ----------
        video : file, folder, store or array, or a list of them
        threshold, shortest : float
            An event's least confidence, and its least length in seconds.
        sure : float
            A window more confident than this is an event even if its neighbours outvote it.
        scores, cut : path-like, optional
            A table to write with each step's best scores, and a folder for each event's video.
        stride, zones, ignore, skip_bad, false_alarms, client
            As for `scan` and `predict_table`, but by default windows overlap by half in time.

        Returns
        -------
        DataFrame
            "label", "start", "end", "confidence", "unknown", "file", and the box as "x", "y",
            "width" and "height". Times are in seconds, or in frames for an array.
        """
        merging = {"threshold": threshold, "shortest": shortest, "sure": sure}
        reading = {"stride": stride, "skip_bad": skip_bad, "false_alarms": false_alarms}
        found = scan_for_events(
            self,
            video,
            zones=zones,
            ignore=ignore,
            scores=scores,
            cut=cut,
            client=client,
            **merging,
            **reading,
        )
        return events_frame(found, extras=["unknown"])

    def find(
        self,
        inputs: Any,
        *,
        zones: Zones | None = None,
        threshold: float | None = None,
        shortest: float = 0.0,
        scores: bool = False,
        skip_bad: bool = False,
        client: Client | None = None,
        sure: float = SURE,
        stride: Stride = None,
        false_alarms: float | None = None,
    ) -> Iterator[Findings]:
        """Yield each file's events as it is done. `events` gathers them, and has the arguments."""
        merging = check_merging(THRESHOLD if threshold is None else threshold, shortest, sure)
        scanner = self._scanner(zones or Zones(), stride, false_alarms, for_events=True)
        summarise = partial(findings_of, classes=self.classes, scores=scores, merging=merging)
        for one in scanner.run(inputs, summarise, skip_bad=skip_bad, client=client):
            yield Findings(one.id, problem=one.problem) if isinstance(one, Unreadable) else one

    def plot_events(self, events: pd.DataFrame) -> Figure:
        """Draw what `events` returned, on a timeline for each file."""
        from ddlearn.viz.timeline import plot_timeline

        return plot_timeline(events.to_dict("records"), self.classes, events.attrs.get("seconds"))
