"""The key under which a descriptor's results are stored.

It covers parameters, fitted state and code, so an edited notebook cell gets new results and an
unedited one finds the old, also in a new process.
"""

import copyreg
import dataclasses
import dis
import functools
import hashlib
import importlib
import importlib.util
import inspect
from collections.abc import Iterator, Mapping
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from ddlearn._libraries import is_library_file, library_of
from ddlearn.errors import InputError

_PLAIN = (type(None), bool, int, float, complex, str, bytes, np.generic, np.dtype, type(...))
_BOOKKEEPING = {"_abc_impl", "_is_protocol", "_is_runtime_protocol"}


def key_of(descriptor: Any) -> str:
    """Return the descriptor's name and a digest of all that decides its results."""
    digest = None
    if not is_built_in(descriptor):
        from ddlearn.legacy.keys import first_digest

        digest = first_digest(_deciding_parts(descriptor), _digest)
    try:
        return f"{descriptor.name}-{digest or _digest(_deciding_parts(descriptor))}"
    except TypeError as error:
        raise InputError(
            f"There is no telling when the descriptor {descriptor.name!r} changes ({error}). Give "
            "its class a `version`, and open files, locks and connections inside its methods."
        ) from None


def _digest(parts: Iterator[bytes]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(len(part).to_bytes(8, "little") + part)
    return digest.hexdigest()[:16]


def _deciding_parts(descriptor: Any) -> Iterator[bytes]:
    kind = type(descriptor)
    if is_built_in(descriptor):
        deciding: object = (kind.__qualname__, descriptor.version, _declared(descriptor))
    elif "version" in vars(kind) or "version" in attributes_of(descriptor):
        constants = [
            {name: value for name, value in _own_members(base).items() if not _is_code(value)}
            for base in kind.__mro__
            if not library_of(base.__module__)
        ]
        deciding = (kind.__qualname__, attributes_of(descriptor), constants)
    else:
        deciding = (descriptor, getattr(descriptor, "version", None))
    layout = [bool(getattr(descriptor, name, False)) for name in ("symmetric", "per_frame")]
    yield from _parts((deciding, layout), {})


def added_later(default: Any) -> Any:
    """Declare a new field of a released descriptor. At its default it leaves the key as it was."""
    return dataclasses.field(default=default, kw_only=True, metadata={"added_later": True})


def is_built_in(descriptor: object) -> bool:
    """Tell ddlearn's own descriptors from a user's."""
    return type(descriptor).__module__.startswith("ddlearn.")


def attributes_of(value: object) -> dict[str, Any]:
    """Return an object's own attributes, whether in a dictionary or in slots."""
    slots = [name for kind in type(value).__mro__ for name in getattr(kind, "__slots__", ())]
    filled = {name: getattr(value, name) for name in slots if hasattr(value, name)}
    return {**getattr(value, "__dict__", {}), **filled}


def _declared(descriptor: Any) -> dict[str, Any]:
    return {
        field.name: getattr(descriptor, field.name)
        for field in dataclasses.fields(descriptor)
        if not (
            field.metadata.get("added_later") and getattr(descriptor, field.name) == field.default
        )
    }


def _parts(value: object, seen: dict[int, object]) -> Iterator[bytes]:
    if isinstance(value, _PLAIN):
        yield repr(value.item() if isinstance(value, np.generic) else value).encode()
    elif isinstance(value, np.ndarray) and value.dtype != object:
        yield from (f"{value.dtype} {value.shape}".encode(), value.tobytes())
    elif id(value) in seen:
        yield b"cycle"
    else:
        members = _code_members(value) if _is_code(value) else _data_members(value)
        yield str(len(members)).encode()
        for member in members:
            yield from _parts(member, {**seen, id(value): value})


def _is_code(value: object) -> bool:
    return callable(value) or isinstance(value, classmethod | property | functools.cached_property)


def _data_members(value: Any) -> list[Any]:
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
    reducer: Any = copyreg.dispatch_table.get(type(value))
    reduced = reducer(value) if reducer else value.__reduce_ex__(2)
    if isinstance(reduced, str):
        return [reduced]
    return [type(value), *reduced[1:3], *(list(rest or ()) for rest in reduced[3:5])]


def _code_members(value: Any) -> list[object]:
    if isinstance(value, staticmethod | classmethod | MethodType):
        return [value.__func__, getattr(value, "__self__", None)]
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, functools.cached_property):
        return [value.func]
    if isinstance(value, np.vectorize):
        return [value.pyfunc]
    if isinstance(value, np.ufunc) and value.__name__.endswith("(vectorized)"):
        raise TypeError("numpy.frompyfunc hides its function")
    is_function = isinstance(value, FunctionType)
    is_users_function = is_function and not is_library_file(value.__code__.co_filename)
    if hasattr(value, "__wrapped__") and not is_users_function:  # compiled, cached or dispatching
        return [value.__wrapped__, getattr(value, "registry", None)]
    if is_function or isinstance(value, type):
        if library := library_of(value.__module__):
            return [library, value.__qualname__]
        if is_function:
            return _function_members(value)
        return [value.__name__, _own_members(value), value.__bases__]
    if hasattr(value, "__name__") and library_of(type(value).__module__):
        return [value.__name__, getattr(value, "__self__", None)]  # written in C
    return _data_members(value)


def _own_members(kind: type) -> dict[str, Any]:
    return {
        name: member
        for name, member in vars(kind).items()
        if (isinstance(member, FunctionType) or not name.startswith("__"))
        and name not in _BOOKKEEPING
        and not inspect.ismemberdescriptor(member)
    }


def _function_members(function: FunctionType) -> list[object]:
    code, scope = function.__code__, function.__globals__
    used = {name: scope[name] for name in _names_in(code, "LOAD_GLOBAL") & scope.keys()}
    for name in _names_in(code, "IMPORT_NAME"):
        spec = importlib.util.find_spec(name.partition(".")[0]) if name else None
        is_users = spec and not is_library_file(spec.origin or "")
        if is_users and not library_of(name):
            used[name] = importlib.import_module(name)
    attributes = _names_in(code, "LOAD_ATTR", "LOAD_METHOD", "IMPORT_FROM")
    reached = {name: _reached(value, attributes) for name, value in used.items()}
    closure = [cell.cell_contents for cell in function.__closure__ or ()]
    return [code, function.__defaults__, function.__kwdefaults__, vars(function), closure, reached]


def _reached(value: object, attributes: set[str]) -> object:
    """Stand in for a user's module with those of its members that some code names."""
    if not isinstance(value, ModuleType) or library_of(value.__name__):
        return value
    names = attributes & vars(value).keys()
    return {name: _reached(vars(value)[name], attributes - {name}) for name in names}


def _names_in(code: CodeType, *operations: str) -> set[str]:
    own = {step.argval for step in dis.get_instructions(code) if step.opname in operations}
    inner = (const for const in code.co_consts if isinstance(const, CodeType))
    return own.union(*(_names_in(nested, *operations) for nested in inner))
