"""The Zarr layout, its version, and what is finished. docs/formats.md describes it."""

from ddlearn.store.catalog import Catalog, Extent, Item, Label
from ddlearn.store.chunks import LostChunkError
from ddlearn.store.descriptions import Descriptions
from ddlearn.store.frames import Frames
from ddlearn.store.lease import Lease
from ddlearn.store.location import Location
from ddlearn.store.matrix import Matrix, Rectangle, Tile
from ddlearn.store.patches import Patch
from ddlearn.store.root import Store

__all__ = [
    "Catalog",
    "Descriptions",
    "Extent",
    "Frames",
    "Item",
    "Label",
    "Lease",
    "Location",
    "LostChunkError",
    "Matrix",
    "Patch",
    "Rectangle",
    "Store",
    "Tile",
]
