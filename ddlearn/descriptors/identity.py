"""The key under which a descriptor's results are stored.

It covers parameters, fitted state and code, so an edited notebook cell gets new results and an
unedited one finds the old, also in a new process.
"""

import dis
import functools
import hashlib
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from ddlearn.errors import InputError

_LIBRARY_FOLDERS = (sysconfig.get_path("stdlib"), *site.getsitepackages())
_PLAIN = (type(None), bool, int, float, complex, str, bytes, np.generic, np.dtype, type(...))
_BOOKKEEPING = {"_abc_impl", "_is_protocol", "_is_runtime_protocol"}


def key_of(descriptor: Any) -> str:
    """Return the descriptor's name and a digest of all that decides its results."""
    digest = hashlib.sha256()
    try:
        if hasattr(descriptor, "version"):
            kind = type(descriptor)
            parts = _parts((kind.__qualname__, descriptor.version, _attributes(descriptor)), {})
            if not is_built_in(descriptor):  # a subclass inherits its parent's version
                parts = iter([*parts, *_unversioned_code(kind)])
        else:
            parts = _parts(descriptor, {})
        for part in parts:
            digest.update(len(part).to_bytes(8, "little") + part)
    except TypeError as error:
        raise InputError(
            f"The descriptor {descriptor.name!r} uses something that cannot be sent to a worker "
            f"({error}). Open files, locks and connections belong inside its methods."
        ) from None
    return f"{descriptor.name}-{digest.hexdigest()[:16]}"


def is_built_in(descriptor: Any) -> bool:
    """Tell ddlearn's own descriptors from a user's."""
    return type(descriptor).__module__.startswith("ddlearn.")


def _unversioned_code(kind: type) -> Iterator[bytes]:
    inherits_version = "version" not in vars(kind) and hasattr(kind, "version")
    return _parts(kind, {}) if inherits_version else iter(())


def _attributes(value: Any) -> dict[str, Any]:
    slots = [name for kind in type(value).__mro__ for name in getattr(kind, "__slots__", ())]
    filled = {name: getattr(value, name) for name in slots if hasattr(value, name)}
    return {**getattr(value, "__dict__", {}), **filled}


def library_of(module_name: str | None) -> str | None:
    """Name the installed package that holds a module, with its version; None for a user's own."""
    package = (module_name or "builtins").partition(".")[0]
    module = sys.modules.get(package)
    file = getattr(module, "__file__", None) or ""
    installed = package in (*sys.stdlib_module_names, "ddlearn") or file.startswith(
        _LIBRARY_FOLDERS
    )
    if package == "__main__" or not installed:
        return None
    return package if package == "ddlearn" else f"{package} {getattr(module, '__version__', '')}"


def _parts(value: Any, seen: dict[int, Any]) -> Iterator[bytes]:
    if isinstance(value, _PLAIN):
        yield repr(value.item() if isinstance(value, np.generic) else value).encode()
    elif isinstance(value, np.ndarray) and value.dtype != object:
        yield from (f"{value.dtype} {value.shape}".encode(), value.tobytes())
    elif id(value) in seen:
        yield b"cycle"
    else:
        members = _members(value)
        yield str(len(members)).encode()
        for member in members:
            yield from _parts(member, {**seen, id(value): value})


def _members(value: Any) -> list[Any]:
    """List what a compound value is made of."""
    if isinstance(value, list | tuple | np.ndarray):
        return list(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if isinstance(value, Mapping):
        return sorted(value.items(), key=lambda pair: repr(pair[0]))
    if isinstance(value, ModuleType):
        return [value.__name__]
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names]
    if isinstance(value, staticmethod | classmethod | MethodType):
        return [value.__func__, getattr(value, "__self__", None)]
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, functools.cached_property):
        return [value.func]
    if callable(value) and hasattr(value, "__wrapped__") and not isinstance(value, FunctionType):
        return [value.__wrapped__]  # compiled or cached
    if isinstance(value, FunctionType | type):
        if library := library_of(value.__module__):
            return [library, value.__qualname__]
        return _class_members(value) if isinstance(value, type) else _function_members(value)
    if callable(value) and hasattr(value, "__name__") and library_of(type(value).__module__):
        return [value.__name__, getattr(value, "__self__", None)]  # written in C
    reduced = value.__reduce_ex__(2)
    if isinstance(reduced, str):
        return [reduced]
    return [type(value), *reduced[1:3], *(list(rest or ()) for rest in reduced[3:5])]


def _class_members(kind: type) -> list[Any]:
    own = {
        name: member
        for name, member in vars(kind).items()
        if (name == "__call__" or not name.startswith("__"))
        and name not in (*_BOOKKEEPING, *getattr(kind, "__slots__", ()))
    }
    return [kind.__name__, own, kind.__bases__]


def _function_members(function: FunctionType) -> list[Any]:
    names = _names_in(function.__code__, "LOAD_GLOBAL", "LOAD_NAME")
    used = {name: function.__globals__[name] for name in names & function.__globals__.keys()}
    attributes = _names_in(function.__code__, "LOAD_ATTR", "LOAD_METHOD")
    for name, module in list(used.items()):
        if isinstance(module, ModuleType) and not library_of(module.__name__):
            used[name] = {key: vars(module)[key] for key in attributes & vars(module).keys()}
    closure = [cell.cell_contents for cell in function.__closure__ or ()]
    return [function.__code__, function.__defaults__, function.__kwdefaults__, closure, used]


def _names_in(code: CodeType, *operations: str) -> set[str]:
    own = {step.argval for step in dis.get_instructions(code) if step.opname in operations}
    inner = (const for const in code.co_consts if isinstance(const, CodeType))
    return own.union(*(_names_in(nested, *operations) for nested in inner))
