"""A plot of when each label is seen in some videos."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from ddlearn.display import plain_list
from ddlearn.viz.names import Labels
from ddlearn.viz.plots import name_ticks, new_figure, short_label

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.cm import ScalarMappable
    from matplotlib.figure import Figure

Record = Mapping[str, Any]

_MOST_FILES = 24


def plot_timeline(
    events: Iterable[Record], classes: Labels, seconds: Mapping[str, float] | None = None
) -> Figure:
    """Show for each file a row of bars for each label that occurs, darker where more confident.

    Parameters
    ----------
    events : iterable of dict
        With "label", "start", "end" and "confidence", and optionally "file" and "unknown".
    classes : sequence
        The model's classes, which set the order of the rows. Unknown stretches come last, in grey.
    seconds : dict, optional
        Each file's length. A file that it lacks is drawn to the end of its last event.
    """
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import Normalize

    by_file: dict[str, list[Record]] = {file: [] for file in seconds or ()}
    for event in events:
        by_file.setdefault(event.get("file", ""), []).append(event)
    by_file = by_file or {"": []}
    # Of too many files, those with events come first.
    kept = set(sorted(by_file, key=lambda file: not by_file[file])[:_MOST_FILES])
    panels = {file: _rows(own, classes) for file, own in by_file.items() if file in kept}
    heights = [max(len(rows), 1) for rows in panels.values()]
    figure = new_figure(10, 0.8 + 0.65 * len(panels) + 0.3 * sum(heights))
    grid = figure.subplots(len(panels), squeeze=False, height_ratios=heights)[:, 0]
    ends = {
        file: (seconds or {}).get(file) or max((e["end"] for e in by_file[file]), default=1)
        for file in panels
    }
    unit, in_unit = ("seconds", 1) if max(ends.values()) <= 600 else ("minutes", 60)
    shade = ScalarMappable(Normalize(0, 1), "Blues")
    for axes, (file, rows) in zip(grid, panels.items(), strict=True):
        _draw(axes, rows, shade, in_unit)
        axes.set_xlim(0, ends[file] / in_unit)
        title = short_label("/".join(PurePath(file).parts[-2:])) if len(by_file) > 1 else ""
        axes.set_title(
            title if rows else f"{title}  No events".strip(), loc="left", size=10, parse_math=False
        )
    grid[-1].set_xlabel(unit)
    if len(by_file) > len(panels):
        figure.suptitle(f"{len(panels)} of {len(by_file):,} files")
    figure.colorbar(shade, ax=grid, label="confidence", aspect=10 * len(panels), pad=0.02)
    return figure


def _rows(events: Sequence[Record], classes: Labels) -> list[tuple[str, list[Record]]]:
    known = [event for event in events if not event.get("unknown")]
    rows = [(short_label(x), [e for e in known if e["label"] == x]) for x in plain_list(classes)]
    rows.append(("(unknown)", [event for event in events if event.get("unknown")]))
    return [(name, own) for name, own in rows if own]


def _draw(
    axes: Axes, rows: list[tuple[str, list[Record]]], shade: ScalarMappable, in_unit: float
) -> None:
    for row, (_, own) in enumerate(rows):
        bars = [(e["start"] / in_unit, (e["end"] - e["start"]) / in_unit) for e in own]
        colours: Any = ["0.6" if e.get("unknown") else shade.to_rgba(e["confidence"]) for e in own]
        # The outline keeps a few seconds visible among hours.
        axes.broken_barh(bars, (row - 0.35, 0.7), color=colours, linewidth=0.8)
    name_ticks(axes.yaxis, [name for name, _ in rows])
    axes.set_ylim(max(len(rows), 1) - 0.5, -0.5)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.grid(axis="x", color="0.9")
    axes.set_axisbelow(True)
