"""The model file: a ZIP archive of one JSON document and NumPy arrays, with no pickle."""

import json
import os
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ddlearn._version import __version__
from ddlearn.errors import InputError
from ddlearn.limits import MAX_MODEL_TEXT_BYTES, check_model_size
from ddlearn.methods.deferred import Deferred
from ddlearn.npy import read_member
from ddlearn.tables import replacing

FORMAT = 3
_DOCUMENT = "model.json"


def check_destination(path: str | os.PathLike[str]) -> Path:
    """Return `path` if a model may be written there: it is free, or holds a model."""
    target = Path(path).expanduser()
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    if target.exists() and not _holds_model(target):
        raise InputError(f"{path} holds something that is not a ddlearn model. Name another path.")
    return target


def write_archive(path: str | os.PathLike[str], content: Mapping[str, Any]) -> None:
    """Write nested JSON values, tuples and arrays. An older file stays until this is whole."""
    target = check_destination(path)
    arrays: list[np.ndarray] = []
    document = {"format": FORMAT, "ddlearn": __version__, "model": _encode(content, arrays)}
    text = json.dumps(document).encode()
    check_model_size(path, text=text)
    with replacing(target) as unfinished, zipfile.ZipFile(unfinished, "w") as archive:
        archive.writestr(_DOCUMENT, text, zipfile.ZIP_DEFLATED)
        for index, array in enumerate(arrays):
            with archive.open(f"arrays/{index}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def read_archive(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Undo `write_archive`. The file stays open for as long as a `Deferred` array needs it."""
    with blamed_on_file(path):
        archive = _opened(path)
        with archive.open(_DOCUMENT) as member:
            text = member.read(MAX_MODEL_TEXT_BYTES + 1)
        check_model_size(path, text=text)
        document = json.loads(text)
        if document["format"] > FORMAT:
            raise InputError(
                f"{path} has format {document['format']}, and this ddlearn reads up to {FORMAT}. "
                "Upgrade ddlearn."
            )
        return _decode(document["model"], archive, set())


@contextmanager
def blamed_on_file(path: object) -> Iterator[None]:
    """Turn whatever goes wrong in reading a model into an error that names its file."""
    try:
        yield
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read the model {path}: {error.strerror or error}.") from None
    except Exception as error:  # each decoder has exceptions of its own
        raise InputError(
            f"{path} is not a ddlearn model, or is damaged ({error}). Make one with fit."
        ) from None


def is_storable(value: object) -> bool:
    """Return whether an archive can hold `value`."""
    try:
        _encode(value, [])
    except InputError:
        return False
    return True


def _opened(path: str | os.PathLike[str]) -> zipfile.ZipFile:
    """Open an archive whose members can be unpacked within the limits."""
    file = Path(path).expanduser()
    if file.is_fifo():
        raise ValueError("it is a pipe")
    archive = zipfile.ZipFile(file)
    members = archive.infolist()
    check_model_size(path, growth=sum(m.file_size for m in members) - file.stat().st_size)
    # Other methods unpack all that they are given, whatever size the member claims.
    if {m.compress_type for m in members} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
        raise ValueError("it was packed again, by another method")
    return archive


def _holds_model(path: Path) -> bool:
    # A model cut short has no ZIP directory, but its first member's name is still in place.
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(64)
    return not start or (start.startswith(b"PK") and _DOCUMENT.encode() in start)


def _encode(value: object, arrays: list[np.ndarray]) -> Any:
    if isinstance(value, Deferred):
        return {"$deferred": _encode(value.values, arrays)["$array"]}
    if isinstance(value, np.ndarray):
        plain = np.array(value.tolist()) if value.dtype.kind in "OT" else value
        if plain.dtype != object:
            arrays.append(plain)
            return {"$array": len(arrays) - 1}
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Mapping):
        if all(isinstance(key, str) and not key.startswith("$") for key in value):
            return {key: _encode(item, arrays) for key, item in value.items()}
        return {"$pairs": _encode([list(pair) for pair in value.items()], arrays)}
    if isinstance(value, list | tuple):
        items = [_encode(item, arrays) for item in value]
        return {"$tuple": items} if isinstance(value, tuple) else items
    if value is None or isinstance(value, str | int | float):
        return value
    raise InputError(
        f"A model file holds no pickle, so it cannot keep a {type(value).__name__}. A descriptor's "
        "fit() must keep what it learns as arrays, numbers or text."
    )


def _read_array(archive: zipfile.ZipFile, number: int) -> np.ndarray:
    with blamed_on_file(archive.filename):
        return read_member(archive, f"arrays/{number}.npy")


def _decode(value: Any, archive: zipfile.ZipFile, used: set[int]) -> Any:
    if isinstance(value, list):
        return [_decode(item, archive, used) for item in value]
    if not isinstance(value, dict):
        return value
    if (number := value.get("$array", value.get("$deferred"))) is not None:
        if number in used:  # or a small file could fill the memory with copies
            raise ValueError("it uses an array twice")
        used.add(number)
    if "$array" in value:
        return _read_array(archive, value["$array"])
    if "$deferred" in value:
        return Deferred(partial(_read_array, archive, value["$deferred"]))
    if "$tuple" in value:
        return tuple(_decode(value["$tuple"], archive, used))
    if "$pairs" in value:
        return dict(_decode(value["$pairs"], archive, used))
    return {key: _decode(item, archive, used) for key, item in value.items()}
