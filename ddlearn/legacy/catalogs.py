"""The catalogs of stores in formats 1 and 2."""

from typing import Any


def item_columns(saved: dict[str, Any]) -> dict[str, list[Any]]:
    """Return a saved catalog's items, with the later columns whose defaults would be wrong."""
    columns = dict(saved["items"])
    if "height" not in columns:  # format 1 has one frame size
        columns["height"] = [saved["frame_chunk"][1] for _ in columns["id"]]
        columns["width"] = [saved["frame_chunk"][2] for _ in columns["id"]]
    # A label's origin was not kept. One that names none of the item's folders came from a table.
    columns["label_given"] = [
        label not in (None, *id_.split("/")[:-1])
        for id_, label in zip(columns["id"], columns["label"], strict=True)
    ]
    return columns
