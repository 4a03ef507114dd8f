"""Features of clips, distances between them, and the clips most like a given one."""

from __future__ import annotations

import os
import time
import weakref
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from ddlearn.api.learning import train
from ddlearn.api.stores import StorePath, as_clips
from ddlearn.checks import whole_number
from ddlearn.clips import Clips
from ddlearn.compute.description import describe, fit_descriptors, for_sizes
from ddlearn.compute.features import ensure_features
from ddlearn.compute.pairs import ensure_pairs
from ddlearn.compute.scoring import map_blocks
from ddlearn.descriptors.blocks import Block, compare, describe_clips
from ddlearn.descriptors.identity import key_of
from ddlearn.descriptors.protocol import Descriptor
from ddlearn.descriptors.traits import traits_of
from ddlearn.errors import InputError
from ddlearn.exploration.embedding import rows_of
from ddlearn.exploration.neighbors import can_learn_weights, distance_terms
from ddlearn.ingestion.restoration import mend_coordinates, restoring_frames
from ddlearn.learn.pegasos.pairs import normaliser
from ddlearn.learn.search import nearest_by_terms
from ddlearn.methods.pegasos import Pegasos
from ddlearn.methods.registry import resolve_settings
from ddlearn.model import Model
from ddlearn.model.answers import neighbor_table
from ddlearn.model.preprocessing import Preprocessing
from ddlearn.parallel import Runner
from ddlearn.parallel.lazy import lazy_distances, lazy_rows
from ddlearn.sources import open_entry
from ddlearn.viz import plots

if TYPE_CHECKING:
    from distributed import Client
    from matplotlib.figure import Figure

# The model behind each view's latest search, and what it was made with.
_SEARCHERS: weakref.WeakKeyDictionary[Clips, tuple[str, Model]] = weakref.WeakKeyDictionary()


@restoring_frames
def features(
    clips: Clips | StorePath,
    *,
    preset: str = "best",
    descriptors: Any = None,
    settings: Mapping[str, Any] | None = None,
    store: StorePath | None = None,
    client: Client | None = None,
) -> xr.DataArray:
    """Describe the clips that the store has not yet, then return a vector for each.

    Labels are not needed. The parameters are those of `evaluate`. A preset's descriptors that
    have no vector form, as Martin has none, are left out.

    Returns
    -------
    DataArray, dims (item, feature)
        float32, backed by Dask. Items have the coordinates "label" and "group", and features
        "descriptor".

    Examples
    --------
    >>> frames, labels = ddlearn.generated.clips(per_class=2, shape=(12, 24, 24))
    >>> clips = ddlearn.ingest(frames, folder / "clips.zarr", labels=labels)
    >>> ddlearn.features(clips, descriptors=["jet"]).shape
    (12, 2187)

    To predict a number, such as a speed, fit a regression to the features:

    >>> from sklearn.linear_model import RidgeCV
    >>> from sklearn.model_selection import cross_val_score
    >>> speeds = np.random.default_rng(0).uniform(0.1, 1.0, 30)
    >>> time, _, x = np.indices((8, 12, 24))
    >>> waves = np.uint8([128 + 60 * np.sin((x - speed * time) / 2) for speed in speeds])
    >>> rows = ddlearn.features(ddlearn.ingest(waves, folder / "waves.zarr")).values
    >>> bool(cross_val_score(RidgeCV(), rows, speeds, scoring="r2").mean() > 0.9)
    True
    """
    clips = as_clips(clips, store=store, client=client)
    chosen = resolve_settings(Pegasos(), preset, settings).resolve(descriptors, with_distance=False)
    with Runner(client) as runner:
        mend_coordinates(clips, runner)
        if descriptors is None:
            for lacking in (d for d in chosen if not traits_of(d).has_features):
                runner.say(f"{lacking.name} has no vector form, and is left out.")
            chosen = [descriptor for descriptor in chosen if traits_of(descriptor).has_features]
        found = ensure_features(clips, fit_descriptors(chosen, clips), runner)
    owners = np.repeat(np.array(found.names, dtype=object), found.widths)
    within = np.concatenate([np.arange(width) for width in found.widths])
    coords = {
        "item": clips.ids,
        "label": ("item", clips.labels),
        "group": ("item", np.full(len(clips), None) if clips.groups is None else clips.groups),
        "feature": np.array([f"{d}_{i}" for d, i in zip(owners, within, strict=True)], object),
        "descriptor": ("feature", owners),
    }
    values = lazy_rows(found.take, (len(clips), len(owners)))
    return xr.DataArray(values, coords, ("item", "feature"), "features")


