"""Settings for how work is run. They live in Dask's configuration."""

from typing import Any

import dask
from dask.utils import parse_bytes

_DEFAULTS = {"progress": True, "tile-size": None, "worker-wait": 10, "matrix-memory": "512 MiB"}


def setting(name: str) -> Any:
    """Return ``ddlearn.<name>`` from Dask's configuration."""
    return dask.config.get(f"ddlearn.{name}", _DEFAULTS[name])


def matrix_memory() -> int:
    """Return the most bytes of distances that the driver holds at once."""
    return parse_bytes(setting("matrix-memory"))
