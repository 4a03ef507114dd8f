"""Users' labels, made short enough for a plot and still distinct."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from ddlearn.display import as_text
from ddlearn.viz.fonts import can_draw

Labels = Sequence[object] | np.ndarray

_LONGEST = 36


def short_label(label: object, longest: int = _LONGEST) -> str:
    """Shorten one label. Both ends stay, since labels often differ only in one."""
    text = "".join(char if can_draw(char) else ascii(char)[1:-1] for char in as_text(label))
    half = longest // 2
    return text if len(text) <= longest else f"{text[: half - 1]}…{text[-half:]}"


def short_labels(labels: Iterable[object]) -> list[str]:
    """Shorten labels so that no two look alike.

    Long ones first lose the words that all labels share. If two would still look alike, every
    label is numbered from 1. One that no installed font can draw goes by its number alone.
    """
    texts = [as_text(label) for label in labels]
    brief = _without_common_words(texts) if any(len(text) > _LONGEST for text in texts) else texts
    names = [short_label(text) for text in brief]
    if len(set(names)) < len(set(texts)):
        names = [f"#{n} {short_label(text, _LONGEST - 6)}" for n, text in enumerate(brief, start=1)]
    pairs = enumerate(zip(names, texts, strict=True), start=1)
    return [name if can_draw(text) else f"#{number}" for number, (name, text) in pairs]


def _without_common_words(texts: list[str]) -> list[str]:
    words = [re.findall(r"[^\W_]+", text) for text in texts]
    common = set(words[0]).intersection(*words)
    if any(common.issuperset(own) for own in words):  # nothing would be left of that one
        return texts
    marked = (re.sub(r"[^\W_]+", lambda w: "…" if w[0] in common else w[0], text) for text in texts)
    return [re.sub(r"[\W_]*…[\W_]*", "…", text) for text in marked]
