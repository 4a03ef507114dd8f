"""Starting with no labels: look through footage, choose what to label, and keep the labels."""

import os
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ddlearn.api.stores import StorePath, as_clips, open_store
from ddlearn.checks import whole_number
from ddlearn.clips import Clips
from ddlearn.compute.description import fit_descriptors
from ddlearn.display import name_some
from ddlearn.errors import InputError
from ddlearn.exploration.previews import gallery_of
from ddlearn.exploration.result import Exploration
from ddlearn.exploration.survey import suggestions, survey
from ddlearn.ingestion.labelling import store_labels
from ddlearn.methods.pegasos_settings import PRESETS
from ddlearn.parallel import Runner
from ddlearn.sources.labels.matching import labels_for
from ddlearn.sources.labels.options import Columns
from ddlearn.sources.labels.values import checked_groups, checked_labels
from ddlearn.viz.gallery import Gallery

if TYPE_CHECKING:
    from distributed import Client


def explore(
    source: Clips | StorePath,
    *,
    clusters: int | None = None,
    store: StorePath | None = None,
    labels: Any = None,
    group_column: str | None = None,
    label_column: str | None = None,
    file_column: str | None = None,
    start_column: str | int | None = None,
    end_column: str | int | None = None,
    time_unit: str | None = None,
    encoding: str | None = None,
    skip_bad: bool = False,
    descriptors: Any = None,
    seed: int = 0,
    client: "Client | None" = None,
) -> Exploration:
    """Find near-duplicates, clusters, outliers, blank or frozen clips, and doubtful labels.

    No labels are needed. The store keeps the descriptions, which `fit` and `evaluate` reuse.

    Parameters
    ----------
    source : Clips or path
        A store, or a folder to ingest first.
    clusters : int, optional
        How many. By default √(n / 2), and at most 40.
    store, labels, group_column, label_column, file_column, encoding, skip_bad : optional
        For a folder: where its store goes, and how to read it, as for `ingest`.
    start_column, end_column, time_unit : optional
        For a label table: as for `ingest`.
    descriptors : list or str, optional
        What "alike" means, except for duplicates. By default those of the preset "best".
    seed : int
    client : distributed.Client, optional
        By default Dask's current client, or else all local cores.

    Returns
    -------
    Exploration
        Plain tables, and `Exploration.report` for a page on which to label.

    Examples
    --------
    >>> frames, _ = ddlearn.generated.clips(per_class=2, shape=(12, 24, 24))
    >>> clips = ddlearn.ingest([*frames, frames[3] // 2 + 90], folder / "pile.zarr")
    >>> found = ddlearn.explore(clips, clusters=3)
    >>> list(found.duplicates["id"]) == list(clips.ids[[3, 12]])
    True
    >>> found.report(folder / "pile.html")
    """
    clusters = None if clusters is None else whole_number("clusters", clusters)
    seed, chosen = whole_number("seed", seed, least=0), _descriptors(descriptors)
    clips = as_clips(
        source,
        store=store,
        labels=labels,
        skip_bad=skip_bad,
        client=client,
        group_column=group_column,
        label_column=label_column,
        file_column=file_column,
        start_column=start_column,
        end_column=end_column,
        time_unit=time_unit,
        encoding=encoding,
    )
    if clusters is not None and clusters > len(clips):
        raise InputError(f"Cannot make {clusters:,} clusters of {len(clips):,} items.")
    with Runner(client) as runner:
        return survey(clips, fit_descriptors(chosen, clips, runner), clusters, seed, runner)


def suggest(
    clips: Clips | StorePath,
    n: int = 10,
    *,
    descriptors: Any = None,
    seed: int = 0,
    client: "Client | None" = None,
) -> pd.DataFrame:
    """Choose the unlabelled clips most worth labelling next.

    At first they are spread over all the footage. Once two classes have a label, they lean to
    clips that a classifier is unsure of. The parameters not listed here are those of `explore`.

    Parameters
    ----------
    n : int
        How many. Fewer come back if fewer lack a label.

    Returns
    -------
    DataFrame
        With the column "id", best first. Add a column "label", and pass it to `label`.
    """
    n, seed = whole_number("n", n), whole_number("seed", seed, least=0)
    chosen, clips = _descriptors(descriptors), as_clips(clips, client=client)
    with Runner(client) as runner:
        return suggestions(clips, fit_descriptors(chosen, clips, runner), n, seed, runner)


