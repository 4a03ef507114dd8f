"""The model that `fit` returns."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ddlearn.checks import whole_number
from ddlearn.clips import Clips
from ddlearn.descriptors.blocks import describe_clips
from ddlearn.descriptors.footage import Footage
from ddlearn.display import as_json, name_some, summary_html, summary_text
from ddlearn.errors import InputError
from ddlearn.evaluation.wording import readable_choices
from ddlearn.events.merging import Event, find_events
from ddlearn.methods.protocol import Predictor, Weighted, Worded
from ddlearn.methods.registry import method_named
from ddlearn.model import answers, saving
from ddlearn.model.inputs import Unreadable, list_inputs
from ddlearn.model.novelty import NoveltyCheck
from ddlearn.model.prediction import ClipScorer, Prediction, predictions
from ddlearn.model.preprocessing import Preprocessing
from ddlearn.model.scanning import Scan
from ddlearn.parallel import Runner
from ddlearn.sources import Entry, open_entry
from ddlearn.sources.preparation import as_flags

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from distributed import Client
    from matplotlib.figure import Figure


_ITEMS_FOR_PATCHES = 200
_NEXT_STEP = "Next: label new footage with `ddlearn predict MODEL FILE...`, or with model.predict."


class Model:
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
    def descriptors(self) -> list[Any]:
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
        self, inputs: Any, *, whole: bool = False, client: Client | None = None
    ) -> np.ndarray:
        """Return a label for each input, shape (n,). The arguments are those of `predict_table`."""
        return self.classes[self.predict_proba(inputs, whole=whole, client=client).argmax(axis=1)]

    def predict_proba(
        self, inputs: Any, *, whole: bool = False, client: Client | None = None
    ) -> np.ndarray:
        """Return each class's probability, shape (n, n_classes). See `predict_table`."""
        judge = ClipScorer(self.descriptors, self._predictor.scorer(), None)
        found = self._predictions(inputs, judge, whole=whole, skip_bad=False, client=client)
        return np.array([v.probabilities for v in found]).reshape(len(found), len(self.classes))

    def predict_table(
        self,
        inputs: Any,
        *,
        whole: bool = False,
        skip_bad: bool = False,
        false_alarms: float | None = None,
        client: Client | None = None,
    ) -> pd.DataFrame:
        """Judge files, folders, arrays or stores.

        A video longer than the training clips is judged window by window, and gets the mean. A
        model of compiled clips judges a video by nine clips cut in the same way.

        Parameters
        ----------
        inputs : path, array, Clips, or a list of them
            Files and arrays are prepared as in training.
        whole : bool
            Judge all of a video even if the model was trained with ``frames=N``.
        skip_bad : bool
            Report an input that cannot be read, and go on. ``attrs["skipped"]`` lists them.
        false_alarms : float, optional
            The share of ordinary footage to flag as unknown. By default as in `fit`.
        client : distributed.Client, optional
            Its workers judge the files and stores that they can see. Others are judged here.

        Returns
        -------
        DataFrame
            "file", "label", "confidence", "unknown", and "p_<label>" for each class. Only those
            of DL-PEGASOS's `best` and `pretrained` are calibrated probabilities.
        """
        import pandas as pd

        judge = self._judge(false_alarms)
        found = self._predictions(inputs, judge, whole=whole, skip_bad=skip_bad, client=client)
        rows = [answers.row(v, self.classes) for v in found if not v.problem]
        table = pd.DataFrame(rows, columns=answers.columns(self.classes))
        table.attrs["skipped"] = {v.id: v.problem for v in found if v.problem}
        return table

    def neighbors(self, item: Any, *, n: int = 5) -> pd.DataFrame:
        """Return the training items most like a file or array, under the learned weights.

        Returns
        -------
        DataFrame
            Nearest first: "id", "label", "distance", and each descriptor's share of the distance
            as "share_<name>". The search is exact. Of a long video, the opening is compared.
        """
        return self._neighbors(next(self._openings([item])), n)

    def scan(
        self,
        video: Any,
        *,
        stride: Any = None,
        false_alarms: float | None = None,
        client: Client | None = None,
    ) -> xr.Dataset:
        """Slide a window the size of a training clip over a larger or longer video.

        The video is streamed and prepared as in training, less the crop and the limit on frames.
        A model of mixed footage looks at whole frames, and slides only in time.

        Parameters
        ----------
        video : file or array
        stride : int, (int, int, int) or "TxHxW", optional
            The step in frames, rows and columns. By default the window's size.
        false_alarms, client
            As for `predict_table`.

        Returns
        -------
        Dataset
            "label", "confidence" and "unknown" over (time, y, x), and "probability" over
            (time, y, x, class). Coordinates are each window's first frame, row and column in the
            prepared video; "seconds" is its start in the file.
        """
        scan = Scan.of(
            open_entry(video),
            self._preprocessing,
            stride,
            slides=not self._preprocessing.whole_frames,
        )
        with Runner(client) as runner:
            layers = list(scan.layers(self._judge(false_alarms), runner))
        return scan.to_dataset(layers, self.classes)

    def events(
        self,
        video: Any,
        *,
        threshold: float = 0.5,
        shortest: float = 0.0,
        stride: Any = None,
        false_alarms: float | None = None,
        client: Client | None = None,
    ) -> pd.DataFrame:
        """Find what happens when in a long video. It is streamed, so its length costs no memory.

        Each window is prepared as for `predict`. A model of compiled clips slides over the frame
        too, and takes the mean.

        Parameters
        ----------
        video : file or array
        threshold : float
            The least confidence of an event.
        shortest : float
            The least length of an event, in seconds.
        stride, false_alarms, client
            As for `scan`, but by default windows overlap by half in time.

        Returns
        -------
        DataFrame
            "label", "start", "end", "confidence" and "unknown". Times are in seconds, or in
            frames for an array.
        """
        import pandas as pd

        scan = Scan.of(
            open_entry(video),
            self._preprocessing,
            stride,
            slides=bool(self._preprocessing.recipe),
            for_events=True,
        )
        with Runner(client) as runner:
            windows = (layer.window() for layer in scan.layers(self._judge(false_alarms), runner))
            found = list(find_events(windows, self.classes, threshold=threshold, shortest=shortest))
        return pd.DataFrame(found, columns=list(Event._fields))

    def plot_events(self, events: pd.DataFrame) -> Figure:
        """Draw what `events` returned on a timeline."""
        from ddlearn.viz.timeline import plot_timeline

        return plot_timeline(events.to_dict("records"), self.classes)

    def plot_energy(self) -> Figure:
        """Draw the joint learner's energy by round."""
        return self._worded("an energy").plot_energy()

    def plot_word_use(self) -> Figure:
        """Draw how much each class of a joint model uses each word."""
        return self._worded("words").plot_word_use()

    def plot_words(self, inputs: Any, *, words: Sequence[int] | None = None) -> Figure:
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

    def plot_evidence(self, item: Any) -> Figure:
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

    def _judge(self, false_alarms: float | None) -> ClipScorer:
        novelty = self._novelty
        if false_alarms is not None:
            if novelty is None:
                raise InputError("This model flags nothing, as none from 0.1 does. Fit it again.")
            novelty = novelty.at_rate(false_alarms)
        extra = novelty.extra if novelty else []
        return ClipScorer([*self.descriptors, *extra], self._predictor.scorer(), novelty)

    def _predictions(
        self, inputs: Any, judge: ClipScorer, *, whole: bool, skip_bad: bool, client: Client | None
    ) -> list[Prediction]:
        notes: list[str] = []
        listed = list_inputs(inputs, of_images=self._preprocessing.shape[0] == 1, notes=notes)
        if not skip_bad:  # a mistyped name is refused before the long work
            listed = [one for one in listed if isinstance(one, Unreadable)] or listed
        found, concerned = [], defaultdict(list)
        with Runner(client) as runner:
            for prediction in predictions(listed, judge, self._preprocessing, runner, whole=whole):
                if prediction.problem and not skip_bad:
                    raise InputError(prediction.problem)
                if prediction.problem:
                    runner.say(f"Skipped {prediction.problem}")
                for note in prediction.notes:
                    concerned[note].append(prediction.id)
                found.append(prediction)
            notes += [f"Warning: {name_some(ids, limit=3)}: {x}" for x, ids in concerned.items()]
            for note in notes:
                runner.say(note)
        return found

    def _openings(self, inputs: Any) -> Iterator[Footage]:
        """Yield the first clip of each input."""
        for one in list_inputs(inputs, of_images=self._preprocessing.shape[0] == 1, notes=[]):
            if isinstance(one, Unreadable):
                raise InputError(one.problem)
            if isinstance(one, Clips):
                yield from map(one.footage, range(len(one)))
            else:
                yield next(self._preprocessing.clips_of(one, []))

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


def load_model(path: str | os.PathLike[str], *, descriptors: Any = ()) -> Model:
    """Read a model file. It runs no code from the file.

    Parameters
    ----------
    path : path-like
    descriptors : list, optional
        Your own descriptors that the model was trained with. What they learned is in the file.
    """
    return Model(*saving.read(path, descriptors))
