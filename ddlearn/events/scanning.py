"""Running a scan with any kind of model, and writing its scores and videos as it goes."""

from collections.abc import Iterator
from dataclasses import replace
from os import PathLike
from typing import Any

from ddlearn.events.excerpts import ExcerptFolder
from ddlearn.events.findings import EventFinder, Findings
from ddlearn.events.tables import SCORE_COLUMNS, Row, score_rows
from ddlearn.events.zones import Boxes, Zones
from ddlearn.tables import check_table_path, write_table


def scan_for_events(
    finder: EventFinder,
    inputs: Any,
    *,
    zones: Boxes = None,
    ignore: Boxes = None,
    scores: str | PathLike[str] | None = None,
    cut: str | PathLike[str] | None = None,
    **options: Any,
) -> list[Findings]:
    """Return each file's findings. Only one file's scores are held at a time.

    Parameters
    ----------
    finder : EventFinder
    inputs : path, or a list of them
    zones, ignore : box, or a list of them
        As for `Zones`.
    scores : path-like, optional
        A table to write, of each step's and label's best place.
    cut : path-like, optional
        A folder in which to write each event as a video.
    **options
        Passed on to `EventFinder.find`.
    """
    where = Zones(zones, ignore)
    if scores is not None:
        check_table_path(scores)
    excerpts = None if cut is None else ExcerptFolder(cut)
    scanning = finder.find(inputs, zones=where, scores=scores is not None, **options)
    findings: list[Findings] = []

    def rows() -> Iterator[Row]:
        for one in scanning:
            findings.append(replace(one, scores=None))
            yield from score_rows(one)

    if scores is None:
        findings.extend(scanning)
    else:
        write_table(rows(), scores, columns=SCORE_COLUMNS)
    if excerpts is not None:
        for one in findings:
            excerpts.add(one)
    return findings
