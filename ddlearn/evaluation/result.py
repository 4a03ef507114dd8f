"""What an evaluation found, with its plots, its report and its file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import datetime
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from ddlearn.display import name_some, plain_list
from ddlearn.errors import InputError
from ddlearn.evaluation import mistakes, report, saving, summary
from ddlearn.evaluation.findings import Findings
from ddlearn.evaluation.splits import Splits, on_both_sides, untrained_notes
from ddlearn.evaluation.trial import Outcome, score_trial
from ddlearn.evaluation.wording import Wording
from ddlearn.tables import check_output_path
from ddlearn.viz import curves, plots
from ddlearn.viz.page import image, write_page

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["Outcome", "Result", "load_result"]

_LEANING = (
    "The splits push these figures below chance: each trial's training set is short of the very "
    "classes that it tests, so a method that finds little signal answers against them. Read this "
    "as no signal, not as reversed labels. Fewer folds, each with groups of every class, lean less."
)


class Result(Findings):
    """How a method did on items that it had not trained on, beside its baselines.

    Start from `pooled`, `per_class` and `predictions`.

    Attributes
    ----------
    method : str
    settings : dict
        Every setting, resolved.
    descriptors : list of str
    ids, labels : ndarray, shape (n_items,)
    classes : ndarray, shape (n_classes,)
        Sorted.
    videos, item_groups : list or None
        The video that each item was cut from, and its group.
    grouped_by : str or None
        What the groups are, such as ``"patient"``.
    splits : str
    trials : list of Trial
    seconds : float
    notes : list of str
    source, date : str or None
        The store's name, and the time in ISO 8601. None in a result that release 0.2 saved.
    wording : Wording
    """

    @classmethod
    def gather(
        cls,
        *,
        method: str,
        settings: Mapping[str, Any],
        descriptors: Sequence[str],
        ids: Any,
        labels: Any,
        videos: Any,
        splits: Splits,
        outcomes: Sequence[Outcome],
        seconds: float,
        notes: Sequence[str] = (),
        groups: Any = None,
        grouped_by: str | None = None,
        wording: Wording | None = None,
        source: str | None = None,
    ) -> Result:
        """Score one outcome for each pair of ``splits``.

        ``videos`` and ``groups`` are None, or have a value for each item, which may be None.
        """
        ids, labels = plain_list(ids), np.array(plain_list(labels))
        classes, codes = np.unique(labels, return_inverse=True)
        notes = [*notes, *splits.notes, *untrained_notes(splits.pairs, labels.tolist())]
        if (videos := _given(videos)) is not None:
            videos = [v if v is not None else i for v, i in zip(videos, ids, strict=True)]
            if shared := on_both_sides(splits.pairs, videos):
                notes.append(
                    "Clips of one video are on both sides of a split, so expect less on new "
                    f"videos: {name_some(shared)}."
                )
        result = cls(
            method=method,
            settings=dict(settings),
            descriptors=list(descriptors),
            ids=np.array(ids, dtype=object),
            labels=labels,
            classes=classes,
            videos=videos,
            splits=splits.name,
            trials=[
                score_trial(outcome, pair, classes, codes, videos)
                for outcome, pair in zip(outcomes, splits.pairs, strict=True)
            ],
            seconds=float(seconds),
            notes=list(dict.fromkeys(notes)),
            item_groups=_given(groups),
            grouped_by=grouped_by,
            wording=wording or Wording(method),
            source=source,
            date=datetime.now().astimezone().isoformat(timespec="seconds"),
        )
        if result.held_out.is_handicapped:
            result.notes.append(_LEANING)
        return result

    def save(self, path: str | PathLike[str]) -> None:
        """Write the whole result as JSON, for `load_result` and `compare`."""
        saving.write(self, path)

    def plot_confusion(self) -> Figure:
        """Plot what each class was taken for, over all trials."""
        return plots.plot_confusion(self.confusion, self.classes)

    def plot_roc(self) -> Figure:
        """Plot each class's recall against its false alarms, as its threshold is lowered."""
        if not (found := self.held_out.roc_curves()):
            raise InputError("This result has no ROC: that takes probabilities for two classes.")
        return curves.plot_roc(found, self.classes)

    def plot_reliability(self) -> Figure:
        """Plot how often answers of each confidence were right."""
        if (bins := self.held_out.reliability()) is None:
            raise InputError("This result has no probabilities whose reliability could be shown.")
        return curves.plot_reliability(*bins, name=self.wording.confidence)

    def plot_weights(self) -> Figure:
        """Plot each descriptor's share of the weight, by class if classes have their own."""
        if (weights := self.weights) is None:
            raise InputError("This result has no descriptor weights, since its method learns none.")
        return plots.plot_weights(weights, self.descriptors, self.classes)

    def plot_convergence(self) -> Figure:
        """Plot the training objective of each trial."""
        if not (found := self._objectives()):
            raise InputError("This result has no objective to plot, since nothing was iterated.")
        return plots.plot_convergence(found, step=self.wording.step, quantity=self.wording.quantity)

    def report(
        self,
        path: str | PathLike[str],
        *,
        frames: Mapping[Any, np.ndarray] | bool | None = None,
        distances: Any = None,
        pictures: mistakes.FrameSource | None = None,
    ) -> None:
        """Write one HTML page that needs no other file and no network.

        Parameters
        ----------
        path : path-like
        frames : dict of label to ndarray of shape (time, height, width), or True, optional
            An example of each class, to show in the page. True takes them from ``pictures``.
        distances : array of shape (n_items, n_items, n_descriptors), optional
            The distances to show. For a sample of the items, give (array, labels, names).
        pictures : Clips, optional
            The clips that were tested, or anything whose ``read(id)`` gives an item's frames.
            The page then plays the most confident mistakes. Without this or ``frames``, it holds
            no footage.
        """
        check_output_path(path)
        footage = mistakes.footage(self, frames, pictures)
        figures = self._figures()
        if self._objectives():
            figures["Convergence"] = self.plot_convergence()
        if distances is not None:
            if not isinstance(distances, tuple):
                distances = (distances, self.labels, self.descriptors)
            figures["Distances"] = plots.plot_distances(*distances)
        write_page(path, summary.title(self), report.body(self, figures, footage))

    def __repr__(self) -> str:
        return summary.text(self)

    def _repr_html_(self) -> str:
        images = {name: image(figure, name) for name, figure in self._figures().items()}
        weights = [images.pop("Weights")] if "Weights" in images else []
        return summary.html(self, list(images.values()), weights)

    def _figures(self) -> dict[str, Figure]:
        figures = {"Confusion": self.plot_confusion()}
        if self.pooled.auc is not None:
            figures["ROC"] = self.plot_roc()
        if self.pooled.calibration_error is not None:
            figures["Reliability"] = self.plot_reliability()
        if self.weights is not None:
            figures["Weights"] = self.plot_weights()
        return figures

    def _objectives(self) -> list[np.ndarray]:
        return [t.objective for t in self.trials if t.objective is not None and len(t.objective)]


def load_result(path: str | PathLike[str]) -> Result:
    """Read a result that `Result.save` or ``ddlearn evaluate --save`` wrote.

    Parameters
    ----------
    path : path-like

    Returns
    -------
    Result
        Settings that were functions or other objects come back as their names.

    Examples
    --------
    >>> frames, labels = ddlearn.generated.clips(per_class=4, shape=(12, 24, 24))
    >>> clips = ddlearn.ingest(frames, folder / "clips.zarr", labels=labels)
    >>> ddlearn.evaluate(clips, trials=2).save(folder / "result.json")
    >>> len(ddlearn.load_result(folder / "result.json").trials)
    2
    """
    return saving.read(path, Result)


def _given(values: Any) -> list[Any] | None:
    """Return one value for each item, or None if no item has one."""
    values = [] if values is None else plain_list(values)
    return values if any(value is not None for value in values) else None
