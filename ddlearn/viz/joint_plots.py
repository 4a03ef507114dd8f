"""Plots of what the joint learner's words are, and of what they do."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ddlearn.viz.names import short_label, short_labels
from ddlearn.viz.plots import new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_GAP = 2  # pixels between patches


def plot_energy(energies: Mapping[str, np.ndarray]) -> Figure:
    """Show the energy at the start and after each accepted round, for each descriptor."""
    figure = new_figure(5.5, 3.4)
    axes = figure.add_subplot(xlabel="round", ylabel="energy")
    lines = [axes.plot(energy, marker="o", markersize=4)[0] for energy in energies.values()]
    axes.legend(lines, list(energies), frameon=False)
    axes.locator_params(axis="x", integer=True)
    return figure


def plot_words(before: np.ndarray, after: np.ndarray, words: Sequence[int]) -> Figure:
    """Show the patches that each word answers to most, best first.

    Parameters
    ----------
    before, after : ndarray of uint8, shape (words, patches, side, side)
        For the first dictionary and the learned one.
    words : sequence of int
        Each row's index in the dictionary.
    """
    n_words, n_patches, side, _ = before.shape
    figure = new_figure(0.9 * n_patches + 1, 0.45 * n_words + 0.6)
    for column, (title, patches) in enumerate([("before learning", before), ("after", after)]):
        spaced = np.pad(patches, [(0, 0), (0, 0), (0, _GAP), (0, _GAP)], constant_values=255)
        sheet = spaced.swapaxes(1, 2).reshape(n_words * (side + _GAP), -1)
        axes = figure.add_subplot(1, 2, column + 1, title=title, xticks=[], frame_on=False)
        axes.imshow(sheet, cmap="gray", vmin=0, vmax=255)
        axes.set_yticks(np.arange(n_words) * (side + _GAP) + side / 2, [f"word {k}" for k in words])
        axes.tick_params(length=0, labelleft=column == 0)
    return figure


def plot_word_use(use: np.ndarray, classes: Sequence[object]) -> Figure:
    """Show how much each word adds to each class's lead; `use` has shape (classes, words)."""
    order = np.lexsort((-use.max(axis=0), use.argmax(axis=0)))
    figure = new_figure(10, 1.2 + min(0.24 * len(classes), 12))
    axes = figure.add_subplot(xlabel="words, grouped by the class that they serve most", xticks=[])
    image = axes.imshow(use[:, order], cmap="Blues", vmin=0, aspect="auto", interpolation="nearest")
    names = short_labels(classes)
    axes.set_yticks(
        range(len(names)), names, fontsize=9 if len(names) <= 50 else 6, parse_math=False
    )
    figure.colorbar(image, label="added to the class's lead")
    return figure


def plot_evidence(frame: np.ndarray, evidence: np.ndarray, label: object) -> Figure:
    """Show a frame, and beside it where the evidence for `label` lies.

    Parameters
    ----------
    frame : ndarray of uint8, shape (height, width)
    evidence : ndarray, shape (height, width)
        Positive where it speaks for the label.
    label : str or int
    """
    figure = new_figure(9, np.clip(4 * frame.shape[0] / frame.shape[1], 1.5, 8) + 0.4)
    plain, marked = figure.subplots(1, 2)
    for axes in (plain, marked):
        axes.imshow(frame, cmap="gray", vmin=0, vmax=255)
        axes.set_axis_off()
    limit = np.abs(evidence).max() or 1
    image = marked.imshow(evidence, cmap="RdBu_r", vmin=-limit, vmax=limit, alpha=0.65)
    marked.set_title(f"evidence for {short_label(label)}", parse_math=False)
    figure.colorbar(image, shrink=0.8).set_ticks([-limit, limit], labels=["against", "for"])
    return figure
