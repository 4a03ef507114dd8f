"""The one place for Numba's options, and for how compiled kernels are kept.

``cache=True`` will not do. It looks at one source file, so after an upgrade that changes only a
shared helper it runs the old code, and it loads the whole compiler even for a cached kernel, which
nearly doubles a short job (``benchmarks/plumbing.py``). Here an entry is one file, named by a
digest of all that decides its code.
"""

import functools
import hashlib
import pickle
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numba.core.runtime._nrt_python as runtime
import numpy as np
from llvmlite.binding import add_symbol, address_of_symbol
from numba.core import caching, codegen, serialize

from ddlearn._atomic import atomic_path

#: The width of a vector. It sets the speed and changes no result.
VECTOR_BYTES = 64 if "+avx512bw" in codegen.get_host_cpu_features() else 32

_CONFIG: Any = numba.config
_ROOT = Path(__file__).parent.parent
_IMPORT = re.compile(rb"^(?:from|import) (ddlearn[\w.]*)(?: import (\([^)]*|.*))?", re.MULTILINE)


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Compile a serial kernel that releases the GIL: Dask supplies the parallelism."""
    if function is None:
        return lambda decorated: kernel(decorated, **options)
    compiled = numba.njit(**{"nogil": True, "error_model": "numpy", **options})(function)
    if not _CONFIG.DISABLE_JIT:
        # We use no plug-in of Numba's, and looking for them reads every installed package's list.
        compiled._compilation_chain_init_hook = lambda: None
        with suppress(RuntimeError, OSError):  # a read-only install with no writable cache folder
            compiled._cache = _KernelCache(function)
    return compiled


class _KernelCache(caching.FunctionCache):
    def __init__(self, function: Any) -> None:
        super().__init__(function)
        # Read now, so that a later edit cannot give this code another's name.
        self._sources = _digest_of_sources(Path(function.__code__.co_filename))

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            saved = self._path(sig, target_context.codegen()).read_bytes()
        except OSError:
            return None
        if hashlib.sha256(saved[32:]).digest() != saved[:32]:
            return None
        symbols, pickled = pickle.loads(saved[32:])
        _link_runtime()
        # Numba would always load its whole compiler here, and SciPy: most of a short job's time.
        if not all(map(address_of_symbol, symbols)):
            target_context.refresh()
        return self._impl.rebuild(target_context, pickle.loads(pickled))

    def save_overload(self, sig: Any, data: Any) -> None:
        if not self._impl.check_cachable(data):
            return
        module = data.library._final_module
        symbols = [
            value.name
            for value in (*module.functions, *module.global_variables)
            if value.is_declaration and not value.name.startswith("llvm.")
        ]
        body = pickle.dumps((symbols, serialize.dumps(self._impl.reduce(data))))
        # A full disk costs only another compilation.
        with suppress(OSError), atomic_path(self._path(sig, data.codegen)) as partial:
            partial.write_bytes(hashlib.sha256(body).digest() + body)

    def _path(self, sig: Any, generator: Any) -> Path:
        tools = (sys.version, numba.__version__, llvmlite.__version__, np.__version__)
        settings = (VECTOR_BYTES, _CONFIG.BOUNDSCHECK, _CONFIG.OPT)
        # Numba's own key holds the types, the processor with its features, and any closure.
        deciding = repr((self._sources, tools, settings, self._index_key(sig, generator)))
        digest = hashlib.sha256(deciding.encode()).hexdigest()[:24]
        return Path(self.cache_path, f"{self._impl.filename_base}.{digest}.nbc")


@functools.cache
def _link_runtime() -> None:
    """Name the C half of Numba's runtime. A compiled kernel holds what it needs of the rest."""
    for name, address in runtime.c_helpers.items():
        add_symbol(name if name.startswith("_") else f"NRT_{name}", address)


@functools.cache
def _digest_of_sources(start: Path) -> str:
    """Return a digest of a file, and of all our modules that it imports, however indirectly."""
    reached, waiting = set(), [start]
    while waiting:
        if (path := waiting.pop()) not in reached:
            reached.add(path)
            waiting += _read_source(path)[1]
    return hashlib.sha256(b"".join(sorted(_read_source(path)[0] for path in reached))).hexdigest()


@functools.cache
def _read_source(path: Path) -> tuple[bytes, list[Path]]:
    """Return a file's digest, and those of our files that it imports at its top level."""
    text = path.read_bytes()
    imported = []
    for module, names in _IMPORT.findall(text):
        place = _ROOT.joinpath(*module.decode().split("."))
        if not place.is_dir():
            imported.append(place.with_suffix(".py"))
            continue
        imported.append(place / "__init__.py")
        for name in re.findall(r"\w+", names.decode()):
            imported += [place / f"{name}.py", place / name / "__init__.py"]
    return hashlib.sha256(text).digest(), [file for file in imported if file.is_file()]
