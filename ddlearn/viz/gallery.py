"""Galleries of moving previews: a fragment for a notebook, and a page on which to label."""

import base64
import hashlib
import json
from dataclasses import asdict, dataclass
from html import escape
from importlib.resources import files
from os import PathLike
from string import Template
from typing import Any

import numpy as np

from ddlearn.display import as_text
from ddlearn.tables import replacing

SCRIPTS = ("gallery_classes.js", "gallery_map.js", "gallery.js", "gallery_labelling.js")
# The styles are inline because notebook viewers drop <style> elements.
_FIGURE = "width:140px;margin:0;font-size:12px;line-height:1.3;overflow-wrap:anywhere"
_PICTURE = "width:140px;height:105px;object-fit:contain;background:#000;border-radius:5px;margin:0"


@dataclass(frozen=True)
class Card:
    """A preview's data URL, and the lines of text below it."""

    preview: str
    lines: list[str]


@dataclass(frozen=True, repr=False)
class Gallery:
    """Moving previews in titled rows. A notebook shows it; a terminal lists the captions."""

    sections: dict[str, list[Card]]
    note: str

    def __repr__(self) -> str:
        lines = []
        for title, cards in self.sections.items():
            lines += [title, *(f"  {'  '.join(card.lines)}" for card in cards)]
        return "\n".join(as_text(line) for line in (*lines, self.note) if line)

    def _repr_html_(self) -> str:
        rows = "".join(
            f'<div style="font-weight:600;margin:10px 0 4px">{_text(title)}</div>'
            f'<div style="display:flex;flex-wrap:wrap;gap:8px">{"".join(map(_figure, cards))}</div>'
            for title, cards in self.sections.items()
        )
        # The two classes stop a notebook from typesetting whatever lies between dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore">{rows}<p>{_text(self.note)}</p></div>'


@dataclass(frozen=True)
class Group:
    """Clips that can be labelled at once, by position, and the captioned few that are shown."""

    title: str
    members: list[int]
    shown: list[int]
    captions: list[str]
    colour: int | None = None
    label: str = ""  # proposed for them all


@dataclass(frozen=True)
class Tab:
    """One gallery of the page. `total` is the count beside its name.

    In a queue, giving a label moves on to the next clip.
    """

    name: str
    total: int
    about: str
    groups: list[Group]
    is_queue: bool = False


@dataclass(frozen=True, kw_only=True)
class Page:
    """What the page on which to label shows, whether it is written to a file or served.

    Attributes
    ----------
    noun : str
        "clip" or "image".
    ids, clusters : list
        One for each clip.
    places : ndarray, shape (n, 2)
        In the unit square.
    other_classes : list of str
        Those of the store's items that are not on the page.
    has_numbers : bool
        Whether the store's labels are whole numbers.
    """

    title: str
    noun: str
    ids: list[str]
    clusters: list[int]
    places: np.ndarray
    other_classes: list[str]
    has_numbers: bool
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        """Return JSON values, as the scripts read them."""
        data = dict(vars(self))
        data["x"], data["y"] = (1000 * data.pop("places")).round().astype(int).T.tolist()
        return data


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    """What a page with no server must carry with it.

    Attributes
    ----------
    key : str
        Pages with the same key share the labels that a browser keeps.
    revision : int
        That of the store's labels.
    command : str
        What stores a table, up to the table's name.
    keys : list
        The names of each number key, unless the browser has its own.
    previews, neighbors : dict
        By position: a data URL, and the positions of the nearest clips.
    """

    key: str
    revision: int
    command: str
    labels: list[str | None]
    keys: list[list[str]]
    tabs: list[Tab]
    previews: dict[int, str]
    neighbors: dict[int, list[int]]


def write_offline(page: Page, snapshot: Snapshot, path: str | PathLike[str]) -> None:
    """Write a self-contained page. Its policy lets it run its own script, and reach nothing."""
    script = "\n".join(map(_source, (*SCRIPTS, "gallery_offline.js")))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; "
    policy += f"script-src 'sha256-{digest}'"
    data = json.dumps(page.to_dict() | asdict(snapshot), separators=(",", ":"))
    data = data.replace("<", "\\u003c")  # so that no name can end the element that holds it
    html = page_html(
        page.title,
        head=f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        f"<style>{_source('gallery.css')}</style>",
        tail=f'{_source("gallery_offline.html")}<script type="application/json" id="data">'
        f"{data}</script>\n<script>{script}</script>",
    )
    with replacing(path) as partial:
        partial.write_bytes(html.encode())


def page_html(title: str, *, head: str, panels: str = "", tail: str = "") -> str:
    """Return the page, with more HTML in its head, at the top of its side, and at its end."""
    template = Template(_source("gallery.html"))
    return template.substitute(title=_text(title), head=head, panels=panels, tail=tail)


def _source(name: str) -> str:
    return files("ddlearn.viz").joinpath(name).read_text(encoding="utf-8")


def _text(value: str) -> str:
    return escape(as_text(value))


def _figure(card: Card) -> str:
    return (
        f'<figure style="{_FIGURE}"><img alt="" style="{_PICTURE}" src="{card.preview}">'
        f"<figcaption>{'<br>'.join(map(_text, card.lines))}</figcaption></figure>"
    )
