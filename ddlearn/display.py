"""Summaries of facts and tables, for a terminal and for a notebook.

Every string that passes through here is shown as text: never as markup, mathematics or a
terminal's control codes.
"""

import unicodedata
from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

import numpy as np

Tables = Mapping[str, Sequence[Mapping[str, Any]]]

# The styles are inline because notebook viewers drop <style> elements. They set no text or
# background colour, so that a dark theme works too.
_CELL = "padding:2px 14px 2px 6px;text-align:left;vertical-align:top;overflow-wrap:anywhere"
_TABLE = "border-collapse:collapse;margin:0;table-layout:auto;font-variant-numeric:tabular-nums"
_NOTE = "border-left:4px solid #e69f00;padding:2px 10px;margin:8px 0;max-width:60em"
_LONGEST_UNBROKEN = 30


def as_text(value: object) -> str:
    """Write a value on one line, with control characters spelled out."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    if callable(value):
        value = as_json(value)
    if isinstance(value, Mapping):
        return ", ".join(f"{as_text(key)}={as_text(item)}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(as_text(item) for item in value) or "none"
    return "".join(
        ascii(char)[1:-1] if unicodedata.category(char) in ("Cc", "Cs") else char
        for char in str(value)
    )


def as_json(value: object) -> Any:
    """Turn arrays into lists, NaN into None, and objects such as functions into their names."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "iuf" and np.isfinite(value).all():
        return value.tolist()
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    if isinstance(value, float):
        return value if np.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    return getattr(value, "__name__", str(value))


def plain_list(values: Any) -> list[Any]:
    """Return the values as Python objects, whatever kind of array holds them."""
    return (
        np.asarray(values, dtype=object).tolist()
        if hasattr(values, "dtype")
        else [value.item() if isinstance(value, np.generic) else value for value in values]
    )


def name_some(names: Sequence[object], *, limit: int = 5) -> str:
    """List the first few names for a message, and count the rest."""
    shown = ", ".join(repr(name) for name in names[:limit])
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit:,} more"


def percent(mean: float, deviation: float | None = None) -> str:
    """Write a fraction as a percentage, such as ``94.5% ± 1.2``."""
    text = f"{rounded(100 * mean, 1, whole=100)}%"
    return text if deviation is None else f"{text} ± {100 * deviation:.1f}"


def rounded(value: float, digits: int, *, whole: float = 1) -> str:
    """Write a share of ``whole``, with more digits if it would round to all or to nothing."""
    # Float sums of perfect scores can miss the whole by a hair, which is no reason for digits.
    while round(value, digits) in (0, whole) and round(value, digits) != round(value, 6):
        digits += 1
    return f"{value:.{digits}f}"


def summary_text(
    title: str, facts: Mapping[str, Any], tables: Tables | None = None, *, notes: Sequence[str] = ()
) -> str:
    """Lay out a summary as plain text.

    Parameters
    ----------
    title : str
    facts : dict
        Shown as a name and a value to a line.
    tables : dict of str to list of dict, optional
        Each table's rows, under its caption. Empty tables are left out.
    notes : sequence of str
        Shown last.

    Returns
    -------
    str
    """
    blocks = [[as_text(title), *_aligned(_fact_cells(facts))]]
    blocks += [
        [as_text(caption), *_aligned(_table_cells(rows))]
        for caption, rows in (tables or {}).items()
        if rows
    ]
    if notes:
        blocks.append([f"Note: {as_text(note)}" for note in notes])
    return "\n\n".join("\n".join(lines) for lines in blocks)


def summary_html(
    title: str,
    facts: Mapping[str, Any],
    tables: Tables | None = None,
    *,
    notes: Sequence[str] = (),
    figures: Sequence[str] = (),
) -> str:
    """Lay out a summary as an HTML fragment.

    The parameters are those of `summary_text`, and ``figures``, which are ``<img>`` elements.
    """
    panels = [
        f'<div style="max-width:100%"><div style="font-weight:600;margin:0 0 4px 6px">'
        f"{escape(as_text(caption))}</div>"
        f'<div style="max-height:24em;overflow:auto">{_table(_table_cells(rows), head=True)}</div>'
        "</div>"
        for caption, rows in (tables or {}).items()
        if rows
    ]
    # The two classes stop a notebook from typesetting whatever lies between dollar signs.
    return (
        '<div class="tex2jax_ignore mathjax_ignore">'
        f'<div style="font-size:1.2em;font-weight:600;margin:6px">{escape(as_text(title))}</div>'
        + _table(_fact_cells(facts), head=False)
        + "".join(f'<p style="{_NOTE}">{escape(as_text(note))}</p>' for note in notes)
        + _side_by_side(panels)
        + _side_by_side(figures)
        + "</div>"
    )


def _fact_cells(facts: Mapping[str, Any]) -> list[list[str]]:
    return [[as_text(name), as_text(value)] for name, value in facts.items()]


def _table_cells(rows: Sequence[Mapping[str, Any]]) -> list[list[str]]:
    columns = list(dict.fromkeys(column for row in rows for column in row))
    body = [[as_text(row.get(column, "")) for column in columns] for row in rows]
    return [[as_text(column) for column in columns], *body]


def _aligned(cells: list[list[str]]) -> list[str]:
    widths = [max(map(text_width, column)) for column in zip(*cells, strict=True)]
    return ["  " + "  ".join(map(_padded, row, widths)).rstrip() for row in cells]


def _padded(text: str, width: int) -> str:
    return text + " " * (width - text_width(text))


def text_width(text: str) -> int:
    """Count a terminal's columns, of which a Chinese character takes two."""
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in text)


def _table(cells: list[list[str]], *, head: bool) -> str:
    """Set the first row as headings if ``head``, or else the first column."""
    rows = []
    for r, row in enumerate(cells):
        rows.append("<tr>")
        for c, text in enumerate(row):
            if (r if head else c) == 0:
                rows.append(f'<th style="{_CELL};white-space:nowrap">{escape(text)}</th>')
            else:
                # On a narrow screen a table scrolls, rather than break its names and numbers.
                whole = ";white-space:nowrap" if head and len(text) <= _LONGEST_UNBROKEN else ""
                rows.append(f'<td style="{_CELL}{whole}">{escape(text)}</td>')
        rows.append("</tr>")
    return f'<table style="{_TABLE}">{"".join(rows)}</table>'


def _side_by_side(panels: Sequence[str]) -> str:
    style = "display:flex;flex-wrap:wrap;gap:16px 32px;align-items:flex-start;margin:14px 0"
    return f'<div style="{style}">{"".join(panels)}</div>' if panels else ""
