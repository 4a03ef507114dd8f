"""A result as a JSON file: the figures, for any reader, and the record that they come from."""

import json
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from ddlearn.display import as_json
from ddlearn.errors import InputError
from ddlearn.evaluation.findings import Findings
from ddlearn.evaluation.scores import Score
from ddlearn.evaluation.trial import Trial
from ddlearn.evaluation.wording import Wording
from ddlearn.tables import replacing

FORMAT = 1

Kind = TypeVar("Kind", bound=Findings)


def write(result: Findings, path: str | PathLike[str]) -> None:
    """Write a result. An older file stays until this one is whole."""
    record = _fields(result) | {"trials": [_fields(trial) for trial in result.trials]}
    document = {"result_format": FORMAT, **result.to_dict(), "record": as_json(record)}
    with replacing(path) as partial:
        partial.write_text(json.dumps(document, allow_nan=False), encoding="utf-8")


def read(path: str | PathLike[str], kind: type[Kind]) -> Kind:
    """Undo `write`."""
    try:
        document = json.loads(Path(path).expanduser().read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except ValueError:
        document = None
    if not isinstance(document, dict) or "result_format" not in document:
        raise InputError(
            f"{path} is not a whole saved result. Write one with evaluate --save or result.save; "
            "what --json prints lacks the answers for each item."
        )
    if document["result_format"] != FORMAT:
        raise InputError(f"{path} was saved by a newer ddlearn. Upgrade to read it.")
    try:
        return _restored(document["record"], kind)
    except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path} is damaged ({error}). Evaluate and save it again.") from error


def _fields(instance: Any) -> dict[str, Any]:
    return {field.name: getattr(instance, field.name) for field in fields(instance)}


def _restored(record: dict[str, Any], kind: type[Kind]) -> Kind:
    ids, labels = np.array(record["ids"], dtype=object), np.array(record["labels"])
    classes = np.unique(labels)
    for name in ("labels", "videos", "item_groups"):
        if record[name] is not None and len(record[name]) != len(ids):
            raise ValueError(f"its {name} do not match its items")
    if not (trials := [_trial(trial, len(ids), classes) for trial in record["trials"]]):
        raise ValueError("it has no trials")
    arrays = {"ids": ids, "labels": labels, "classes": classes, "trials": trials}
    values: dict[str, Any] = record | arrays | {"wording": Wording(*record["wording"])}
    return kind(**values)


def _trial(record: dict[str, Any], n_items: int, classes: np.ndarray) -> Trial:
    values: dict[str, Any] = record | {
        "train": np.array(record["train"], dtype=np.intp),
        "test": np.array(record["test"], dtype=np.intp),
        "predicted": np.array(record["predicted"]),
        "baselines": {name: Score(*pair) for name, pair in record["baselines"].items()},
        "baseline_hits": {
            name: np.reshape(hits, len(classes)) for name, hits in record["baseline_hits"].items()
        },
    }
    for name in ("weights", "objective", "probabilities"):
        values[name] = None if record[name] is None else np.array(record[name], dtype=float)
    trial = Trial(**values)
    indices, chances = np.concatenate([trial.train, trial.test]), trial.probabilities
    if not (
        0 <= indices.min() <= indices.max() < n_items
        and trial.predicted.shape == trial.test.shape
        and np.isin(trial.predicted, classes).all()
        and (chances is None or chances.shape == (len(trial.test), len(classes)))
        and (chances is None or np.isfinite(chances).all())
    ):
        raise ValueError("a trial's answers do not match its items")
    return trial
