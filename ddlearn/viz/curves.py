"""Plots of how well probabilities rank items, and of how far they can be believed."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ddlearn.display import rounded, text_width
from ddlearn.viz.names import Labels, short_labels
from ddlearn.viz.plots import BLUE, new_figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_NAMED = 10
_BESIDE: dict[str, Any] = {"loc": "center left", "bbox_to_anchor": (1, 0.5)}


def plot_roc(curves: Mapping[int, tuple[np.ndarray, np.ndarray, float]], classes: Labels) -> Figure:
    """Show each class against the rest. Of many classes, the hardest are named.

    Parameters
    ----------
    curves : dict of int to (false positive rates, true positive rates, area)
        By index into ``classes``.
    classes : sequence, shape (n_classes,)
    """
    names = short_labels(classes)
    longest = max(map(text_width, names))
    is_inside = len(curves) <= 3 and longest <= 16
    figure = new_figure(3.4 if is_inside else 4.4 + 0.075 * longest, 3.4)
    axes = _square(figure, title="ROC", xlabel="1 − specificity", ylabel="recall")
    hardest = sorted(sorted(curves, key=lambda code: curves[code][2])[:_MOST_NAMED])
    for code in curves.keys() - set(hardest):
        axes.plot(*curves[code][:2], color="0.8", linewidth=0.8)
    legend = axes.legend(
        [axes.plot(*curves[code][:2])[0] for code in hardest],
        [f"{names[code]}  {rounded(curves[code][2], 2)}" for code in hardest],
        title="AUC" if len(curves) <= _MOST_NAMED else "lowest AUC",
        frameon=False,
        fontsize=9,
        **({"loc": "lower right"} if is_inside else _BESIDE),
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure


def plot_reliability(
    confidence: np.ndarray, accuracy: np.ndarray, counts: np.ndarray, *, name: str
) -> Figure:
    """Show how often answers of each confidence were right, on an axis called ``name``.

    Each array has shape (n_bins,).
    """
    figure = new_figure(3.4, 3.4)
    axes = _square(figure, title="Reliability", xlabel=name, ylabel="share right")
    axes.plot(confidence, accuracy, color=BLUE, linewidth=1)
    axes.scatter(confidence, accuracy, s=8 + 120 * counts / counts.max(), color=BLUE, clip_on=False)
    axes.text(0.98, 0.03, "larger dots hold more answers", ha="right", fontsize=8, color="0.4")
    return figure


def _square(figure: Figure, **words: Any) -> Axes:
    axes = figure.add_subplot(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), **words)
    axes.plot([0, 1], [0, 1], color="0.6", linestyle=":", linewidth=1)
    axes.spines[["top", "right"]].set_visible(False)
    return axes
