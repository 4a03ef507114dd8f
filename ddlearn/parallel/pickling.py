"""Pickling that takes a user's own code along, since workers lack the files or have older ones.

The code goes as it is in memory, so the workers run just what the descriptor's key stands for.
cloudpickle does the pickling. What is added here, released descriptors rely on: their modules
travel without being registered, also those that a function imports only when it runs.
"""

import dis
import functools
import importlib
import importlib.util
import io
import pickle
import sys
import threading
import uuid
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from ddlearn._libraries import is_library_file, library_of

_THIS_PROCESS = uuid.uuid4().hex
_CACHED = type(functools.cache(int))
_IMPORT_MACHINERY = {"__builtins__", "__loader__", "__spec__", "__cached__"}
# cloudpickle's list of modules to send by value belongs to the whole process.
_registry = threading.RLock()


def send_by_value(descriptor: Any) -> None:
    """Send a user's descriptor class by value, even if some module that it uses cannot be."""
    for kind in type(descriptor).__mro__:
        if (module := _own_module(kind.__module__)) is not None:
            with _registry:
                cloudpickle.register_pickle_by_value(module)


def dumps(value: Any) -> bytes:
    """Pickle `value` with the user's modules that it reaches, or else with their names."""
    with _registry:
        try:
            return _Pickler().pack(value)
        except Exception:  # such as a lock in a module, which the workers then have to import
            return cloudpickle.dumps(value)


class Unpickled:
    """What `dumps` was given, with the user's modules that its functions import when they run."""

    def __init__(self, pickled: bytes) -> None:
        file = io.BytesIO(pickled)
        unpickler = pickle.Unpickler(file)
        self._value = unpickler.load()
        self._modules: dict[str, ModuleType] = {}
        while file.tell() < len(pickled):
            sender, modules = unpickler.load()
            if sender != _THIS_PROCESS:  # workers in threads have the originals
                self._modules = modules

    def use(self) -> Any:
        """Return the value, and put its modules in the place of any that came since."""
        sys.modules.update(self._modules)
        return self._value


class _Pickler(cloudpickle.Pickler):
    def __init__(self) -> None:
        self._file = io.BytesIO()
        super().__init__(self._file)
        self._imported: dict[str, ModuleType] = {}
        self._registered: list[ModuleType] = []

    def pack(self, value: Any) -> bytes:
        try:
            self.dump(value)
            # Each module may import more, so go on until none is new.
            sent: dict[str, ModuleType] = {}
            while sent != self._imported:
                sent = dict(self._imported)
                self.dump((_THIS_PROCESS, sent))
            return self._file.getvalue()
        finally:
            for module in self._registered:
                cloudpickle.unregister_pickle_by_value(module)

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, ModuleType) and _own_module(value.__name__) is value:
            # As state, not as arguments, so that two modules may hold each other.
            members = {k: v for k, v in vars(value).items() if k not in _IMPORT_MACHINERY}
            return _new_module, (value.__name__,), members
        if isinstance(value, _CACHED) and _own_module(value.__module__):
            return _cached, (value.__wrapped__, value.cache_parameters())
        if isinstance(value, FunctionType | type):
            module = _own_module(value.__module__)
            if module and module.__name__ not in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(module)
                self._registered.append(module)
            if isinstance(value, FunctionType) and (module or value.__module__ == "__main__"):
                self._imported.update(_own_imports(value))
        return super().reducer_override(value)


def _own_module(name: str | None) -> ModuleType | None:
    """Return the module of this name, if it is the user's own Python source, or a folder of it."""
    module = sys.modules.get(name or "")
    if module is None or name == "__main__" or library_of(name):
        return None
    if file := getattr(module, "__file__", None):
        return module if file.endswith(".py") and not is_library_file(file) else None
    folders = list(vars(module).get("__path__", ()))
    return module if folders and not any(map(is_library_file, folders)) else None


def _own_imports(function: FunctionType) -> Iterator[tuple[str, ModuleType]]:
    """Yield the user's modules that a function imports when it runs, with their packages."""
    for written in _imports_in(function.__code__):
        with suppress(ImportError, ValueError):  # an optional import, or a name that is no module
            name = importlib.util.resolve_name(written, function.__globals__.get("__package__"))
            parts = name.split(".")
            if library_of(name) or not (top := importlib.util.find_spec(parts[0])):
                continue
            if any(map(is_library_file, top.submodule_search_locations or [top.origin or ""])):
                continue
            for depth in range(1, len(parts) + 1):
                importlib.import_module(name := ".".join(parts[:depth]))
                if module := _own_module(name):
                    yield name, module


def _imports_in(code: CodeType) -> Iterator[str]:
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for level, members, step in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname == "IMPORT_NAME":
            name = "." * level.argval + step.argval
            yield name
            yield from (name + "." * bool(step.argval) + member for member in members.argval or ())
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _imports_in(constant)


def _new_module(name: str) -> ModuleType:
    return ModuleType(name)


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)
