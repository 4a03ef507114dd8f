"""The model that `fit` returns."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ddlearn.checks import whole_number
from ddlearn.clips import Clips
from ddlearn.descriptors.blocks import describe_clips
from ddlearn.descriptors.footage import Footage
from ddlearn.display import as_json, name_some, summary_html, summary_text
from ddlearn.errors import InputError
from ddlearn.evaluation.wording import readable_choices
from ddlearn.events import Zones
from ddlearn.methods.protocol import AnyDescriptor, Predictor, Weighted, Worded
from ddlearn.methods.registry import method_named
from ddlearn.model import answers, saving
from ddlearn.model.decision import Decision, Threshold
from ddlearn.model.groups import groups_of, pool_groups
from ddlearn.model.inputs import Given, Inputs, Unreadable, checked_inputs, list_inputs
from ddlearn.model.novelty import NoveltyCheck
from ddlearn.model.prediction import Prediction, predict
from ddlearn.model.preprocessing import Preprocessing
from ddlearn.model.scan_methods import ScanMethods
from ddlearn.model.scanner import Scanner
from ddlearn.model.scanning import Stride
from ddlearn.model.scorer import ClipScorer
from ddlearn.parallel import Runner
from ddlearn.sources import Entry
from ddlearn.sources.preparation import as_flags
from ddlearn.tables import replacing

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from distributed import Client
    from matplotlib.figure import Figure

    from ddlearn.sources.labels.tables import TableSource


_ITEMS_FOR_PATCHES = 200
_NEXT_STEP = "Next: label new footage with `ddlearn predict MODEL FILE...`, or with model.predict."


class Model(ScanMethods):
    """A trained classifier, which prepares new footage as its training clips were.

    `fit` and `load_model` return one.

    Attributes
    ----------
    method : {"pegasos", "joint"}
    settings : dict
        Every setting, resolved.
    """

    def __init__(
        self,
        method: str,
        settings: Mapping[str, Any],
        preprocessing: Preprocessing,
        predictor: Predictor,
        novelty: NoveltyCheck | None = None,
    ) -> None:
        self.method = method
        self.settings = as_json(settings)
        self._preprocessing, self._predictor, self._novelty = preprocessing, predictor, novelty

    @property
    def classes(self) -> np.ndarray:
        """The labels, in the order of the columns of `predict_proba`."""
        return self._predictor.classes

    @property
    def descriptors(self) -> list[AnyDescriptor]:
        """The descriptors, fitted if they learn."""
        return list(self._predictor.descriptors)

    @property
    def weights(self) -> xr.DataArray:
        """DL-PEGASOS's weights on normalised distances, by (descriptor) or (class, descriptor)."""
        import xarray as xr

        weights = self._weighted("weights").weights
        coords = {"class": self.classes, "descriptor": [d.name for d in self.descriptors]}
        return xr.DataArray(weights, list(coords.items())[-weights.ndim :], name="weight")

    def predict(
        self,
        inputs: Inputs,
        *,
        threshold: Threshold = None,
        whole: bool = False,
        client: Client | None = None,
    ) -> np.ndarray:
        """Return a label for each input, shape (n,). The arguments are those of `predict_table`."""
        decision = Decision.of(self.classes, threshold)
        return self.classes[decision.choose(self.predict_proba(inputs, whole=whole, client=client))]

    def predict_proba(
        self, inputs: Inputs, *, whole: bool = False, client: Client | None = None
    ) -> np.ndarray:
        """Return each class's probability, shape (n, n_classes). See `predict_table`."""
        scorer = ClipScorer(self.descriptors, self._predictor.scorer(), None)
        found = self._predictions(inputs, scorer, whole, False, client)
        return np.array([v.probabilities for v in found]).reshape(len(found), len(self.classes))

    def predict_table(
        self,
        inputs: Inputs,
        *,
        group_by: str | None = None,
        labels: TableSource | None = None,
        threshold: Threshold = None,
        whole: bool = False,
        skip_bad: bool = False,
        false_alarms: float | None = None,
        client: Client | None = None,
    ) -> pd.DataFrame:
        """Label files, folders, arrays or stores.

        A video longer than the training clips gets the mean over its windows. A model of compiled
        clips takes the mean over nine clips cut in the same way.

        Parameters
        ----------
        inputs : path, array, Clips, or a list of them
            Files and arrays are prepared as in training.
        group_by : str, optional
            Give each group the mean of its inputs: "folder", or a column of `labels` or of a store.
        labels : path or DataFrame, optional
            A table with each file's group.
        threshold : dict or str, optional
            Such as ``{"fight": 0.3}`` or ``"fight=0.3"``: that class is the answer exactly when
            its score reaches so much. By default the answer is the class of highest score.
        whole : bool
            Take all of a video even if the model was trained with ``frames=N``.
        skip_bad : bool
            Report an input that cannot be read, and go on. ``attrs["skipped"]`` lists them.
        false_alarms : float, optional
            The share of ordinary footage to flag as unknown. By default as in `fit`.
        client : distributed.Client, optional
            Its workers read the files and stores that they can see. Others are read here.

        Returns
        -------
        DataFrame
            "file", "label", "confidence", "unknown", and "p_<label>" for each class. Groups have
            "group" in the place of "file", and their number of "files".
        """
        scorer, decision = self._scorer(false_alarms), Decision.of(self.classes, threshold)
        found = self._predictions(inputs, scorer, whole, skip_bad, client, group_by, labels)
        of_group = bool(group_by) or labels is not None
        table = answers.prediction_table(found, decision, of_group=of_group)
        table.attrs["skipped"] = {one.id: one.problem for one in found if one.problem}
        return table

    def predict_records(
        self,
        inputs: Inputs,
        *,
        neighbors: int = 0,
        explain: str | os.PathLike[str] | None = None,
        group_by: str | None = None,
        labels: TableSource | None = None,
        threshold: Threshold = None,
        whole: bool = False,
        skip_bad: bool = False,
        false_alarms: float | None = None,
        client: Client | None = None,
    ) -> list[answers.Record]:
        """Return what ``predict --json`` prints, with so many `neighbors`. See `predict_table`.

        `explain` names a folder, or for one input a PNG file, for the pictures of `Model.explain`.
        """
        if (of_group := bool(group_by) or labels is not None) and neighbors:
            raise InputError("A group has no neighbours. Leave out --neighbors or --group-by.")
        if of_group and explain:
            raise InputError("Only single files are explained. Leave out --explain or --group-by.")
        scorer, decision = self._scorer(false_alarms), Decision.of(self.classes, threshold)
        records = []
        found = self._predictions(inputs, scorer, whole, skip_bad, client, group_by, labels)
        pictures: list[Path] = []
        if explain:
            from ddlearn.model.explanation import picture_paths  # plain predicting needs no plots

            pictures = picture_paths(explain, [one.id for one in found])
        for position, one in enumerate(found):
            if not one.problem:
                records.append(answers.prediction_record(one, decision, of_group=of_group))
                if neighbors:
                    nearest = self._neighbors(self._opening(one), neighbors)
                    records[-1]["neighbors"] = nearest.to_dict("records")
                if pictures:
                    with replacing(pictures[position]) as unfinished:
                        figure = self._explanation(one, records[-1]["label"], whole)
                        figure.savefig(unfinished, format="png", dpi=110)
        return records

    def neighbors(self, item: Given, *, n: int = 5) -> pd.DataFrame:
        """Return the training items most like a file or array, under the learned weights.

        Returns
        -------
        DataFrame
            Nearest first: "id", "label", "distance", and each descriptor's share of the distance
            as "share_<name>". The search is exact. Of a long video, the opening is compared.
        """
        return self._neighbors(next(self._openings([item])), n)

    def explain(self, item: Given, *, whole: bool = False) -> Figure:
        """Draw when and where the evidence for an input's label lies.

        Short stretches are scored alone. In the three that score highest, each patch of a grid is
        hidden in turn, and is marked by how far the scores then move.

        Parameters
        ----------
        item : path, array, or Clips with one item
        whole : bool
            As in `predict_table`.

        Returns
        -------
        matplotlib.figure.Figure
        """
        answer, *more = self._predictions(item, self._scorer(None), whole, False, None)
        if more:
            raise InputError(f"explain takes one input at a time, not {1 + len(more):,}.")
        return self._explanation(answer, self.classes[answer.probabilities.argmax()], whole)

    def plot_energy(self) -> Figure:
        """Draw the joint learner's energy by round."""
        return self._worded("an energy").plot_energy()

    def plot_word_use(self) -> Figure:
        """Draw how much each class of a joint model uses each word."""
        return self._worded("words").plot_word_use()

    def plot_words(self, inputs: Inputs, *, words: Sequence[int] | None = None) -> Figure:
        """Draw the patches that a joint model's words answer to most, before and after learning.

        Parameters
        ----------
        inputs : list of files or arrays, or Clips
            Where to look for patches. Of `Clips`, up to 200 evenly spaced items are read.
        words : list of int, optional
            By default the most used.
        """
        predictor = self._worded("words")
        if isinstance(inputs, Clips):
            inputs = inputs[:: -(-len(inputs) // _ITEMS_FOR_PATCHES)]
        return predictor.plot_words(list(self._openings(inputs)), words=words)

    def plot_evidence(self, item: Given) -> Figure:
        """Draw where in a file or array a joint model finds evidence for the winning class."""
        return self._worded("evidence").plot_evidence(next(self._openings([item])))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file, which needs no store and holds no pickle."""
        saving.write(
            path, self.method, self.settings, self._preprocessing, self._predictor, self._novelty
        )

    def __repr__(self) -> str:
        return f"{summary_text(*self._summary())}\n\n{_NEXT_STEP}"

    def _repr_html_(self) -> str:
        return summary_html(*self._summary())

    def _summary(self) -> tuple[str, dict[str, Any]]:
        shape = " × ".join(map(str, self._preprocessing.shape)) + " (time, height, width)"
        facts, names = self._predictor.facts(), [one.name for one in self.descriptors]
        chosen = facts.get("chosen in training", {})
        wording = method_named(self.method).wording_for(self.settings, chosen)
        if chosen:
            facts["chosen in training"] = readable_choices(chosen, names)
        return f"{wording.title}: a model of {len(self.classes)} classes", {
            "classes": name_some(self.classes.tolist(), limit=20),
            "input": f"any size; typically {shape}" if self._preprocessing.any_size else shape,
            "preparation": as_flags(self._preprocessing.preparation.to_dict()),
            "descriptors": names,
            **facts,
            **wording.caveats(),
            "settings": wording.applied(self.settings),
        }

    def _weighted(self, what: str) -> Weighted:
        if not isinstance(self._predictor, Weighted):
            raise InputError(f"Only a model of the method pegasos has {what}.")
        return self._predictor

    def _worded(self, what: str) -> Worded:
        if not isinstance(self._predictor, Worded):
            raise InputError(f"Only a model of the method joint has {what}.")
        return self._predictor

    def _scorer(self, false_alarms: float | None) -> ClipScorer:
        novelty = self._novelty
        if false_alarms is not None:
            if novelty is None:
                raise InputError("This model flags nothing, as none from 0.1 does. Fit it again.")
            novelty = novelty.at_rate(false_alarms)
        extra = novelty.extra if novelty else []
        return ClipScorer([*self.descriptors, *extra], self._predictor.scorer(), novelty)

    def _scanner(
        self, zones: Zones, stride: Stride, false_alarms: float | None, *, for_events: bool = True
    ) -> Scanner:
        return Scanner(self._scorer(false_alarms), self._preprocessing, zones, stride, for_events)

    def _predictions(
        self,
        inputs: Inputs,
        scorer: ClipScorer,
        whole: bool,
        skip_bad: bool,
        client: Client | None,
        group_by: str | None = None,
        labels: TableSource | None = None,
    ) -> list[Prediction]:
        prepared = self._preprocessing
        with Runner(client) as runner:
            listed = checked_inputs(
                inputs, runner, of_images=prepared.shape[0] == 1, skip_bad=skip_bad
            )
            is_grouped = group_by or labels is not None
            groups = groups_of(listed, group_by or "group", labels, runner) if is_grouped else None
            found = predict(listed, scorer, prepared, runner, whole=whole, skip_bad=skip_bad)
        return found if groups is None else pool_groups(found, groups)

    def _openings(self, inputs: Inputs) -> Iterator[Footage]:
        """Yield the first clip of each input."""
        for one in list_inputs(inputs, of_images=self._preprocessing.shape[0] == 1, notes=[]):
            if isinstance(one, Unreadable):
                raise InputError(one.problem)
            if isinstance(one, Clips):
                yield from map(one.footage, range(len(one)))
            else:
                yield next(self._preprocessing.clips_of(one, []))

    def _explanation(self, answer: Prediction, label: object, whole: bool) -> Figure:
        from ddlearn.model.explanation import find_evidence
        from ddlearn.viz.evidence import plot_explanation

        if isinstance(answer.source, Clips):
            item = answer.source.select([answer.id])
            clips = self._preprocessing.clips_of_stored(item.footage(0), item.items[0].fps)
        else:
            assert isinstance(answer.source, Entry)
            clips = self._preprocessing.clips_of(answer.source, [], whole=whole)
        column = self.classes.tolist().index(label)
        scorer = ClipScorer(self.descriptors, self._predictor.scorer(), None)
        found = find_evidence(clips, scorer, column)
        title = f"{Path(answer.id).name}: {label} ({answer.probabilities[column]:.2f})"
        return plot_explanation(title, found)

    def _opening(self, prediction: Prediction) -> Footage:
        if isinstance(prediction.source, Entry):
            return next(self._preprocessing.clips_of(prediction.source, []))
        assert isinstance(prediction.source, Clips)
        return prediction.source.footage(prediction.id)

    def _neighbors(self, clip: Footage, n: int, without: str | None = None) -> pd.DataFrame:
        predictor, n = self._weighted("neighbours"), whole_number("n", n)
        query = describe_clips(self.descriptors, [clip], "the clip")
        found = predictor.nearest(query, n + (without is not None))
        return answers.neighbor_table(*found, self.descriptors, n=n, without=without)
