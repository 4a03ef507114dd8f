"""Calling a descriptor on clips and on blocks of descriptions, and checking what it returns."""

import copy
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ddlearn.descriptors.footage import Footage
from ddlearn.descriptors.identity import is_built_in
from ddlearn.descriptors.traits import traits_of
from ddlearn.errors import DdlearnError, InputError

Fields = dict[str, np.ndarray]

# The field of a description that is a bare array.
ONLY_FIELD = "_values"
NAME_PATTERN = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]*")
# One minus a cosine, say, can fall this far below zero.
_ROUNDING = 1e-5


@dataclass(frozen=True)
class Block:
    """Descriptions of several clips.

    Attributes
    ----------
    fields : dict of str to ndarray, each of shape (n, ...)
    rows : ndarray of int, shape (n, n_fields)
        The length of each description's first axis, before padding.
    """

    fields: Fields
    rows: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def value(self) -> Any:
        """The block in the form that ``distance`` takes."""
        return self.fields.get(ONLY_FIELD, self.fields)

    @property
    def item_bytes(self) -> int:
        """The size of one description."""
        return sum(values[0].nbytes for values in self.fields.values())

    @classmethod
    def stack(cls, descriptions: Sequence[Fields]) -> Self:
        """Stack descriptions, padding the shorter ones."""
        rows = np.array([rows_of(description) for description in descriptions])
        fields = {
            name: np.stack([padded(description[name], most) for description in descriptions])
            for name, most in zip(descriptions[0], rows.max(axis=0), strict=True)
        }
        return cls(fields, rows)

    def take(self, positions: np.ndarray) -> Self:
        """Return some of the descriptions, less the padding that none of them needs."""
        is_run = np.array_equal(positions, np.arange(positions[0], positions[0] + len(positions)))
        index = slice(positions[0], positions[-1] + 1) if is_run else positions
        rows = self.rows[index]
        fields = {
            name: np.ascontiguousarray(values[index, :most] if values.ndim > 1 else values[index])
            for (name, values), most in zip(self.fields.items(), rows.max(axis=0), strict=True)
        }
        return type(self)(fields, rows)

    def by_length(self) -> Iterator[tuple[np.ndarray, Self]]:
        """Split into parts of like length, so that one long clip does not slow the rest."""
        totals = self.rows.sum(axis=1)
        bands = np.log2(totals / totals.min()).astype(int)
        for band in np.unique(bands):
            positions = np.flatnonzero(bands == band)
            yield positions, self if len(positions) == len(self) else self.take(positions)


def rows_of(description: Fields) -> list[int]:
    """Return the length of each field's first axis."""
    return [len(values) if values.ndim else 1 for values in description.values()]


def padded(values: np.ndarray, rows: int) -> np.ndarray:
    """Repeat the last row of `values` until there are `rows`."""
    if values.ndim == 0 or len(values) == rows:
        return values
    return values[np.minimum(np.arange(rows), len(values) - 1)]


def check_clip(descriptor: Any, shape: tuple[int, ...], item: str) -> None:
    """Raise if `descriptor` cannot take a clip of this (time, height, width)."""
    if traits_of(descriptor).checks_shape:
        try:
            descriptor.check(shape)
        except InputError as error:
            raise InputError(f"{item}: {error}") from None


def describe_clips(descriptors: Sequence[Any], clips: Sequence[Footage], item: str) -> list[Block]:
    """Return a block for each descriptor."""
    return stack_descriptions(describe_each(descriptors, clips, item))


def describe_each(
    descriptors: Sequence[Any], clips: Iterable[Footage], item: str
) -> Iterator[list[Fields]]:
    """Yield each clip's descriptions. All describe one clip before the next is touched."""
    return ([describe_clip(d, clip, item) for d in descriptors] for clip in clips)


def stack_descriptions(described: Iterable[list[Fields]]) -> list[Block]:
    """Turn what `describe_each` yields into a block for each descriptor."""
    return [Block.stack(column) for column in zip(*described, strict=True)]


def describe_clip(descriptor: Any, clip: Footage, item: str) -> Fields:
    """Return the description of one clip, as named arrays of finite real numbers."""
    frames = clip.seen_by(traits_of(descriptor))
    check_clip(descriptor, frames.shape[:3], item)
    with blamed_on(descriptor, f"to describe {item}"):
        described = descriptor.describe(_lent(descriptor, frames))
        if not isinstance(described, dict):
            fields = {ONLY_FIELD: np.asarray(described)}
        elif described and all(NAME_PATTERN.fullmatch(name) for name in described):
            fields = {name: np.asarray(described[name]) for name in sorted(described)}
        else:
            raise ValueError("its fields need names of letters, digits, _ and -")
        for values in fields.values():
            if values.dtype.kind not in "biuf" or values.size == 0:
                raise ValueError("it must return an array of real numbers, or a dict of them")
            if values.dtype.kind == "f" and not np.isfinite(values).all():
                raise ValueError("the description holds NaN or infinity")
    return fields


def compare(descriptor: Any, query: Block, reference: Block) -> np.ndarray:
    """Return the distances between two blocks, as float32 of shape (n_query, n_reference)."""
    distances = np.empty((len(query), len(reference)), np.float32)
    reference_parts = list(reference.by_length())
    for rows, queries in query.by_length():
        for columns, references in reference_parts:
            with blamed_on(descriptor, "to compare descriptions"):
                blocks = (_lent(descriptor, block.value) for block in (queries, references))
                part = np.asarray(descriptor.distance(*blocks), np.float32)
                if part.shape != (len(rows), len(columns)):
                    raise ValueError(
                        f"distance() gave shape {part.shape} for blocks of {len(rows)} and "
                        f"{len(columns)} clips, not {(len(rows), len(columns))}"
                    )
                if not (np.isfinite(part.max()) and part.min() >= -_ROUNDING):
                    raise ValueError("distance() must give finite values that are not negative")
            if part.shape == distances.shape:
                return np.maximum(part, 0, out=distances)
            distances[np.ix_(rows, columns)] = np.maximum(part, 0)
    return distances


def features_of(descriptor: Any, block: Block) -> np.ndarray:
    """Return the vector form of a block, as float32 of shape (n, n_features)."""
    if (block.rows != block.rows[0]).any():  # padding would count as frames
        _, kinds = np.unique(block.rows, axis=0, return_inverse=True)
        alike = [np.flatnonzero(kinds == kind) for kind in range(kinds.max() + 1)]
        parts = np.vstack([features_of(descriptor, block.take(at)) for at in alike])
        return parts[np.argsort(np.concatenate(alike))]
    if not traits_of(descriptor).has_features:
        flat = [values.reshape(len(block), -1) for values in block.fields.values()]
        return np.hstack(flat, dtype=np.float32, casting="unsafe")
    with blamed_on(descriptor, "to give features"):
        features = np.asarray(descriptor.to_features(_lent(descriptor, block.value)), np.float32)
        if features.ndim != 2 or len(features) != len(block) or not np.isfinite(features).all():
            raise ValueError(f"to_features() must give {len(block)} rows of finite numbers")
    return features


def _lent(descriptor: Any, value: Any) -> Any:
    """Give a user's code a copy, since it may work in place."""
    return value if is_built_in(descriptor) else copy.deepcopy(value)


@contextmanager
def blamed_on(descriptor: Any, task: str) -> Iterator[None]:
    """Turn a fault in a descriptor's code into an error that names the descriptor."""
    try:
        yield
    except DdlearnError:
        raise
    except Exception as error:
        raise InputError(
            f"The descriptor {descriptor.name!r} failed {task}: {type(error).__name__}: {error}"
        ) from error