@restoring_frames
def distances(
    query: Clips | StorePath,
    reference: Clips | StorePath | None = None,
    *,
    preset: str = "best",
    descriptors: Any = None,
    settings: Mapping[str, Any] | None = None,
    client: Client | None = None,
) -> xr.DataArray:
    """Compute the distances that the store lacks, then return them all.

    The parameters not listed here are those of `evaluate`.

    Parameters
    ----------
    query : Clips or path
        Its store keeps the distances. Where one is asymmetric, the query is the paper's anchor.
    reference : Clips or path, optional
        By default `query`. A descriptor that learns is fitted on these.

    Returns
    -------
    DataArray, dims (query, reference, descriptor)
        Raw float32 distances, backed by Dask. ``attrs`` holds their conventions, and
        "pairs_computed" and "pairs_reused", summed over descriptors. For scikit-learn's
        cross-validation, which cannot index a DataArray, pass its ``values``.

    Examples
    --------
    >>> frames, labels = ddlearn.generated.clips(per_class=2, shape=(12, 24, 24))
    >>> clips = ddlearn.ingest(frames, folder / "clips.zarr", labels=labels)
    >>> ddlearn.distances(clips[:3], clips, descriptors=["peaks", "change"]).shape
    (3, 12, 2)
    """
    started = time.perf_counter()
    query = as_clips(query, client=client)
    reference = query if reference is None else as_clips(reference, client=client)
    chosen = resolve_settings(Pegasos(), preset, settings).resolve(descriptors)
    chosen, notes = for_sizes(chosen, query, reference)
    with Runner(client) as runner:
        mend_coordinates(query, runner)
        for note in notes:
            runner.say(note)
        chosen = fit_descriptors(chosen, reference)
        matrices, tally = ensure_pairs(query, reference, chosen, runner)
    coords = {
        "query": query.ids,
        "reference": reference.ids,
        "descriptor": np.array([descriptor.name for descriptor in chosen], dtype=object),
        "query_label": ("query", query.labels),
        "reference_label": ("reference", reference.labels),
        "symmetric": ("descriptor", [bool(descriptor.symmetric) for descriptor in chosen]),
    }
    attrs = {
        "conventions": "Raw, not normalised. The query is the anchor. An item is at 0 from itself. "
        "martin is the squared Martin distance.",
        "notes": notes,
        "pairs_computed": tally.computed,
        "pairs_reused": tally.reused,
        "seconds": time.perf_counter() - started,
    }
    values = lazy_distances(matrices, query.slots, reference.slots)
    return xr.DataArray(values, coords, ("query", "reference", "descriptor"), "distance", attrs)


def plot_distances(matrix: xr.DataArray) -> Figure:
    """Draw what `distances` returned for one set of items, in order of class.

    Of more than 400 items, an even sample is read.

    Examples
    --------
    >>> frames, labels = ddlearn.generated.clips(per_class=2, shape=(12, 24, 24))
    >>> clips = ddlearn.ingest(frames, folder / "clips.zarr", labels=labels)
    >>> figure = ddlearn.plot_distances(ddlearn.distances(clips, descriptors=["peaks"]))
    >>> figure.savefig(folder / "distances.png")
    """
    if not np.array_equal(matrix["query"], matrix["reference"]):
        raise InputError("plot_distances needs the same items as query and as reference.")
    names = matrix["descriptor"].values.tolist()
    return plots.plot_distances(matrix.data, matrix["query_label"].values, names)


