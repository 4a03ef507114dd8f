"""A self-contained HTML page, and its parts. It needs no script, and hides nothing in print.

Every function takes text and returns HTML, except for the ``parts`` of `section` and the ``body``
of `write_page`, which are HTML that the others returned.
"""

from __future__ import annotations

import base64
import io
import re
from collections.abc import Mapping, Sequence
from html import escape
from importlib.resources import files
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from ddlearn.display import as_text
from ddlearn.tables import replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LARGEST_FRAME = (360, 360)
_MOST_FRAMES = 100
_LEAST_FRAME_SECONDS = 0.03  # browsers slow down an animation that asks for much less
_LONGEST_WHOLE_WORD = 12
_INTERVAL = re.compile(r"\([\d.,%]+ to [\d.,%]+\)")

_PAGE = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
{style}</style>
</head>
<body>
{body}
</body>
</html>
"""


def write_page(path: str | PathLike[str], title: str, body: str) -> None:
    """Write a page. ``title`` names its tab; `header` gives it a heading."""
    style = files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    with replacing(path) as partial:
        page = _PAGE.format(title=_text(title), style=style, body=body)
        partial.write_text(page, encoding="utf-8")


def header(title: str, origin: str, facts: Mapping[str, Any], notes: Sequence[str] = ()) -> str:
    """Return the top of a page. ``origin`` says which data it is about, and when."""
    warnings = "".join(f'<p class="note">{_text(note)}</p>' for note in notes)
    return f"<h1>{_text(title)}</h1>{_aside(origin)}{pairs(facts)}{warnings}"


def section(heading: str, explanation: str, *parts: str) -> str:
    """Set ``parts`` side by side, as far as they fit. If all are empty, so is the section."""
    if not any(parts):
        return ""
    return (
        f"<section><h2>{_text(heading)}</h2>{_aside(explanation)}"
        f'<div class="parts">{"".join(parts)}</div></section>'
    )


def pairs(facts: Mapping[str, Any]) -> str:
    """Return a table with a name and a value to a line."""
    rows = (f"<tr><th>{_text(name)}</th>{_cell(value)}</tr>" for name, value in facts.items())
    return f'<table class="pairs">{"".join(rows)}</table>'


def table(rows: Sequence[Mapping[str, Any]]) -> str:
    """Return a table whose headings are the keys of ``rows``, or nothing if there are none."""
    if not rows:
        return ""
    columns = list(dict.fromkeys(column for row in rows for column in row))
    head = "".join(f"<th>{_text(column)}</th>" for column in columns)
    lines = ("".join(_cell(row.get(column, "")) for column in columns) for row in rows)
    body = "".join(f"<tr>{line}</tr>" for line in lines)
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"


def plot(figure: Figure, name: str, explanation: str) -> str:
    """Return a figure above a line that says how to read it."""
    width = round(96 * figure.get_figwidth())
    content = image(figure, name) + _aside(explanation)
    return f'<div class="plot" style="width:{width}px">{content}</div>'


def image(figure: Figure, description: str) -> str:
    """Return a figure as an ``<img>`` element, which also works outside a page."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=144)
    return (
        f'<img alt="{_text(description)}" width="{round(96 * figure.get_figwidth())}" '
        f'style="max-width:100%;height:auto" src="{_data_url(buffer, "png")}">'
    )


def clip(frames: np.ndarray, seconds: float, *caption: str) -> str:
    """Return footage that plays in a loop, above lines of text.

    Parameters
    ----------
    frames : ndarray of uint8, shape (time, height, width) or, in RGB, (time, height, width, 3)
        Of a long clip, up to 100 are taken evenly.
    seconds : float
        How long they last.
    caption : str
    """
    from PIL import Image

    count = max(min(len(frames), _MOST_FRAMES, int(seconds / _LEAST_FRAME_SECONDS)), 1)
    chosen = np.linspace(0, len(frames) - 1, count).round().astype(int)
    pictures = [Image.fromarray(frames[index]) for index in chosen]
    for picture in pictures:
        picture.thumbnail(_LARGEST_FRAME)
    buffer = io.BytesIO()
    pictures[0].save(
        buffer,
        "WEBP",
        save_all=True,
        append_images=pictures[1:],
        duration=round(1000 * seconds / count),
        quality=70,
        method=1,
    )
    return (
        f'<figure><img alt="{_text(caption[0])}" src="{_data_url(buffer, "webp")}">'
        f"<figcaption>{'<br>'.join(map(_text, caption))}</figcaption></figure>"
    )


def _text(value: object) -> str:
    return escape(as_text(value))


def _aside(text: str) -> str:
    return f'<p class="aside">{_text(text)}</p>' if text else ""


def _cell(value: object) -> str:
    """Let a long name break anywhere, so that its table fits. A number or interval never does."""
    text = as_text(value)
    if any(len(word) > _LONGEST_WHOLE_WORD for word in text.split()):
        return f'<td class="long">{escape(text)}</td>'
    return "<td>" + _INTERVAL.sub(r'<span class="interval">\g<0></span>', escape(text)) + "</td>"


def _data_url(buffer: io.BytesIO, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}"
