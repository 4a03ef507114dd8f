"""Describing clips in the task that decodes them, which spares reading them back.

It also lets one thread decode while another holds Python's lock to describe. The descriptions
wait on the driver until the ingest has ended: before that, a slot may pass to other frames.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ddlearn.descriptors._vectors import VectorDescriptor
from ddlearn.descriptors.blocks import Fields
from ddlearn.descriptors.identity import is_built_in, key_of
from ddlearn.store import Catalog, Descriptions, Store
from ddlearn.store.chunks import by_chunk
from ddlearn.store.descriptions import chunk_for

MOST_DESCRIBED = 16_384
"""Clips whose descriptions the driver holds, at 13 kB each. Any more are described later."""


def light_ones(descriptors: Sequence[Any]) -> list[Any]:
    """Return the descriptors that take any clip, learn nothing, and give a short vector."""
    return [one for one in descriptors if is_built_in(one) and isinstance(one, VectorDescriptor)]


def keep_descriptions(
    store: Store, catalog: Catalog, descriptors: Sequence[Any], by_slot: Mapping[int, list[Fields]]
) -> None:
    """Store what each of `descriptors` made of the clips in some slots."""
    slots, n_slots = np.array(sorted(by_slot)), len(catalog.items)
    clip_bytes = max(math.prod(catalog.extent(slot).shape) for slot in by_slot)
    for index, key in enumerate(map(key_of, descriptors)):
        example = by_slot[slots[0]][index]
        stored = Descriptions.open(store.location, key) or Descriptions.create(
            store.location, key, example, chunk=chunk_for(example, n_slots, clip_bytes)
        )
        stored = stored.expecting(slots, n_slots)
        for positions in by_chunk(slots, stored.chunk).values():
            stored.add({slot: by_slot[slot][index] for slot in slots[positions].tolist()})
