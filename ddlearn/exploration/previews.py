"""Previews of stored clips, and galleries of them."""

from collections.abc import Sequence
from functools import partial

import pandas as pd

from ddlearn.clips import Clips
from ddlearn.display import as_text
from ddlearn.parallel import Runner
from ddlearn.viz.gallery import Card, Gallery
from ddlearn.viz.gallery_previews import preview

_MOST_COLUMNS = 4


def preview_of(clips: Clips, position: int) -> str:
    """Return a data URL of one clip's stored frames."""
    clip = clips.footage(position)
    return preview(clip.frames if clip.colour is None else clip.colour, clips.items[position].fps)


def previews_of(clips: Clips, positions: Sequence[int]) -> list[str]:
    """Return a data URL for each position. They are few, so local threads make them."""
    with Runner() as runner:
        make = partial(preview_of, clips)
        return list(runner.map("preview", make, positions, unit="items", on_driver=True))


def gallery_of(clips: Clips, table: pd.DataFrame, by: str | None, limit: int) -> Gallery:
    """Show a table's first rows, captioned by its first columns, in a section for each `by`."""
    rows = table[:limit]
    positions = clips._find(list(rows["id"])).tolist()
    columns = [column for column in table.columns if column not in ("id", by)][:_MOST_COLUMNS]
    sections: dict[str, list[Card]] = {}
    for row, picture in zip(rows.to_dict("records"), previews_of(clips, positions), strict=True):
        facts = [f"{name}: {as_text(row[name])}" for name in columns if _is_given(row[name])]
        title = "" if by is None else f"{by}: {as_text(row[by])}"
        sections.setdefault(title, []).append(Card(picture, [row["id"], *facts]))
    note = f"The first {limit:,} of {len(table):,}. Raise limit to see more."
    return Gallery(sections, note if len(table) > limit else "" if sections else "Nothing to show.")


def _is_given(value: object) -> bool:
    return pd.isna(value) is not True
