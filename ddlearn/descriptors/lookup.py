"""From the names and objects that users give to descriptors."""

import copy
import pkgutil
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from ddlearn.descriptors.blocks import NAME_PATTERN, blamed_on
from ddlearn.descriptors.traits import traits_of
from ddlearn.errors import InputError

BUILT_IN = {
    "lbp": "LBP",
    "phog": "PHOG",
    "martin": "Martin",
    "lbp_top": "LBPTOP",
    "lbp_top_parts": "LBPTOPParts",
    "jet": "Jet",
    "energy": "Energy",
    "flow": "Flow",
    "variogram": "Variogram",
    "peaks": "Peaks",
    "change": "Change",
    "kinematics": "Kinematics",
    "texture": "Texture",
    "layout": "Layout",
    "colour": "Colour",
    "hog_lbp": "HOGLBP",
    "space_time_patches": "SpaceTimePatches",
    "motion_net": "MotionNet",
    "close_up_net": "CloseUpNet",
    "dino": "Dino",
    "xclip": "XClip",
    "dino_patches": "DinoPatches",
}
"""The classes that can be asked for by name, and that a model file restores by itself."""


def class_named(name: str) -> Any:
    """Import one of `BUILT_IN`, and no other."""
    return pkgutil.resolve_name(f"ddlearn.descriptors:{BUILT_IN[name]}")


def resolve(
    given: Any,
    *,
    with_distance: bool,
    options: Mapping[str, Mapping[str, Any]] | None = None,
    needs: Sequence[str] = (),
) -> list[Any]:
    """Return descriptors for names, ``module:object`` references and objects.

    Parameters
    ----------
    given : list, one descriptor, or names joined by commas
    with_distance : bool
        True for DL-PEGASOS, False for the joint learner's patch descriptors.
    options : dict, optional
        The parameters of built-in descriptors that are given by name.
    needs : list of str
        The members that each must have, beside ``name`` and ``describe``.
    """
    if isinstance(given, str):
        given = [name.strip() for name in given.split(",") if name.strip()]
    items = list(given) if isinstance(given, Sequence) else [given]
    if not items:
        raise InputError("Give at least one descriptor.")
    descriptors = [_one(item, with_distance, options or {}) for item in items]
    needed = ("name", "describe", *needs)
    for descriptor in descriptors:
        if lacking := [member for member in needed if not hasattr(descriptor, member)]:
            raise InputError(
                f"{type(descriptor).__name__} lacks {' and '.join(lacking)}. A descriptor for "
                f"this method needs {', '.join(needed)}."
            )
        if not (isinstance(descriptor.name, str) and NAME_PATTERN.fullmatch(descriptor.name)):
            raise InputError(
                f"A descriptor's name may hold letters, digits, _ and -, not {descriptor.name!r}."
            )
    ((name, count),) = Counter(descriptor.name for descriptor in descriptors).most_common(1)
    if count > 1 and with_distance:
        raise InputError(f"{count} descriptors are named {name!r}. Each needs a name of its own.")
    return [_own_copy(descriptor) for descriptor in descriptors]


def load_object(reference: str) -> Any:
    """Import ``module:object``. A class is instantiated."""
    try:
        found = pkgutil.resolve_name(reference)
        return found() if isinstance(found, type) else found
    except Exception as error:  # importing runs the user's code
        raise InputError(
            f"Cannot load the descriptor {reference!r}: {type(error).__name__}: {error}. Give "
            "module:object, with the module in the current folder or installed."
        ) from None


def _own_copy(descriptor: Any) -> Any:
    """Keep later changes to the user's object out of a running job or a model."""
    with blamed_on(descriptor, "to be copied"):
        return copy.deepcopy(descriptor)


def _one(item: Any, with_distance: bool, options: Mapping[str, Mapping[str, Any]]) -> Any:
    if isinstance(item, type):
        raise InputError(f"Give an instance of the descriptor: {item.__name__}(), with brackets.")
    if not isinstance(item, str):
        return item
    if ":" in item:
        return load_object(item)

    def suits(name: str) -> bool:
        return traits_of(class_named(name)()).has_distance == with_distance

    if item not in BUILT_IN or not suits(item):
        suitable = filter(suits, BUILT_IN)
        raise InputError(
            f"This method has no descriptor {item!r}. Choose from {', '.join(suitable)}, or give "
            "your own as module:object."
        )
    return class_named(item)(**options.get(item, {}))
