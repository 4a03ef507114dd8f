"""What `evaluate` returns for marked events."""

from __future__ import annotations

import datetime
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any

from ddlearn.detection import counting
from ddlearn.detection.alarms import level_of
from ddlearn.detection.counting import OVERLAP, Track, count_events
from ddlearn.display import as_json, percent, summary_html, summary_text
from ddlearn.events import Findings
from ddlearn.events.tables import events_frame
from ddlearn.recordings.index import in_words

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_THRESHOLDS = (0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_SHOWN_THRESHOLDS = (0.1, 0.3, 0.5, 0.7, 0.9)
_TRACKS_IN_PLOT, _MOST_TRACKS = 24, 480


@dataclass(frozen=True, repr=False)
class EventResult:
    """How a detector does on recordings that it was not trained on.

    Attributes
    ----------
    protocol : str
        What was held out.
    notes : list of str
    """

    _tracks: Sequence[Track]
    _findings: Sequence[Findings]
    _source: str
    protocol: str
    notes: list[str]

    @functools.cached_property
    def events(self) -> dict[str, Any]:
        """The counts and shares at the model's own threshold, with their 95% "intervals"."""
        return _with_ranking(self._tracks)

    @functools.cached_property
    def baseline(self) -> dict[str, Any]:
        """The same for a plain motion detector, given its best threshold in hindsight."""
        return _with_ranking(counting.motion_baseline(self._tracks))

    @functools.cached_property
    def thresholds(self) -> list[dict[str, Any]]:
        """What each of several thresholds would give."""
        return [
            {"threshold": threshold}
            | count_events(self._tracks, level_of(threshold), intervals=False)
            for threshold in _THRESHOLDS
        ]

    @property
    def frame_auc(self) -> float | None:
        """The area under the ROC curve over all steps, with no scaling per recording."""
        return self.events["frame_auc"]

    @property
    def alarms(self) -> pd.DataFrame:
        """The held-out events, as `Detector.events` returns them."""
        return events_frame(self._findings)

    def to_dict(self) -> dict[str, Any]:
        """Return what ``--json`` prints."""
        return as_json(
            {
                "protocol": self.protocol,
                "recordings": len(self._findings),
                "seconds": round(sum(one.seconds for one in self._findings), 3),
                "events": self.events,
                "frame_auc": self.frame_auc,
                "average_precision": self.events["average_precision"],
                "average_precision_overlap": OVERLAP,
                "labels": self._by_label,
                "thresholds": self.thresholds,
                "baseline": self.baseline,
                "mistakes": self._mistakes(),
                "notes": self.notes,
            }
        )

    def plot(self) -> Figure:
        """Draw the first recordings' timelines, marked against found."""
        return self._timelines(self._tracks[:_TRACKS_IN_PLOT])

    def report(self, path: str | PathLike[str]) -> None:
        """Write one HTML page with the figures, every mistake and each timeline, and no footage."""
        from ddlearn.viz import page

        title, facts, tables = self._summary(self.thresholds)
        tables["Mistakes"] = self._mistakes()
        origin = f"Evaluation of {self._source} on {datetime.date.today().isoformat()}."
        shown = self._tracks[:_MOST_TRACKS]
        batches = [shown[at : at + _TRACKS_IN_PLOT] for at in range(0, len(shown), _TRACKS_IN_PLOT)]
        plots = [page.plot(self._timelines(tracks), "Timelines", "") for tracks in batches]
        explanation = (
            "Each row has its marks above, its alarms below, and the confidence behind them. "
            f"{len(shown):,} of {len(self._tracks):,} are shown."
        )
        parts = [
            page.header(title, origin, facts, self.notes),
            *(page.section(name, "", page.table(rows)) for name, rows in tables.items()),
            page.section("Timelines", explanation, *plots),
        ]
        page.write_page(path, title, "".join(parts))

    def __repr__(self) -> str:
        return summary_text(*self._summary(self._few_thresholds()), notes=self.notes)

    def _repr_html_(self) -> str:
        return summary_html(*self._summary(self._few_thresholds()), notes=self.notes)

    @functools.cached_property
    def _by_label(self) -> dict[str, dict[str, Any]]:
        labels = dict.fromkeys(track.label for track in self._tracks)
        if len(labels) == 1:
            return dict.fromkeys(labels, self.events)
        return {x: _with_ranking([t for t in self._tracks if t.label == x]) for x in labels}

    def _few_thresholds(self) -> list[dict[str, Any]]:
        return [row for row in self.thresholds if row["threshold"] in _SHOWN_THRESHOLDS]

    def _summary(
        self, thresholds: list[dict[str, Any]]
    ) -> tuple[str, dict[str, str], dict[str, Any]]:
        own = _in_words(self.events)
        # With no event to find, nothing sets the motion detector's threshold.
        plain = _in_words(self.baseline) if self.events["marked"] else dict.fromkeys(own, "-")
        false = self.events["false_alarms"]
        title = f"Found {own['found']} events, with {false:,} false alarm{'s' * (false != 1)}"
        seconds = sum(one.seconds for one in self._findings)
        footage = f"{in_words(seconds)} in {len(self._findings):,} recordings"
        if any(track.marked.watched is not None for track in self._tracks):
            footage += ", of which only the watched time counts"
        facts = {"footage": footage, "tested on": self.protocol}
        tables = {
            "Figures, with 95% intervals": [
                {"": name, "this model": own[name], "a motion detector": plain[name]}
                for name in own
            ],
            "Labels": [{"label": x} | _brief(row) for x, row in self._by_label.items()]
            * (len(self._by_label) > 1),
            "Other thresholds, for scan --threshold": [
                {"threshold": row["threshold"]} | _brief(row) for row in thresholds
            ],
        }
        return title, facts, tables

    def _mistakes(self) -> list[dict[str, Any]]:
        rows = []
        for track in self._tracks:
            times, _ = track.alarms(0)
            is_true, was_found = track.matches(times)
            wrong = {"missed": track.marks[~was_found], "false alarm": times[~is_true]}
            rows += [
                {
                    "file": track.marked.recording.id,
                    "label": track.label,
                    "start": start,
                    "end": end,
                    "mistake": kind,
                }
                for kind, stretches in wrong.items()
                for start, end in stretches.tolist()
            ]
        return rows

    def _timelines(self, tracks: Sequence[Track]) -> Figure:
        from ddlearn.detection.plots import plot_tracks

        return plot_tracks(tracks, with_labels=len(self._by_label) > 1)


def _with_ranking(tracks: Sequence[Track]) -> dict[str, Any]:
    return count_events(tracks) | {
        "average_precision": counting.average_precision(tracks),
        "frame_auc": counting.frame_auc(tracks),
    }


def _in_words(figures: dict[str, Any]) -> dict[str, str]:
    def ranged(name: str, write: Any = percent) -> str:
        if figures[name] is None:
            return "-"
        low, high = figures["intervals"][name]
        return f"{write(figures[name])} ({write(low)} to {write(high)})"

    return {
        "found": f"{figures['found']:,} of {figures['marked']:,}",
        "recall": ranged("recall"),
        "precision": ranged("precision"),
        "false alarms an hour": ranged("false_alarms_per_hour", _rate),
        "unmarked time under alarm": ranged("time_under_alarm"),
        f"average precision, overlap {OVERLAP}": _share(figures["average_precision"]),
        "frame AUC": _share(figures["frame_auc"]),
    }


def _brief(figures: dict[str, Any]) -> dict[str, str]:
    return {
        "found": f"{figures['found']:,} of {figures['marked']:,}",
        "false alarms": f"{figures['false_alarms']:,}",
        "an hour": _rate(figures["false_alarms_per_hour"] or 0),
        "time under alarm": _share(figures["time_under_alarm"]),
    }


def _rate(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


def _share(value: float | None) -> str:
    return "-" if value is None else percent(value)
