"""Exploring clips: from stored features to plain tables."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ddlearn.clips import Clips
from ddlearn.compute.description import describe
from ddlearn.compute.features import ensure_features
from ddlearn.descriptors.protocol import Descriptor
from ddlearn.exploration import structure
from ddlearn.exploration.duplicates import compare_fingerprints
from ddlearn.exploration.embedding import embed
from ddlearn.exploration.fingerprint import Fingerprint
from ddlearn.exploration.label_errors import find_label_errors
from ddlearn.exploration.nearest import nearest
from ddlearn.exploration.neighbors import nearest_to_each
from ddlearn.exploration.result import Exploration
from ddlearn.exploration.suggestions import worth_labelling
from ddlearn.parallel import Runner

_NEIGHBORS = 5
_OUTLIERS = 100
_SUGGESTIONS = 20


def survey(
    clips: Clips,
    descriptors: Sequence[Descriptor],
    n_clusters: int | None,
    seed: int,
    runner: Runner,
) -> Exploration:
    """Describe what the store lacks, and find all that an `Exploration` holds."""
    describe(clips, [*descriptors, Fingerprint()], runner)  # together, so frames are read once
    fingerprints = ensure_features(clips, [Fingerprint()], runner)
    copies, faults = compare_fingerprints(clips, fingerprints, runner)
    features = ensure_features(clips, descriptors, runner)
    points = embed(features, runner, seed)
    neighbors, distances = nearest(points, structure.CROWD, runner)
    listed = nearest_to_each(clips, features, _NEIGHBORS, runner, seed) or (neighbors, distances)
    clusters = structure.cluster(points, n_clusters or structure.default_clusters(len(clips)), seed)

    ids, codes = clips.ids, _codes(clips)
    cluster_of, rank = np.empty((2, len(clips)), int)
    for number, members in enumerate(clusters):
        cluster_of[members], rank[members] = number, np.arange(len(members))
    items = pd.DataFrame(
        {
            "id": ids,
            "label": pd.Series(clips.labels.tolist(), dtype=object),
            "cluster": cluster_of,
            "rank_in_cluster": rank,
            "oddness": structure.oddness(neighbors, distances),
        }
    )
    doubted, suggested, margins = find_label_errors(points, codes)
    doubtful = _rows(items, doubted, "id", "label")
    faulty = np.flatnonzero(pd.notna(faults))
    oddest = np.argsort(-items["oddness"].to_numpy(), kind="stable")[:_OUTLIERS]
    in_sets = [(number, id_) for number, same in enumerate(copies) for id_ in ids[same]]
    return Exploration(
        items=items,
        clusters=_cluster_table(ids, clusters),
        duplicates=pd.DataFrame(in_sets, columns=["set", "id"]),
        outliers=_rows(items, oddest, "id", "oddness"),
        faults=_rows(items, faulty, "id").assign(fault=faults[faulty]),
        doubtful=doubtful.assign(
            suggested=np.array(list(clips.classes))[suggested], margin=margins
        ),
        neighbors=_neighbor_table(ids, *(part[:, :_NEIGHBORS] for part in listed)),
        suggestions=_rows(items, worth_labelling(points, codes, _SUGGESTIONS, seed), "id"),
        descriptors=[descriptor.name for descriptor in descriptors],
        _clips=clips,
        _points=points,
        _seed=seed,
    )


def suggestions(
    clips: Clips, descriptors: Sequence[Descriptor], n: int, seed: int, runner: Runner
) -> pd.DataFrame:
    """Return the ids of the `n` clips most worth labelling next."""
    points = embed(ensure_features(clips, descriptors, runner), runner, seed)
    return pd.DataFrame({"id": clips.ids[worth_labelling(points, _codes(clips), n, seed)]})


def _codes(clips: Clips) -> np.ndarray:
    code_of = {label: code for code, label in enumerate(clips.classes)}
    return np.array([code_of.get(label, -1) for label in clips.labels.tolist()])


def _rows(items: pd.DataFrame, positions: np.ndarray, *columns: str) -> pd.DataFrame:
    return items.loc[positions, list(columns)].reset_index(drop=True)


def _cluster_table(ids: np.ndarray, clusters: list[np.ndarray]) -> pd.DataFrame:
    rows = [(number, len(members), ids[members[0]]) for number, members in enumerate(clusters)]
    return pd.DataFrame(rows, columns=["cluster", "size", "id"])


def _neighbor_table(ids: np.ndarray, neighbors: np.ndarray, distances: np.ndarray) -> pd.DataFrame:
    of = ids.repeat(neighbors.shape[1])
    return pd.DataFrame({"of": of, "id": ids[neighbors.ravel()], "distance": distances.ravel()})
