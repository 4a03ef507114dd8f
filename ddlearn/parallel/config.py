"""Settings for how work is run. They live in Dask's configuration."""

import functools
import os
import site
import sys
from pathlib import Path
from typing import Any

_DEFAULTS = {"progress": None, "tile-size": None, "worker-wait": None, "matrix-memory": 512 << 20}


def setting(name: str) -> Any:
    """Return ``ddlearn.<name>`` from Dask's configuration."""
    # Reading its configuration imports all of Dask, which `predict` must start without. So do
    # that only if there is something to find.
    in_environment = any(variable.startswith("DASK_") for variable in os.environ)
    if not ("dask" in sys.modules or in_environment or _in_a_file()):
        return _DEFAULTS[name]
    import dask

    return dask.config.get(f"ddlearn.{name}", _DEFAULTS[name])


def matrix_memory() -> int:
    """Return the most bytes of distances that the driver holds at once."""
    size = setting("matrix-memory")
    if isinstance(size, int):
        return size
    from dask.utils import parse_bytes

    return parse_bytes(size)


@functools.cache
def _in_a_file() -> bool:
    """Return whether a file in one of Dask's configuration folders may hold our settings."""
    folders = [Path(prefix, "etc", "dask") for prefix in ("/", sys.prefix, *site.PREFIXES)]
    try:
        folders.append(Path.home() / ".config" / "dask")
        return any(b"ddlearn" in file.read_bytes() for at in folders for file in at.glob("*.*"))
    except (OSError, RuntimeError):  # Dask knows what to make of it
        return True
