"""A store as a whole: its version, its catalog and its small records."""

import base64
import json
import os
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import google_crc32c
import numpy as np

from ddlearn.errors import StoreError
from ddlearn.store.catalog import Catalog
from ddlearn.store.chunks import (
    ChunkedArray,
    LostChunkError,
    group_metadata,
    read_node,
    write_group,
)
from ddlearn.store.frames import Frames
from ddlearn.store.location import ROOT_KEY, Location

FORMAT = 3
_GROUPS = ("descriptors", "distances", "records", "records/leases")


@dataclass(frozen=True)
class Store:
    """A Zarr group that ddlearn wrote. Its `id` tells it from any other made at the same place."""

    location: Location
    id: str

    def __str__(self) -> str:
        return self.location.url

    @classmethod
    def find(cls, location: Location) -> Self | None:
        """Return the store at `location`, or None if the place is free."""
        node = read_node(location, "")
        if is_taken := node is None and bool(location.children()):
            node = read_node(location, "")  # another run may have started it since
        about = node.get("attributes", {}).get("ddlearn") if isinstance(node, dict) else None
        if about is None:
            if is_taken or node is not None:
                raise StoreError(
                    f"{location} holds something that is not a ddlearn store. It was left "
                    "as it is. Name another path."
                )
            return None
        if about["format"] > FORMAT:
            raise StoreError(
                f"{location} has format {about['format']}, and this ddlearn reads up to "
                f"{FORMAT}. Upgrade ddlearn."
            )
        return cls(location, about["id"])

    @classmethod
    def open(cls, location: Location) -> Self:
        """Return the store at `location`."""
        store = cls.find(location)
        if store is None:
            raise StoreError(f"There is no store at {location}. Make one with ingest or compile.")
        return store

    @classmethod
    def create(cls, location: Location) -> Self:
        """Start an empty store, or open the one that another run has just started."""
        about = {"format": FORMAT, "id": uuid.uuid4().hex}
        location.create(ROOT_KEY, group_metadata({"ddlearn": about}))
        return cls.open(location)

    def frames(self, catalog: Catalog) -> Frames:
        """Return the reader and writer of frames."""
        return Frames(self.location, tuple(catalog.frame_chunk or ()))

    def catalog(self) -> Catalog:
        """Read the catalog, from its spare copy if need be."""
        for name in ("catalog", "catalog-spare"):
            if (saved := self.record(name)) is not None:
                return Catalog.from_dict(saved)
        if self.location.children("recordings"):
            raise StoreError(
                f"{self} is an index of recordings, and holds no clips. It goes with --events, "
                "--normal, search --like, review, and scanning with a detector."
            )
        if self.location.children("frames"):
            raise StoreError(f"The catalog of {self} is damaged. Ingest into a new store.")
        return Catalog()

    def save_catalog(self, catalog: Catalog) -> None:
        """Write the catalog."""
        saved = catalog.to_dict()
        # This is all that it takes to bring an older store up to date.
        write_group(self.location, "", {"ddlearn": {"format": FORMAT, "id": self.id}})
        # The spare goes first, so it never lacks a slot that the main copy has given out.
        for name in ("catalog-spare", "catalog"):
            self.save_record(name, saved)

    def publish(self, catalog: Catalog) -> None:
        """Write the metadata and coordinates through which Zarr and xarray read the frames."""
        for group in _GROUPS:
            write_group(self.location, group)
        columns = _coordinates(catalog)
        for name, values in columns.items():
            dtype = "string" if values.dtype.kind == "U" else "int64"
            array = ChunkedArray(self.location, name, values.shape, values.shape, dtype, ("item",))
            array.write((0,), values)
            array.save()
        sides = (int(columns[name].max()) for name in ("length", "height", "width"))
        shape, frames = (len(catalog.items), *sides), self.frames(catalog)
        about = {"coordinates": "label group length height width"}
        frames.array("frames", shape).save(about | {"preparation": catalog.preparation})
        if any(item.has_times for item in catalog.items):
            frames.array("times", shape).save({"units": "s"})
        if any(item.has_colour for item in catalog.items):
            frames.array("colour", shape).save(about)
        if most := max(item.still_bytes for item in catalog.items):
            frames.array("stills", (len(catalog.items), most)).save()

    def is_published(self, catalog: Catalog) -> bool:
        """Return whether the coordinates for xarray are sound, and agree with `catalog`."""
        if catalog.slots("pending", "decoded"):
            return True  # an unfinished ingest publishes when it ends
        for name, values in _coordinates(catalog).items():
            array = ChunkedArray.open(self.location, name)
            if array is None and name in ("height", "width"):  # format 1
                continue
            try:
                if array is None or array.shape != values.shape:
                    return False
                if not np.array_equal(array.read((0,)), values):
                    return False
            except (LostChunkError, ValueError, RuntimeError):  # or written for other metadata
                return False
        return True

    def record(self, name: str) -> Any:
        """Return the JSON value saved under `name`, or None if it is missing or damaged."""
        node = read_node(self.location, f"records/{name}")
        try:
            saved = node["attributes"] if node else {}
            return saved["value"] if saved["crc32c"] == _checksum(saved["value"]) else None
        except KeyError:
            return None

    def save_record(self, name: str, value: object) -> None:
        """Save a JSON value under `name`, in one write."""
        write_group(self.location, f"records/{name}", {"crc32c": _checksum(value), "value": value})

    def get(self, name: str) -> bytes | None:
        """Return a checkpoint, or None if it is missing or damaged."""
        text = self.record(f"checkpoint-{name}")
        return None if text is None else base64.b64decode(text)

    def put(self, name: str, data: bytes) -> None:
        """Save a checkpoint."""
        self.save_record(f"checkpoint-{name}", base64.b64encode(data).decode())

    def drop(self, name: str) -> None:
        """Remove a checkpoint."""
        self.location.delete(f"records/checkpoint-{name}")

    def checkpoints(self) -> list[str]:
        """Return the names of the checkpoints."""
        names = self.location.children("records")
        return [n.removeprefix("checkpoint-") for n in names if n.startswith("checkpoint-")]


def looks_like_store(path: str | os.PathLike[str]) -> bool:
    """Tell a URL or a Zarr folder, sound or not, from a folder of footage or a file."""
    local = Path(path).expanduser()
    return "://" in os.fspath(path) or local.suffix == ".zarr" or (local / ROOT_KEY).exists()


def _coordinates(catalog: Catalog) -> dict[str, np.ndarray]:
    items = catalog.items
    labels = [item.label for item in items]
    if not all(isinstance(label, int) for label in labels):
        labels = ["" if label is None else str(label) for label in labels]
    shapes = np.array(
        [(i.length, i.height, i.width) if i.state == "ready" else (0, 0, 0) for i in items]
    )
    return {
        "item": np.array([item.id for item in items]),
        "label": np.array(labels),
        "group": np.array([item.group or "" for item in items]),
        **dict(zip(("length", "height", "width"), shapes.T, strict=True)),
    }


def _checksum(value: object) -> int:
    return google_crc32c.value(json.dumps(value).encode())
