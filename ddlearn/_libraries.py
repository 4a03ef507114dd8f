"""Telling installed libraries from a user's own code."""

import csv
import functools
import site
import sys
import sysconfig
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path

_SITE = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
# While this is false, only this Python's own folders hold libraries. See `legacy.keys`.
knows_whole_path = ContextVar("knows_whole_path", default=True)


def library_of(module_name: str | None) -> str | None:
    """Name the installed package that holds a module, with its version; None for a user's own."""
    package = (module_name or "builtins").partition(".")[0]
    if package in sys.stdlib_module_names or package == "ddlearn":
        return package
    module = sys.modules.get(package)
    if package == "__main__" or not is_library_file(getattr(module, "__file__", None) or ""):
        return None
    return f"{package} {getattr(module, '__version__', '')}"


def is_library_file(file: str) -> bool:
    """Return whether an installer put this file in place, in any folder on Python's path."""
    return file.startswith(_SITE) or (knows_whole_path.get() and _is_installed(file))


@functools.cache
def _is_installed(file: str) -> bool:
    path = Path(file)
    if {"site-packages", "dist-packages"} & set(path.parts):  # HPC modules, Spack, Nix
        return True
    folders = [folder for folder in map(Path, sys.path) if folder in path.parents]
    return any(path.relative_to(folder).as_posix() in _recorded(folder) for folder in folders)


@functools.cache
def _recorded(folder: Path) -> set[str]:
    """Return the files that were installed in a folder, as by ``pip install --target``."""
    files: set[str] = set()
    for record in folder.glob("*.dist-info/RECORD"):
        with suppress(OSError, ValueError):
            rows = csv.reader(record.read_text("utf-8").splitlines())
            files.update(row[0] for row in rows if row)
    return files
