"""Plots of frames, distances, confusion, weights and convergence.

Each function returns a Matplotlib figure, which a notebook shows and ``savefig`` writes.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ddlearn.display import as_text, plain_list, text_width
from ddlearn.errors import InputError
from ddlearn.viz.names import Labels, short_label, short_labels

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

BLUE = "#2171b5"
_MOST_ITEMS_SHOWN = 400
# Beyond this many, names would make a figure too large to draw or to read.
_MOST_NAMED = 120


def new_figure(width: float, height: float) -> Figure:
    """Return an empty figure of this size in inches."""
    from ddlearn.viz.figure import NotebookFigure

    return NotebookFigure(figsize=(width, height), layout="constrained")


def plot_frames(examples: Mapping[Any, np.ndarray]) -> Figure:
    """Show a strip of frames for each class.

    Parameters
    ----------
    examples : dict of label to ndarray of uint8, shape (time, height, width)
        Frames are taken evenly from first to last.
    """
    if not examples:
        raise InputError("There are no frames to plot. Give at least one class.")
    names = short_labels(examples)
    per_strip = 6 if len(examples) <= 12 else 3
    strips = [_frame_strip(np.asarray(frames), per_strip) for frames in examples.values()]
    aspect = max(strip.shape[1] / strip.shape[0] for strip in strips)
    n_columns = int(
        np.clip(10 // max(aspect * (0.8 if len(strips) <= 12 else 0.5), 1.3), 1, len(strips))
    )
    n_rows = math.ceil(len(strips) / n_columns)
    width = min(10 / n_columns, max(aspect, 1.6))
    figure = new_figure(n_columns * width, n_rows * (min(width / aspect, 3) + 0.35))
    for position, (label, strip) in enumerate(zip(names, strips, strict=True), start=1):
        axes = figure.add_subplot(n_rows, n_columns, position)
        axes.imshow(strip, cmap="gray", vmin=0, vmax=255)
        size = 10 if len(strips) <= 12 else 7
        axes.set_title(label, loc="left", fontsize=size, pad=3, parse_math=False)
        axes.set_axis_off()
    return figure


def plot_distances(matrix: Any, labels: Labels, names: Sequence[str]) -> Figure:
    """Show each descriptor's distance matrix, with the items in order of class.

    Parameters
    ----------
    matrix : array, shape (n, n, n_descriptors)
        It may be lazy: of more than 400 items, an even sample of 400 is read.
    labels : sequence, shape (n,)
    names : sequence of str, shape (n_descriptors,)
    """
    classes, codes = np.unique(
        [as_text(v) if v is None else v for v in plain_list(labels)], return_inverse=True
    )
    if tuple(matrix.shape) != (len(codes), len(codes), len(names)):
        raise InputError(
            f"The distances have shape {tuple(matrix.shape)}, but there are {len(codes)} items "
            f"and {len(names)} descriptors. Give the distances between the same items."
        )
    sample = np.sort(np.argsort(codes, kind="stable")[_evenly(len(codes), _MOST_ITEMS_SHOWN)])
    order = np.argsort(codes[sample], kind="stable")
    values = np.asarray(matrix[sample][:, sample])[np.ix_(order, order)]
    shown, starts, sizes = np.unique(codes[sample][order], return_index=True, return_counts=True)

    n_columns = min(len(names), 3 if len(shown) <= 20 else 2 if len(shown) <= 45 else 1)
    n_rows = math.ceil(len(names) / n_columns)
    side = max(3.1, 0.09 * min(len(shown), _MOST_NAMED))
    figure = new_figure(n_columns * side + 1.2, n_rows * (side - 0.1))
    for position, name in enumerate(names):
        axes = figure.add_subplot(n_rows, n_columns, position + 1)
        plane = values[..., position]
        # A few huge distances would otherwise use up the whole colour scale.
        top = np.percentile(plane, 99) or 1
        # With a fixed aspect, the layout can push the labels off the figure.
        picture = axes.imshow(plane, cmap="viridis", vmin=0, vmax=top, aspect="auto")
        figure.colorbar(picture, shrink=0.7).ax.tick_params(labelsize=8)
        axes.set_title(short_label(name), parse_math=False)
        axes.set(xticks=[], yticks=[])
        if position % n_columns == 0:
            name_ticks(axes.yaxis, np.array(short_labels(classes))[shown], starts + (sizes - 1) / 2)
    return figure


def plot_confusion(confusion: np.ndarray, classes: Labels) -> Figure:
    """Show the percentage of each class that was taken for each other.

    Parameters
    ----------
    confusion : ndarray, shape (true class, predicted class)
        Counts.
    classes : sequence, shape (n_classes,)
    """
    n = len(classes)
    side = max(_inches_for(n), 2.2)
    margin = _margin(classes)
    figure = new_figure(side + margin + 1.2, side + margin + 0.7)
    axes = figure.add_subplot()
    _draw_shares(axes, confusion, aspect="equal", numbers=n <= 20, unit="% of the true class")
    name_ticks(axes.yaxis, classes)
    name_ticks(axes.xaxis, classes, rotation=0 if n * margin <= side else 90)
    axes.set(title="Confusion", xlabel="predicted", ylabel="true")
    return figure


def plot_weights(weights: np.ndarray, descriptors: Sequence[str], classes: Labels) -> Figure:
    """Show each descriptor's share of the learned weight.

    Parameters
    ----------
    weights : ndarray, shape (n_descriptors,) or (n_classes, n_descriptors)
    descriptors, classes : sequence
    """
    if weights.ndim == 1:
        figure = new_figure(3.6 + _margin(descriptors), 1.1 + 0.32 * len(descriptors))
        axes = figure.add_subplot()
        bars = axes.barh(np.arange(len(weights)), _percentages(weights), color=BLUE)
        axes.bar_label(bars, fmt="%.0f", padding=3, fontsize=9)
        axes.margins(x=0.12)
        axes.invert_yaxis()
        axes.spines[["top", "right"]].set_visible(False)
        name_ticks(axes.yaxis, descriptors)
        axes.set(title="Learned weights", xlabel="% of the total weight", xlim=(0, None))
        return figure
    n = len(classes)
    height = max(_inches_for(n), 1.8)
    width = max(2.0, 0.45 * len(descriptors))
    figure = new_figure(width + _margin(classes) + 1.1, height + _margin(descriptors) + 0.5)
    axes = figure.add_subplot()
    _draw_shares(axes, weights, aspect="auto", numbers=n <= 40, unit="% of the class's weight")
    name_ticks(axes.yaxis, classes)
    name_ticks(axes.xaxis, descriptors, rotation=90)
    axes.set_title("Weights by class")
    return figure


def plot_convergence(
    curves: Sequence[np.ndarray], *, step: str = "iteration", quantity: str = "objective"
) -> Figure:
    """Show the training objective, with a line for each trial.

    Parameters
    ----------
    curves : sequence of ndarray, each of shape (n_steps,)
    step, quantity : str
        The names of the axes.
    """
    figure = new_figure(4.8, 3.2)
    axes = figure.add_subplot()
    for curve in curves:
        marker = "." if len(curve) <= 30 else ""
        axes.plot(curve, color=BLUE, alpha=max(0.25, 1 / len(curves)), marker=marker)
    values = np.concatenate(curves)
    if 0 < 20 * values.min() < values.max():
        axes.set_yscale("log")
    axes.locator_params(axis="x", integer=True)
    axes.spines[["top", "right"]].set_visible(False)
    title = "Convergence" if len(curves) == 1 else f"Convergence in {len(curves)} trials"
    axes.set(title=title, xlabel=step, ylabel=quantity)
    return figure


def _evenly(length: int, most: int) -> np.ndarray:
    return np.linspace(0, length - 1, min(length, most)).round().astype(int)


def _frame_strip(frames: np.ndarray, most: int) -> np.ndarray:
    """Lay a few frames of a clip (time, height, width) side by side, with white gaps."""
    gap = max(1, frames.shape[2] // 24)
    chosen = frames[_evenly(len(frames), most)]
    padded = np.pad(chosen, ((0, 0), (0, 0), (0, gap)), constant_values=255)
    return np.hstack(list(padded))[:, :-gap]


def _percentages(values: np.ndarray) -> np.ndarray:
    totals = values.sum(axis=-1, keepdims=True)
    return 100 * values / np.where(totals > 0, totals, 1)


def _draw_shares(axes: Axes, values: np.ndarray, *, aspect: Any, numbers: bool, unit: str) -> None:
    """Draw each row as percentages of its sum."""
    shares = _percentages(values)
    picture = axes.imshow(
        shares, cmap="Blues", vmin=0, vmax=100, aspect=aspect, interpolation="none"
    )
    axes.figure.colorbar(picture, label=unit, shrink=0.8, aspect=30)
    if not numbers:
        return
    size = _font_size(len(shares)) - 1
    for row, column in np.argwhere(shares > 0.5):
        share = shares[row, column]
        colour = "white" if share > 55 else "black"
        text = ">99" if 99.5 <= share < 100 - 1e-6 else f"{share:.0f}"
        axes.text(column, row, text, ha="center", va="center", color=colour, size=size)


def _inches_for(n_labels: int) -> float:
    return min(0.3 * n_labels, 6) if n_labels <= 60 else 0.1 * min(n_labels, _MOST_NAMED)


def _font_size(n_labels: int) -> int:
    return 10 if n_labels <= 12 else 8 if n_labels <= 40 else 6


def _margin(labels: Labels) -> float:
    """Estimate the inches that the longest label takes."""
    return 0.2 + max(map(text_width, short_labels(labels))) * _font_size(len(labels)) / 120


def name_ticks(
    axis: Axis, labels: Labels, positions: ArrayLike | None = None, *, rotation: int = 0
) -> None:
    """Mark an axis with users' labels, as text. Of very many, an even sample is named."""
    named = _evenly(len(labels), _MOST_NAMED)
    axis.set_ticks(
        named if positions is None else np.asarray(positions)[named],
        np.array(short_labels(labels))[named],
        fontsize=_font_size(len(labels)),
        rotation=rotation,
        parse_math=False,
    )
    axis.set_tick_params(length=0)
