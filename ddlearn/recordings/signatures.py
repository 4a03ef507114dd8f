"""Knowing a recording again by its pixels, under any name and after it has grown."""

import hashlib
from collections.abc import Iterable, Sequence

import numpy as np

from ddlearn.recordings.recording import CHUNK
from ddlearn.recordings.stored import IndexedRecording

MOST_SIGNATURES = 1024


def signatures_of(recordings: Iterable[IndexedRecording]) -> list[str]:
    """Return a digest of each recording. Of very many, the lowest digests are a fair sample."""
    return sorted(set(map(_signature, recordings)))[:MOST_SIGNATURES]


def known_among(recordings: Iterable[IndexedRecording], signatures: Sequence[str]) -> list[str]:
    """Name the recordings that have one of these signatures."""
    known = set(signatures)
    return [one.id for one in recordings if known and _signature(one) in known]


def _signature(recording: IndexedRecording) -> str:
    """Digest the first minute of motion, since different recordings can begin with one still."""
    checksums, moves = recording.series("checksum"), recording.series("activity") > 0
    telling = (checksums[moves] if moves.any() else checksums)[:CHUNK]
    return hashlib.blake2b(np.asarray(telling, "<u4").tobytes(), digest_size=8).hexdigest()
