"""The model that `fit` returns for recordings."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ddlearn.cells.grid import STEP_SECONDS, Grid
from ddlearn.checks import positive_number
from ddlearn.detection.alarms import level_of
from ddlearn.detection.finding import find, list_recordings
from ddlearn.detection.normal import Dictionary, NormalScorer
from ddlearn.detection.scoring import Scorer
from ddlearn.detection.templates import EventScorer, FeatureSet, Template
from ddlearn.display import as_json, percent, summary_html, summary_text
from ddlearn.events import Findings, Zones
from ddlearn.events.scanning import scan_for_events
from ddlearn.events.tables import events_frame
from ddlearn.events.zones import Boxes
from ddlearn.model.archive import write_archive
from ddlearn.parallel import Runner
from ddlearn.recordings.index import in_words

if TYPE_CHECKING:
    import pandas as pd
    from distributed import Client
    from matplotlib.figure import Figure

Path = str | os.PathLike[str]


class Detector:
    """Finds when and where something happens in long recordings.

    `fit` returns one when it is given `events` or `normal`, and `load_model` reads it back.

    Attributes
    ----------
    settings : dict
        How it was trained, and under "held_out" how it did on footage held out inside training.
    """

    def __init__(
        self, scorer: Scorer, settings: Mapping[str, Any], signatures: Sequence[str] = ()
    ) -> None:
        self._scorer, self.settings = scorer, as_json(settings)
        self._signatures = list(signatures)  # of the recordings that it was trained on

    @property
    def method(self) -> str:
        """Either "events" or "normal"."""
        return "normal" if isinstance(self._scorer, NormalScorer) else "events"

    @property
    def classes(self) -> np.ndarray:
        """The labels that its events can have."""
        return np.array(self._scorer.labels)

    def events(
        self,
        video: Any,
        *,
        threshold: float = 0.5,
        shortest: float = 0.0,
        zones: Boxes = None,
        ignore: Boxes = None,
        scores: Path | None = None,
        cut: Path | None = None,
        store: Path | None = None,
        skip_bad: bool = False,
        client: Client | None = None,
    ) -> pd.DataFrame:
        """Find the events in files, folders or stores.

        Parameters
        ----------
        video : path, Index, or a list of them
        threshold : float
            An event's least confidence. Training put its own threshold at 0.5.
        shortest : float
            An event's least length, in seconds.
        zones, ignore : (x, y, width, height), or a list of them, optional
            Where to look, and where not to, in displayed pixels.
        scores : path, optional
            A table to write, of each step's and label's best place before any threshold.
        cut : path, optional
            A folder in which to write each event as a video.
        store : path or URL, optional
            Index the files here, so that the next scan decodes nothing.
        skip_bad : bool
            Report a file that cannot be read, and go on. ``attrs["skipped"]`` lists them.
        client : distributed.Client, optional

        Returns
        -------
        DataFrame
            "label", "start", "end", "confidence", "file", and the box as "x", "y", "width" and
            "height". From a model of normal footage, "distance" names what raised each event.
        """
        findings = scan_for_events(
            self,
            video,
            zones=zones,
            ignore=ignore,
            scores=scores,
            cut=cut,
            threshold=threshold,
            shortest=shortest,
            store=store,
            skip_bad=skip_bad,
            client=client,
        )
        return events_frame(findings, extras=["distance"] * bool(self._scorer.causes))

    def find(
        self,
        inputs: Any,
        *,
        zones: Zones | None = None,
        threshold: float | None = None,
        shortest: float = 0.0,
        scores: bool = False,
        skip_bad: bool = False,
        store: Path | None = None,
        client: Client | None = None,
    ) -> Iterator[Findings]:
        """Yield each file's findings. This is internal: call `events`."""
        level_of(threshold)
        shortest = positive_number("shortest", shortest) if shortest else 0.0
        with Runner(client) as runner:
            yield from find(
                self._scorer,
                list_recordings(inputs, runner, store=store, skip_bad=skip_bad),
                zones or Zones(),
                runner,
                threshold=threshold,
                shortest=shortest,
                keep_scores=scores,
                skip_bad=skip_bad,
            )

    def plot_events(self, events: pd.DataFrame) -> Figure:
        """Draw what `events` returned on a timeline."""
        from ddlearn.viz.timeline import plot_timeline

        return plot_timeline(events.to_dict("records"), self.classes, events.attrs.get("seconds"))

    def save(self, path: Path) -> None:
        """Write one file, which needs no store and holds no pickle and no footage."""
        scorer: Any = self._scorer
        fitted = (
            [asdict(t) for t in scorer.templates] if self.method == "events" else asdict(scorer)
        )
        about = {"detector": self.method, "settings": self.settings, "signatures": self._signatures}
        write_archive(path, about | {"fitted": fitted})

    @classmethod
    def _restore(cls, saved: Mapping[str, Any]) -> Self:
        fitted, about = saved["fitted"], (saved["settings"], saved.get("signatures", ()))
        if saved["detector"] == "events":
            templates = [Template(**t | {"features": FeatureSet(*t["features"])}) for t in fitted]
            return cls(EventScorer(templates), *about)
        dictionaries = [Dictionary(*parts) for parts in fitted["dictionaries"]]
        parsed = {"grid": Grid(**fitted["grid"]), "dictionaries": dictionaries}
        return cls(NormalScorer(**fitted | parsed), *about)

    def __repr__(self) -> str:
        return summary_text(*self._summary())

    def _repr_html_(self) -> str:
        return summary_html(*self._summary())

    def _summary(self) -> tuple[str, dict[str, str], dict[str, list[dict[str, Any]]]]:
        settings, scorer = self.settings, self._scorer
        rate, footage = settings["per_hour"], in_words(settings["seconds"])
        facts = {
            "trained on": f"{footage} in {settings['recordings']:,} recordings",
            "threshold": f"for {rate:g} false alarm{'s' * (rate != 1)} an hour"
            if rate
            else "for the fewest mistakes",
            "next": "ddlearn scan MODEL FOOTAGE, or ddlearn watch MODEL URL",
        }
        if not isinstance(scorer, EventScorer):
            return "Detector of what is unusual for one camera", facts, {}
        rows = [
            {
                "label": template.label,
                "looks at": template.features.description,
                "window": f"{template.window * STEP_SECONDS:.1f} s",
                "found": "{found:,} of {marked:,}".format(**settings["held_out"][template.label]),
                "false alarms": settings["held_out"][template.label]["false_alarms"],
                "time under alarm": percent(
                    settings["held_out"][template.label]["time_under_alarm"] or 0
                ),
            }
            for template in scorer.templates
        ]
        caption = "On the held-out footage that set the threshold, so these lean high"
        return "Detector of marked events", facts, {caption: rows}
