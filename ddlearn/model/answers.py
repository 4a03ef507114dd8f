"""A model's answers as rows and tables."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ddlearn.model.prediction import Prediction

if TYPE_CHECKING:
    import pandas as pd


LEADING = ("file", "label", "confidence", "unknown")


def columns(classes: np.ndarray) -> list[str]:
    """Name the columns of a table of predictions."""
    return [*LEADING, *(f"p_{label}" for label in classes)]


def row(prediction: Prediction, classes: np.ndarray) -> dict[str, Any]:
    """Return one row of a table of predictions."""
    scores = prediction.probabilities.tolist()
    best = int(np.argmax(scores))
    values = [prediction.id, classes.tolist()[best], scores[best], prediction.unknown, *scores]
    return dict(zip(columns(classes), values, strict=True))


def neighbor_table(
    ids: np.ndarray,
    labels: np.ndarray,
    terms: np.ndarray,
    descriptors: Sequence[Any],
    *,
    n: int,
    without: str | None,
) -> "pd.DataFrame":
    """Tabulate neighbours, given each descriptor's part (k, n_descriptors) of their distances."""
    import pandas as pd

    totals = terms.sum(axis=1)
    shares = terms / np.where(totals > 0, totals, 1)[:, None]
    table = pd.DataFrame(
        {"id": ids, "label": pd.Series(labels, dtype=labels.dtype if None in labels else None)}
        | {"distance": totals}
        | {f"share_{d.name}": share for d, share in zip(descriptors, shares.T, strict=True)}
    )
    return table[table["id"] != without].head(n).reset_index(drop=True)
