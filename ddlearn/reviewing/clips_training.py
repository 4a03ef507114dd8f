"""A model of the labelled clips with its held-out figures, kept in the store for the next start."""

from __future__ import annotations

import base64
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from ddlearn.api.learning import evaluate, fit
from ddlearn.api.trials import learnable
from ddlearn.clips import Clips
from ddlearn.errors import InputError
from ddlearn.evaluation.mistakes import list_mistakes
from ddlearn.evaluation.result import Result
from ddlearn.model import Model
from ddlearn.store import Store

if TYPE_CHECKING:
    from distributed import Client

_RECORD = "review-clips-model"
_FOLDS = 5

Figures = dict[str, Any]


class Answer(NamedTuple):
    """What a model takes a clip for."""

    id: str
    label: str
    confidence: float


class ClipTraining(NamedTuple):
    """What the page shows of a model.

    Attributes
    ----------
    model : str
        Its file, in Base64.
    mistakes : list of Answer
        On labelled clips, the surest first.
    predictions : list of Answer
        On the others.
    figures, previous : dict, optional
        Its held-out figures, and those of the model before. One that the user brought has none.
    """

    model: str
    mistakes: list[Answer]
    predictions: list[Answer]
    figures: Figures | None = None
    previous: Figures | None = None

    @classmethod
    def load(cls, store: Store) -> Self | None:
        """Return the last training on a store, if there is one."""
        if (saved := store.record(_RECORD)) is None:
            return None
        lists = {key: [Answer(*one) for one in saved[key]] for key in ("mistakes", "predictions")}
        return cls(**saved | lists)

    def save(self, store: Store) -> None:
        """Keep it in the store, in one write."""
        store.save_record(_RECORD, self._asdict())


def train(
    clips: Clips, previous: Figures | None, client: Client | None, on_step: Callable[[str], None]
) -> ClipTraining:
    """Train on the labelled clips, cross-validate, and predict the others."""
    if sum(count > 1 for count in clips.classes.values()) < 2:
        raise InputError("Training needs two classes with two labels each. Press N to label more.")
    known, notes = learnable(clips)
    on_step("Training, step 1 of 3")
    model = fit(known, client=client)
    assert isinstance(model, Model)
    folds = min(_FOLDS, known.n_groups or len(known), max(known.classes.values()))
    figures: Figures = {"revision": clips.catalog.history.revision, "labelled": len(known)}
    mistakes = []
    on_step("Testing on held-out clips, step 2 of 3")
    try:
        result = evaluate(known, splits=f"folds:{max(folds, 2)}", client=client)
    except InputError as error:  # enough labels to train on may be too few to hold some out
        figures["notes"] = [f"There are no held-out figures. {error}"]
    else:
        assert isinstance(result, Result)
        figures |= _figures(result) | {"notes": [*notes, *result.notes]}
        mistakes = [Answer(m.id, str(m.answer), m.confidence or 0) for m in list_mistakes(result)]
    on_step("Predicting, step 3 of 3")
    unlabelled = [label is None for label in clips.labels]
    predictions = _answers(model, clips[unlabelled], client) if any(unlabelled) else []
    return ClipTraining(_encoded(model), mistakes, predictions, figures, previous)


def try_model(model: Model, clips: Clips, client: Client | None) -> ClipTraining:
    """Return what a model that was trained elsewhere says of the clips."""
    pairs = list(zip(_answers(model, clips, client), clips.labels, strict=True))
    mistakes = [one for one, label in pairs if label is not None and str(label) != one.label]
    mistakes.sort(key=lambda one: -one.confidence)
    return ClipTraining(_encoded(model), mistakes, [one for one, label in pairs if label is None])


def _figures(result: Result) -> Figures:
    pooled, confusion = result.pooled, result.confusion
    classes = zip(result.classes, confusion.diagonal(), confusion.sum(axis=1), strict=True)
    return {
        "folds": len(result.trials),
        "accuracy": [pooled.accuracy, *pooled.interval],
        "balanced": [pooled.balanced_accuracy, *pooled.balanced_interval],
        "classes": [[str(label), int(right), int(total)] for label, right, total in classes],
    }


def _answers(model: Model, clips: Clips, client: Client | None) -> list[Answer]:
    scores = model.predict_proba(clips, client=client)
    labels, confidences = model.classes[scores.argmax(axis=1)], np.max(scores, axis=1).tolist()
    return list(map(Answer, clips.ids, map(str, labels), confidences))


def _encoded(model: Model) -> str:
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "clips.model"))
        return base64.b64encode(path.read_bytes()).decode()
