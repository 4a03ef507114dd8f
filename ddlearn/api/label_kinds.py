"""Recognising labels that are not classes: measurements, and lists of tags."""

import re
from collections.abc import Mapping

from ddlearn.display import name_some

_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)? ?%?")
_SEPARATOR = re.compile(r"\s*[;|,+]\s*")


def mistaken_kind(counts: Mapping[str | int, int]) -> str | None:
    """Say what the labels look like, if not like classes. `counts` holds each one's items."""
    texts = [str(label) for label in counts]
    if len(texts) > 2 and all(map(_NUMBER.fullmatch, texts)):
        are_mostly_alone = 2 * list(counts.values()).count(1) > len(counts)
        if are_mostly_alone or not all(text.lstrip("-").isdigit() for text in texts):
            return (
                f"The labels look like measurements ({name_some(texts, limit=3)}), and ddlearn "
                "takes each value for a class of its own. Put them in ranges, or fit a regression "
                "to ddlearn.features; its documentation has an example."
            )
        return None
    tags = {text: _SEPARATOR.split(text) for text in texts}
    # A comma or a plus may be part of one name, so there a part must also be a label by itself.
    lists = [
        text
        for text, parts in tags.items()
        if len(parts) > 1 and all(parts) and (";" in text or any(part in tags for part in parts))
    ]
    if not lists:
        return None
    return (
        f"Some labels look like lists of several ({name_some(lists, limit=3)}), and ddlearn takes "
        "each combination for a class of its own. To learn them apart, make a yes-or-no column "
        "for each, and fit one model a column with --label-column."
    )
