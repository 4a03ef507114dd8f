"""The tables of an exploration, apart from the ways of showing them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ddlearn.clips import Clips


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Survey:
    """What summaries and pages are made from. `Exploration` describes the fields."""

    items: pd.DataFrame
    clusters: pd.DataFrame
    duplicates: pd.DataFrame
    outliers: pd.DataFrame
    faults: pd.DataFrame
    doubtful: pd.DataFrame
    neighbors: pd.DataFrame
    suggestions: pd.DataFrame
    descriptors: list[str]
    _clips: Clips
    _points: np.ndarray
    _seed: int

    def _duplicate_sets(self) -> list[list[str]]:
        return list(self.duplicates.groupby("set")["id"].agg(list))