def label(
    store: Clips | StorePath,
    labels: Any = None,
    *,
    groups: Mapping[str, Any] | None = None,
    file_column: str | int | None = None,
    label_column: str | int | None = None,
    group_column: str | int | None = None,
    start_column: str | int | None = None,
    end_column: str | int | None = None,
    time_unit: str | None = None,
    encoding: str | None = None,
    client: "Client | None" = None,
) -> Clips:
    """Keep labels and groups in a store: all that are given or, on any failure, none.

    Other items keep what they have, and nothing is computed again.

    Parameters
    ----------
    store : Clips or path
    labels : path, DataFrame or mapping, optional
        A label table, such as the page of `explore` downloads; a DataFrame with "id", and "label"
        or "group" or both; or labels by id. A table's other columns are kept as metadata. An
        empty cell changes nothing. In a mapping, None takes an item's label away.
    groups : mapping, optional
        Groups by id. Splits keep each group on one side.
    file_column, label_column, group_column, start_column, end_column, time_unit, encoding
        How to read a table, as for `ingest`.
    client : distributed.Client, optional

    Returns
    -------
    Clips
        Every item in the store. A `Clips` that was opened earlier keeps its old labels.
    """
    clips = store if isinstance(store, Clips) else open_store(store)
    if labels is None and groups is None:
        raise InputError("Give labels, groups or both.")
    reading = Columns(
        group_column, label_column, file_column, encoding, start_column, end_column, time_unit
    )._asdict()
    with Runner(client) as runner:
        if isinstance(labels, str | os.PathLike):
            new_labels, new_groups, metadata = _from_file(clips, labels, reading, runner)
        elif isinstance(labels, pd.DataFrame):
            roles = (file_column or "id", label_column or "label", group_column or "group")
            new_labels, new_groups, metadata = _from_frame(labels, *roles)
        else:
            new_labels, new_groups, metadata = _by_id("labels", labels), {}, {}
        new_groups = _checked(new_groups | _by_id("groups", groups), checked_groups)
        new_labels = _checked(new_labels, checked_labels)
        return store_labels(clips, new_labels, new_groups, runner, metadata)


def gallery(
    clips: Clips | StorePath, items: Any = None, *, by: str | None = None, limit: int = 48
) -> Gallery:
    """Show moving previews in a notebook.

    Parameters
    ----------
    clips : Clips or path
    items : table, Clips, ids, positions, a slice or a boolean mask, optional
        By default all. A table needs a column "id", as those of `explore`, `suggest`,
        `neighbors` and `Result.predictions` have, or "file", as `Model.predict_table` gives for a
        store. Its first other columns are the captions.
    by : str, optional
        A column: each of its values gets a row of its own.
    limit : int
        The most to show. Each adds about 25 kB to the notebook.
    """
    clips, limit = as_clips(clips), whole_number("limit", limit)
    if isinstance(items, list) and items and isinstance(items[0], Mapping):
        items = pd.DataFrame(items)
    if not isinstance(items, pd.DataFrame):
        wanted = items.ids if isinstance(items, Clips) else slice(None) if items is None else items
        positions = clips._find(wanted)
        items = pd.DataFrame({"id": clips.ids[positions], "label": clips.labels[positions]})
    if "id" not in items:
        items = items.rename(columns={"file": "id"})
    _require_columns(items, "id", *([] if by is None else [by]))
    return gallery_of(clips, items, by, limit)


def _descriptors(given: Any) -> list[Any]:
    return PRESETS["best"].resolve(given, with_distance=False)


def _from_file(clips: Clips, table: StorePath, reading: Any, runner: Runner) -> tuple[dict, ...]:
    rows, notes = labels_for(clips.ids, table, **reading)
    for note in notes:
        runner.say(note)
    labels: dict[str, Any] = {id_: row.label for id_, row in rows.items() if row.label}
    # A file holds only text, and a store that was labelled from Python may hold numbers.
    holds_numbers = any(isinstance(item.label, int) for item in clips.catalog.items)
    if holds_numbers and all(re.fullmatch("-?[0-9]+", text) for text in labels.values()):
        labels = {id_: int(text) for id_, text in labels.items()}
    groups = {id_: row.group for id_, row in rows.items() if row.group}
    return labels, groups, {id_: row.metadata for id_, row in rows.items() if row.metadata}


def _from_frame(table: pd.DataFrame, ids: Any, label: Any, group: Any) -> tuple[dict, ...]:
    _require_columns(table, ids)
    table = table.copy()
    table[ids] = table[ids].map(str)  # pandas reads the ids of arrays as numbers
    labels, groups = _from_column(table, ids, label), _from_column(table, ids, group)
    if not labels and not groups:
        raise InputError('The table has nothing in a column "label" or "group".')
    metadata: dict[str, dict[str, str]] = {}
    for column in table.columns.difference([ids, label, "group"], sort=False):
        for id_, value in zip(table[ids], table[column].convert_dtypes(), strict=True):
            if pd.isna(value) is not True:
                metadata.setdefault(id_, {})[str(column)] = str(value)
    return labels, groups, metadata


def _from_column(table: pd.DataFrame, ids: Any, column: Any) -> dict[str, Any]:
    if column in ("label", "group") and column not in table:
        return {}
    _require_columns(table, column)
    given = table.loc[table[column].notna() & (table[column] != ""), [ids, column]]
    return _by_id(f"{column}s", given.drop_duplicates().set_index(ids)[column])


def _by_id(name: str, given: Any) -> dict[str, Any]:
    if isinstance(given, pd.Series):
        if given.index.has_duplicates:
            twice = given.index[given.index.duplicated()].unique().tolist()
            raise InputError(f"There are several {name} for {name_some(twice)}. Keep one.")
        return given.dropna().to_dict()
    if not isinstance(given, Mapping | None):
        raise InputError(f"Give {name} by id, as in dict(zip(clips.ids, {name})).")
    return dict(given or {})


def _checked(by_id: dict[str, Any], check: Any) -> dict[str, Any]:
    """Check the values other than None, which takes one away."""
    given = {id_: value for id_, value in by_id.items() if value is not None}
    values = np.fromiter(given.values(), object)
    return by_id | dict(zip(given, check(values, len(values)), strict=True))


def _require_columns(table: pd.DataFrame, *columns: Any) -> None:
    for column in columns:
        if column not in table:
            known = name_some(list(table.columns), limit=10)
            raise InputError(f"The table has no column {column!r}. It has {known or 'none'}.")
