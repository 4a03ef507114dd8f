"""The methods, and their named settings."""

import difflib
import importlib
from collections.abc import Mapping
from types import ModuleType
from typing import Any

from ddlearn.errors import InputError

_MODULES = {"pegasos": "ddlearn.methods.pegasos", "joint": "ddlearn.methods.joint"}


def method_named(method: str) -> ModuleType:
    """Return the module of a method."""
    if method not in _MODULES:
        raise InputError(f"method must be {' or '.join(map(repr, _MODULES))}, not {method!r}.")
    return importlib.import_module(_MODULES[method])


def resolve_settings(
    method: str, preset: str, overrides: Mapping[str, Any] | None
) -> dict[str, Any]:
    """Return a preset's settings, with `overrides` in the place of some."""
    presets = method_named(method).PRESETS
    if preset not in presets:
        raise InputError(f"preset must be {' or '.join(map(repr, presets))}, not {preset!r}.")
    settings = dict(presets[preset])
    for name in overrides or ():
        if name not in settings:
            close = difflib.get_close_matches(str(name), settings, n=1)
            guess = f" Did you mean {close[0]}?" if close else ""
            raise InputError(
                f"The method {method} has no setting {name!r}.{guess} "
                f"Its settings are {', '.join(settings)}."
            )
    return settings | dict(overrides or {})
