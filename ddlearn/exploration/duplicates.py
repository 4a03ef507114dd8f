"""Sets of clips that are copies: re-encoded, rescaled, brightened or slightly trimmed."""

from functools import lru_cache, partial

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ddlearn.clips import Clips
from ddlearn.compute.features import FeatureSet, ensure_features
from ddlearn.exploration.close_look import changes_widely, miniature, relative_difference
from ddlearn.exploration.fingerprint import FAULTS, Fingerprint, likeness
from ddlearn.exploration.nearest import nearest
from ddlearn.parallel import Runner
from ddlearn.store import Descriptions, Extent, Frames, LostChunkError

_CANDIDATES = 8
# A pair this alike may be a copy. So may one whose mismatch, 1 - likeness, is under this share of
# the usual mismatch of either clip's candidates: where people take turns to do the same thing
# before one camera, it takes more to be a copy.
_SURE = 0.9
_MISMATCH_SHARE = 0.3
# In footage with planted copies, those stayed under 0.27 and the most alike others over 0.37.
_MOST_DIFFERENCE = 0.3
_CLOSE_LOOKS_A_TASK = 32
_CLIPS_A_TASK = 4096
_PAIRS_AT_ONCE = 512


def near_duplicates(clips: Clips, runner: Runner) -> list[np.ndarray]:
    """Return the positions of each set of copies. The store keeps the clips' fingerprints."""
    return compare_fingerprints(clips, ensure_features(clips, [Fingerprint()], runner), runner)[0]


def compare_fingerprints(
    clips: Clips, fingerprints: FeatureSet, runner: Runner
) -> tuple[list[np.ndarray], np.ndarray]:
    """Align each clip in time with the few whose outline is nearest, and link those that match.

    Returns
    -------
    sets : list of ndarray
        The positions of each set of copies, in order of their first.
    faults : ndarray of object, shape (n,)
        "blank", "frozen" or None.
    """
    candidates, _ = nearest(fingerprints.take(), _CANDIDATES, runner)
    strips = fingerprints.strips(_CLIPS_A_TASK)
    jobs = [(clips.slots[strip], clips.slots[candidates[strip]]) for strip in strips]
    task, sizes = partial(_align, fingerprints.descriptions[0]), list(map(len, strips))
    aligned = runner.map("align", task, jobs, sizes=sizes, unit="items")
    scores, faults = np.zeros((len(clips), _CANDIDATES)), np.zeros(len(clips), int)
    for strip, (strip_scores, strip_faults) in zip(strips, aligned, strict=True):
        scores[strip, : candidates.shape[1]], faults[strip] = strip_scores, strip_faults

    mismatch = 1 - np.median(scores, axis=1).clip(0)
    needed = 1 - _MISMATCH_SHARE * np.minimum(mismatch[:, None], mismatch[candidates])
    # One picture is far less evidence than a series of changes.
    is_still = (faults > 0) | (clips.lengths == 1)
    needed[is_still] = _SURE
    rows, ranks = np.nonzero(scores[:, : candidates.shape[1]] >= needed.clip(max=_SURE))
    digests = [str(item.digest) for item in clips.items]
    _, first, kind = np.unique(digests, return_index=True, return_inverse=True)
    others = candidates[rows, ranks]
    kept = is_still[rows] | is_still[others]
    unsure = np.flatnonzero(~kept & (kind[rows] != kind[others]))
    pairs = np.column_stack([rows, others, scores[rows, ranks] >= _SURE])[unsure]
    kept[unsure] = _confirmed(clips, pairs, runner)
    links = np.hstack([[rows[kept], others[kept]], [np.arange(len(clips)), first[kind]]])
    return _linked_sets(links, len(clips)), np.array(FAULTS, dtype=object)[faults]


def _align(stored: Descriptions, job: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, ...]:
    """Return the likeness of each clip to each of its candidates, and the clips' faults."""
    slots, candidates = job
    wanted = np.union1d(slots, candidates)
    fields = stored.read(wanted)
    own, others = np.searchsorted(wanted, slots), np.searchsorted(wanted, candidates).ravel()
    owners, changes = own.repeat(candidates.shape[1]), fields["changes"]
    scores = np.empty(len(others))
    for start in range(0, len(others), _PAIRS_AT_ONCE):
        pairs = slice(start, start + _PAIRS_AT_ONCE)
        scores[pairs] = likeness(changes[owners[pairs]], changes[others[pairs]])
    return scores.reshape(candidates.shape), fields["fault"][own, 0]


def _confirmed(clips: Clips, pairs: np.ndarray, runner: Runner) -> list[bool]:
    """Check by their frames the pairs (n, 3): two positions, and whether the likeness is high."""
    extents = {at: clips.catalog.extent(clips.slots[at]) for at in np.unique(pairs[:, :2])}
    jobs = [(extents[one], extents[other], bool(is_sure)) for one, other, is_sure in pairs]
    task = partial(_look_closely, clips.store.frames(clips.catalog))
    found = runner.map("compare-frames", task, runner.batches(jobs, _CLOSE_LOOKS_A_TASK))
    return [is_copy for batch in found for is_copy in batch]


def _look_closely(frames: Frames, jobs: list[tuple[Extent, Extent, bool]]) -> list[bool]:
    read = lru_cache(2 * _CANDIDATES)(lambda extent: miniature(frames.read(extent).frames))

    def is_copy(one: Extent, other: Extent, is_sure: bool) -> bool:
        try:
            # Changes that agree all over the picture settle it, even if one copy has a logo.
            if is_sure and changes_widely(read(one)):
                return True
            return relative_difference(read(one), read(other)) < _MOST_DIFFERENCE
        except LostChunkError:
            return is_sure

    return [is_copy(*job) for job in jobs]


def _linked_sets(links: np.ndarray, n: int) -> list[np.ndarray]:
    graph = coo_array((np.ones(links.shape[1]), tuple(links)), shape=(n, n))
    _, component = connected_components(graph, directed=False)
    members = np.split(np.argsort(component, kind="stable"), np.bincount(component).cumsum()[:-1])
    return sorted((same for same in members if len(same) > 1), key=lambda same: same[0])
