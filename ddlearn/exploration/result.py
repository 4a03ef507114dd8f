"""What exploring found."""

from dataclasses import dataclass
from os import PathLike
from typing import Any

import pandas as pd

from ddlearn.display import as_json, name_some, summary_html, summary_text
from ddlearn.exploration.findings import Survey
from ddlearn.exploration.report import write_report

_ROWS_SHOWN = 10


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Exploration(Survey):
    """What `explore` found, as DataFrames. Each has an "id" column, so `gallery` can show it.

    Attributes
    ----------
    items : DataFrame
        Every item: "id", "label", "cluster", "rank_in_cluster" (0 is the most typical) and
        "oddness" (1 is ordinary).
    clusters : DataFrame
        Largest first: "cluster", "size", and the "id" of its most typical item.
    duplicates : DataFrame
        "set" and "id" of each item that has a copy.
    outliers : DataFrame
        "id" and "oddness" of the 100 oddest items, oddest first.
    faults : DataFrame
        "id" and "fault", which is "blank" or "frozen".
    doubtful : DataFrame
        Labels that the other labels contradict, most doubtful first: "id", "label", the
        "suggested" label, and the "margin" by which it scores higher.
    neighbors : DataFrame
        The five nearest others "of" each item, nearest first: their "id" and "distance".
    suggestions : DataFrame
        The "id" of 20 items, as `suggest` gives them.
    descriptors : list of str
    """

    def to_dict(self) -> dict[str, Any]:
        """Return the findings as JSON values, with each item named by its id."""
        found = {
            "store": self._clips.url,
            "items": len(self.items),
            "descriptors": self.descriptors,
            "duplicates": self._duplicate_sets(),
            "clusters": dict(zip(self.items["id"], self.items["cluster"], strict=True)),
            "typical": list(self.clusters["id"]),
            "outliers": list(self.outliers["id"]),
            "blank": self._with_fault("blank"),
            "frozen": self._with_fault("frozen"),
            "doubtful": list(self.doubtful["id"]),
        }
        return as_json(found)

    def report(self, path: str | PathLike[str]) -> None:
        """Write one self-contained page, on which to look through the clips and label them."""
        write_report(self, path)

    def __repr__(self) -> str:
        return summary_text(*self._summary())

    def _repr_html_(self) -> str:
        return summary_html(*self._summary())

    def _with_fault(self, fault: str) -> list[str]:
        return list(self.faults["id"][self.faults["fault"] == fault])

    def _summary(self) -> tuple[str, dict[str, Any], dict[str, list[dict[str, Any]]]]:
        sets = [{"copies": name_some(ids, limit=3)} for ids in self._duplicate_sets()]
        facts = {
            "store": self._clips.url,
            "descriptors": self.descriptors,
            "labelled": f"{self.items['label'].count():,}",
            "clusters": len(self.clusters),
            "duplicate sets": f"{len(sets):,}",
            "blank or frozen": f"{len(self.faults):,}",
            "doubtful labels": f"{len(self.doubtful):,}",
        }
        tables = {
            "Clusters": self.clusters.rename(columns={"id": "typical"}),
            "Duplicates": pd.DataFrame(sets),
            "Oddest": self.outliers[:_ROWS_SHOWN],
            "Blank or frozen": self.faults,
            "Doubtful labels": self.doubtful,
        }
        shown = {}
        for name, table in tables.items():
            part = f", the first {_ROWS_SHOWN}" if len(table) > _ROWS_SHOWN else ""
            shown[name + part] = table[:_ROWS_SHOWN].to_dict("records")
        return f"Explored {len(self.items):,} {self._clips.catalog.kind}", facts, shown
