"""A picture of when and where the evidence for an answer lay."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ddlearn.viz.plots import new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Moment:
    """A stretch's middle frame, and where in it the evidence lay.

    Attributes
    ----------
    time : float
    picture : ndarray of uint8, shape (height, width) or (height, width, 3)
    evidence : ndarray, shape (height, width)
        How far the classes' log scores move when the patch around a pixel is hidden.
    """

    time: float
    picture: np.ndarray
    evidence: np.ndarray


@dataclass(frozen=True)
class Explanation:
    """The score of each stretch alone, and the moments at which it was highest.

    Attributes
    ----------
    times, scores : ndarray, shape (n_stretches,)
        The middle of each stretch, and the label's score there.
    in_seconds : bool
        If not, the footage has no times, and `times` counts stretches.
    moments : list of Moment
        In order of time.
    """

    times: np.ndarray
    scores: np.ndarray
    in_seconds: bool
    moments: list[Moment]


def plot_explanation(title: str, found: Explanation) -> Figure:
    """Draw each moment under its evidence and, if there are several, the scores over time."""
    times, moments, in_seconds = found.times, found.moments, found.in_seconds
    height, width = moments[0].evidence.shape
    row = float(np.clip(8 / max(len(moments), 2) * height / width, 1, 4))
    heights = [row, 1.4] if len(times) > 1 else [row]
    figure = new_figure(9, sum(heights) + 1.1)
    figure.suptitle(title, parse_math=False)
    grid = figure.add_gridspec(len(heights), len(moments), height_ratios=heights)
    limit = max(moment.evidence.max() for moment in moments) or 1
    panels = [figure.add_subplot(grid[0, column]) for column in range(len(moments))]
    for axes, moment in zip(panels, moments, strict=True):
        axes.imshow(moment.picture, cmap="gray", vmin=0, vmax=255)
        opacity = 0.6 * (moment.evidence / limit).clip(0, 1)
        shown = axes.imshow(moment.evidence, cmap="YlOrRd", vmin=0, vmax=limit, alpha=opacity)
        axes.set_axis_off()
        if len(times) > 1:
            axes.set_title(f"{moment.time:.1f} s" if in_seconds else f"stretch {moment.time}")
    bar = figure.colorbar(shown, ax=panels, shrink=0.8, label="effect of hiding a place")
    bar.set_ticks([0, limit], labels=["none", "most"])
    if len(times) > 1:
        axes = figure.add_subplot(grid[1, :], ylim=(-0.05, 1.05), ylabel="score alone")
        axes.set_xlabel("seconds" if in_seconds else "stretch")
        axes.plot(times, found.scores, marker="o", markersize=3)
        for moment in moments:
            axes.axvline(moment.time, color="grey", linestyle=":")
    return figure
