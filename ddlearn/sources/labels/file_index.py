"""Finding the item that a table's path names."""

import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePath
from urllib.parse import unquote

import numpy as np

from ddlearn.errors import InputError
from ddlearn.sources.labels.grids import names_a_file
from ddlearn.sources.labels.rows import Table
from ddlearn.sources.names import composed, some
from ddlearn.sources.reader import Reader

_UPLOAD = re.compile(r"(?:^|/)upload/\d+/[0-9a-f]{8}-([^/]+)$")
_URL = re.compile(r"(?:.*/local-files/?\?d=|\w\w+:/)([^?&]*)")
_NUMBER = re.compile(r"0*(\d+)(?:\.0)?")


class FileIndex:
    """Items by the last part of their path, with and without its extension.

    Parameters
    ----------
    readers : mapping
        For each id, the item's reader, or None if it is not at hand.
    """

    def __init__(self, readers: Mapping[str, Reader | None]) -> None:
        self.readers = readers

    def ids_for(self, table: Table) -> np.ndarray:
        """Return, with shape (rows,), the id that each row names, or "" if it names none."""
        files = table.files.tolist()
        if all(map(self.readers.__contains__, files)):
            return table.files
        ids = dict.fromkeys(files, "")
        inexact = []
        for file in ids:
            if file in self.readers:
                ids[file] = file
            elif found := self.find(file):
                ids[file] = _only(found, file, table)
                inexact.append(file)
            elif file.endswith(".eaf") and file[:-4] == composed(table.path.stem):
                raise InputError(
                    f"{table.path}: comes from ELAN and names no video. Give it the name of its "
                    "video, or export it with the media's lines or a column of files"
                )
        self._add_numbers(ids, table)
        self._drop_namesakes(ids, inexact, table)
        self._note_other_files(ids, inexact, table)
        return np.fromiter(map(ids.get, files), object, len(files))

    def find(self, path: str) -> list[str]:
        """Return the ids that fit a path best, or the path that an annotation tool made of it."""
        if (path := path.replace("\\", "/")) in self.readers:
            return [path]
        if found := self._by_stripped.get(path) or self._by_ending(path):
            return found
        if path.endswith(".eaf"):  # ELAN's file is named after its video
            return self._by_ending(path.rpartition("/")[2].removesuffix(".eaf"))
        if "upload/" in path and (upload := _UPLOAD.search(composed(unquote(path)))):
            return self._by_upload_name.get(_upload_name(upload[1]), [])
        if (":/" in path or "?d=" in path) and (url := _URL.match(path)):
            return self._by_ending(composed(unquote(url[1])).replace("\\", "/"))
        return []

    def _by_ending(self, path: str) -> list[str]:
        """Return the ids whose folders end as the path's do, keeping those that share the most.

        The path may say less than the id (a bare name) or more (a path on another machine).
        """
        folder, _, name = path.casefold().rstrip("/").rpartition("/")
        if not (namesakes := self._by_name.get(name)):
            return []
        if not folder and len(namesakes) == 1:
            return namesakes
        folders, shared = parts(folder), {}
        for id_ in namesakes:
            own = parts(id_)[:-1]
            if all(a == b for a, b in zip(reversed(own), reversed(folders), strict=False)):
                shared[id_] = (min(len(own), len(folders)), len(own) <= len(folders))
        best = max(shared.values(), default=None)
        return [id_ for id_, score in shared.items() if score == best]

    def _add_numbers(self, ids: dict[str, str], table: Table) -> None:
        """Match 7 with 007.mp4, since spreadsheets drop such zeros, unless a row says 007."""
        numbers = [file for file, id_ in ids.items() if not id_ and _NUMBER.fullmatch(file)]
        if not numbers:
            return
        taken = set(ids.values())
        by_number: dict[str, list[str]] = defaultdict(list)
        for name, namesakes in self._by_name.items():
            if name.isdecimal():
                by_number[_NUMBER.sub(r"\1", name)] += namesakes
        for file in numbers:
            if (found := by_number.get(_NUMBER.sub(r"\1", file))) and not taken.issuperset(found):
                ids[file] = _only(found, file, table)
        padded = [f"{file} for {ids[file]}" for file in numbers if ids[file]]
        table.note("numbers are matched whatever zeros lead them", padded)

    def _drop_namesakes(self, ids: dict[str, str], inexact: list[str], table: Table) -> None:
        """Keep the rows for day2/a.mp4 from a.mp4, if the source is the folder day1."""
        by_folder: dict[str, dict[str, list[str]]] = defaultdict(dict)
        for file in inexact:
            depth = ids[file].count("/") + 2
            if len(folders := parts(file)) >= depth and not _UPLOAD.search(file):
                by_folder[ids[file]].setdefault(folders[-depth], []).append(file)
        shared = []
        for id_, spellings in by_folder.items():
            if len(spellings) > 1:
                reader = self.readers[id_]
                own = parts(str(reader and reader.path))[-id_.count("/") - 2 :][:1]
                if own and spellings.pop(own[0], []):
                    ids.update({file: "" for files in spellings.values() for file in files})
                else:
                    shared.append(" and ".join(files[0] for files in spellings.values()))
        table.note("these paths differ, but are taken for one file", shared)

    def _note_other_files(self, ids: dict[str, str], inexact: list[str], table: Table) -> None:
        """Only a note, since the source may hold smaller copies of the table's files."""
        others = []
        for file in (file for file in inexact if "/" in file.replace("\\", "/")):
            if (reader := self.readers.get(ids[file])) and reader.path:
                sizes = {_size(Path(file)), _size(table.path.parent / file)} - {None}
                if sizes and (own := _size(reader.path)) and own not in sizes:
                    others.append(f"{file} for {reader.path}")
        table.note(
            "is this the right table? It names other files that exist, and they are matched by "
            "name alone",
            others,
        )

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        by_name = defaultdict(list)
        for id_ in self.readers:
            name = id_.casefold().replace("\\", "/").rpartition("/")[2]
            by_name[name].append(id_)
            if names_a_file(name):
                by_name[name.rpartition(".")[0]].append(id_)
        return by_name

    @cached_property
    def _by_stripped(self) -> dict[str, list[str]]:
        """The ids that start or end with a space, as a table's cell is read: without it."""
        by_name = defaultdict(list)
        for id_ in self.readers:
            if id_.strip() != id_:
                by_name[id_.strip()].append(id_)
        return by_name

    @cached_property
    def _by_upload_name(self) -> dict[str, list[str]]:
        by_name = defaultdict(list)
        for id_ in self.readers:
            by_name[_upload_name(PurePath(id_).name)].append(id_)
        return by_name


def parts(path: str) -> list[str]:
    """Split a path from any system, in lower case."""
    return [part for part in path.casefold().replace("\\", "/").split("/") if part not in ("", ".")]


def _size(path: Path) -> int | None:
    with suppress(OSError, ValueError):
        return path.stat().st_size if path.is_file() else None
    return None


def _upload_name(name: str) -> str:
    """Spell a name as Label Studio stores it: with _ for a space, and without punctuation."""
    return re.sub(r"[^-\w.]", "", name.replace(" ", "_")).casefold()


def _only(found: list[str], file: str, table: Table) -> str:
    if len(found) > 1:
        raise InputError(
            f"{table.path}: line {table.lines[table.files == file][0]}: {file!r} could be any of "
            f"{some(found)}; write its path from the source folder"
        )
    return found[0]
