"""Timelines of marked against found events."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ddlearn.cells.grid import STEP_SECONDS
from ddlearn.detection.alarms import confidence_of
from ddlearn.detection.counting import Track
from ddlearn.viz.plots import name_ticks, new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_COLOURS = {"marked": "0.25", "missed": "#e69f00", "found": "#0072b2", "false alarm": "#d55e00"}
_MOST_POINTS = 1500
_LONGEST_NAME = 40


def plot_tracks(tracks: Sequence[Track], *, with_labels: bool) -> Figure:
    """Draw a row for each track: its marks above, its alarms below, and its confidence behind."""
    from matplotlib.patches import Patch

    longest = max(track.marked.recording.seconds for track in tracks)
    unit, seconds = ("seconds", 1) if longest <= 600 else ("minutes", 60)
    figure = new_figure(11, 1.2 + 0.36 * len(tracks))
    axes = figure.add_subplot(
        xlabel=unit, xlim=(0, longest / seconds), ylim=(len(tracks) - 0.5, -0.5)
    )
    names = []
    for row, track in enumerate(tracks):
        recording = track.marked.recording
        axes.broken_barh([(0, recording.seconds / seconds)], (row - 0.42, 0.84), color="0.96")
        firsts = np.arange(0, len(track.values), -(-len(track.values) // _MOST_POINTS))
        heights = confidence_of(np.maximum.reduceat(track.values, firsts))
        times = (firsts + 0.5) * STEP_SECONDS / seconds
        axes.fill_between(times, row + 0.42, row + 0.42 - 0.84 * heights, color="#c6dbef", lw=0)
        alarms, _ = track.alarms(0)
        is_true, was_found = track.matches(alarms)
        stretches = (
            track.marks[was_found],
            track.marks[~was_found],
            alarms[is_true],
            alarms[~is_true],
        )
        for colour, own, top in zip(
            _COLOURS.values(), stretches, (-0.3, -0.3, 0.04, 0.04), strict=True
        ):
            bars = [(start / seconds, (end - start) / seconds) for start, end in own]
            # The outline keeps a few seconds visible among hours.
            axes.broken_barh(bars, (row + top, 0.26), color=colour, linewidth=0.8)
        name = f"{recording.id}: {track.label}" if with_labels else recording.id
        names.append(name if len(name) <= _LONGEST_NAME else f"…{name[1 - _LONGEST_NAME :]}")
    name_ticks(axes.yaxis, names)
    axes.spines[["top", "right", "left"]].set_visible(False)
    keys = [
        Patch(color=c, label=name) for name, c in (_COLOURS | {"confidence": "#c6dbef"}).items()
    ]
    figure.legend(handles=keys, loc="outside upper center", ncols=len(keys), frameon=False)
    return figure
