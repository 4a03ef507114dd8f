"""The parts of a model, to and from its file."""

import os
from collections.abc import Mapping
from typing import Any

from ddlearn.learn.novelty import NoveltyModel
from ddlearn.methods.protocol import Predictor
from ddlearn.methods.registry import method_named
from ddlearn.model.archive import write_archive
from ddlearn.model.descriptors import restore_descriptors, save_descriptor
from ddlearn.model.novelty import NoveltyCheck
from ddlearn.model.preprocessing import Preprocessing


def write(
    path: str | os.PathLike[str],
    method: str,
    settings: Mapping[str, Any],
    preprocessing: Preprocessing,
    predictor: Predictor,
    novelty: NoveltyCheck | None,
) -> None:
    """Write a model file."""
    content = {
        "method": method,
        "settings": settings,
        "intake": preprocessing.to_dict(),
        "descriptors": [save_descriptor(d, preprocessing.shape) for d in predictor.descriptors],
        "fitted": predictor.get_state(),
    }
    if novelty is not None:
        content["guard"] = {
            "familiarity": novelty.model.get_state(),
            "watched": novelty.watched,
            "extra": [save_descriptor(d, preprocessing.shape) for d in novelty.extra],
        }
    write_archive(path, content)


def restore(
    saved: Mapping[str, Any], own_descriptors: Any
) -> tuple[str, dict[str, Any], Preprocessing, Predictor, NoveltyCheck | None]:
    """Rebuild the parts that `write` saved."""
    preprocessing = Preprocessing.from_dict(saved["intake"])
    descriptors = restore_descriptors(saved["descriptors"], own_descriptors, preprocessing.shape)
    predictor = method_named(saved["method"]).restore(saved["fitted"], descriptors)
    novelty = None
    if parts := saved.get("guard"):
        extra = restore_descriptors(parts["extra"], (), preprocessing.shape)
        novelty = NoveltyCheck(
            NoveltyModel.from_state(parts["familiarity"]), parts["watched"], extra
        )
    return saved["method"], saved["settings"], preprocessing, predictor, novelty
