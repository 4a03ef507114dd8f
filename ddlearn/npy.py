"""Reading ``.npy`` data safely on any thread.

NumPy parses headers with `ast`, which on Python 3.11 can raise SystemError when two threads use
it at once. A lock would not keep other libraries out of `ast`, so headers are read here without it.
"""

import re
import zipfile
from pathlib import Path
from typing import IO, Literal, NamedTuple

import numpy as np

_LONGEST_HEADER = 10_000  # as in NumPy
_PIECE_BYTES = 2**24
_TYPE = re.compile(rb"""["']descr["']\s*:\s*["']([<>|=]?[biufcmMSUV]\d+(?:\[\w+\])?)["']""")
_ORDER = re.compile(rb"""["']fortran_order["']\s*:\s*(True|False)""")
_SHAPE = re.compile(rb"""["']shape["']\s*:\s*\(([\dL,\s]*)\)""")
_RECORDS = re.compile(rb"""["']descr["']\s*:\s*\[""")


class _Header(NamedTuple):
    dtype: np.dtype
    shape: tuple[int, ...]
    order: Literal["C", "F"]


def map_array(path: Path) -> np.ndarray:
    """Map a file into memory. Raise ValueError unless it holds a whole array with no pickle."""
    with path.open("rb") as file:
        dtype, shape, order = _header(file)
        return np.memmap(file, dtype, "r", file.tell(), shape, order)


def read_member(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    """Read an array out of a ZIP file. Raise ValueError as `map_array` does."""
    with archive.open(name) as file:
        dtype, shape, order = _header(file)
        content = bytearray()  # grows in place, and only as far as the data really goes
        while piece := file.read(_PIECE_BYTES):
            content += piece
    return np.frombuffer(content, dtype).reshape(shape, order=order)


def _header(file: IO[bytes]) -> _Header:
    major, _ = np.lib.format.read_magic(file)
    length = int.from_bytes(file.read(2 if major == 1 else 4), "little")
    text = file.read(length) if length <= _LONGEST_HEADER else b""
    if _RECORDS.search(text):  # only a user's own descriptor keeps these, so NumPy may have them
        file.seek(np.lib.format.MAGIC_LEN)
        read = getattr(np.lib.format, f"read_array_header_{min(major, 2)}_0")
        sizes, is_fortran, fields = read(file)
        if not fields.hasobject:
            return _Header(fields, sizes, "F" if is_fortran else "C")
    kind, order, shape = _TYPE.search(text), _ORDER.search(text), _SHAPE.search(text)
    if not (kind and order and shape):
        raise ValueError("an array's header is damaged, or it needs pickle")
    try:
        dtype = np.dtype(kind[1].decode())
    except TypeError as error:
        raise ValueError(error) from error
    sizes = tuple(map(int, re.findall(rb"\d+", shape[1])))
    return _Header(dtype, sizes, "F" if order[1] == b"True" else "C")
