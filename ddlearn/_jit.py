"""The one place for Numba's options."""

from collections.abc import Callable
from typing import Any

import numba


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Compile a serial kernel that releases the GIL: Dask supplies the parallelism."""
    if function is None:
        return lambda decorated: kernel(decorated, **options)
    options = {"nogil": True, "error_model": "numpy", **options}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # a read-only install with no writable cache folder
        return numba.njit(**options)(function)