@restoring_frames
def neighbors(
    clips: Clips | StorePath,
    item: Any,
    *,
    n: int = 5,
    preset: str = "best",
    descriptors: Any = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    client: Client | None = None,
) -> pd.DataFrame:
    """Find the clips most like a given one.

    If every clip has a label, the first call learns the descriptors' weights, as `fit` does, and
    later calls with the same `Clips` object reuse them. Otherwise the descriptors weigh the same.
    By default these are the neighbours that `explore` lists. The parameters not listed here are
    those of `evaluate`.

    Parameters
    ----------
    item : id, position, file or array
        An item of `clips` is not its own neighbour.
    n : int

    Returns
    -------
    DataFrame
        Nearest first: "id", "label", "distance", and each descriptor's share of the distance as
        "share_<name>". The search is exact.

    Examples
    --------
    >>> frames, labels = ddlearn.generated.clips(per_class=2, shape=(12, 24, 24))
    >>> clips = ddlearn.ingest(frames, folder / "clips.zarr", labels=labels)
    >>> ddlearn.neighbors(clips, frames[5], n=2)["id"][0] == clips.ids[5]
    True
    """
    clips, n = as_clips(clips, client=client), whole_number("n", n)
    is_stored = isinstance(item, int | np.integer) or (isinstance(item, str) and item in clips.ids)
    if is_stored:
        item = clips.select([item])
    elif isinstance(item, str | os.PathLike) and not Path(item).expanduser().exists():
        raise InputError(f"{item} is neither a file nor an id. Ids look like {clips.ids[0]!r}.")
    else:
        open_entry(item)  # a bad file is refused before the long work

    without = item.ids[0] if is_stored else None
    resolved = resolve_settings(Pegasos(), preset, settings)
    chosen, _ = for_sizes(Pegasos().descriptors(resolved, descriptors, clips), clips)
    by_features = resolved.need_for_matrix(chosen) is None
    if (by_features and not settings) or not can_learn_weights(clips):
        with Runner(client) as runner:
            fitted = fit_descriptors(chosen, clips)
            if by_features:
                terms = _feature_terms(clips, item, fitted, runner, seed)
            else:
                terms = _equal_terms(clips, item, fitted, runner)
        order, terms = nearest_by_terms(terms, n + 1)
        found = clips.ids[order], clips.labels[order], terms
        return neighbor_table(*found, chosen, n=n, without=without)

    made_with = repr((vars(resolved), [key_of(descriptor) for descriptor in chosen], seed))
    if clips not in _SEARCHERS or _SEARCHERS[clips][0] != made_with:
        # The model gets a view of its own, or it would keep this entry alive for ever.
        model = train(clips.select(), Pegasos.name, preset, descriptors, settings, seed, client)
        _SEARCHERS[clips] = made_with, model
    model = _SEARCHERS[clips][1]
    return (
        model._neighbors(item.footage(0), n, without) if is_stored else model.neighbors(item, n=n)
    )


def _described(clips: Clips, item: Any, descriptors: list[Descriptor]) -> list[Block]:
    """Describe a stored item, or a file or array that is prepared as `clips` were."""
    if isinstance(item, Clips):
        clip = item.footage(0)
    else:
        preprocessing = Preprocessing.of(clips, descriptors, frozen=False)
        clip = next(preprocessing.clips_of(open_entry(item), []))
    return describe_clips(descriptors, [clip], "the clip")


def _feature_terms(
    clips: Clips, item: Any, descriptors: list[Descriptor], runner: Runner, seed: int
) -> np.ndarray:
    """Return each descriptor's part (n, n_descriptors) of the distances that `explore` uses."""
    stored = ensure_features(clips, descriptors, runner)
    if isinstance(item, Clips):
        query = stored.take(clips.slots == item.slots[0])
    else:
        query = rows_of(descriptors, _described(clips, item, descriptors))
    return distance_terms(clips, stored, query, runner, whole_number("seed", seed, least=0))


def _equal_terms(
    clips: Clips, item: Any, descriptors: list[Descriptor], runner: Runner
) -> np.ndarray:
    """Return the normalised distances (n, n_descriptors) from one item to all of `clips`."""
    measure = partial(_measure, descriptors, _described(clips, item, descriptors))
    stored = describe(clips, descriptors, runner)
    raw = map_blocks("nearest-neighbors", measure, stored, clips.slots, runner)
    return raw / normaliser([raw])


def _measure(
    descriptors: list[Descriptor], query: list[Block], blocks: Sequence[Block]
) -> np.ndarray:
    parts = zip(descriptors, query, blocks, strict=True)
    return np.column_stack([compare(*part)[0] for part in parts])
