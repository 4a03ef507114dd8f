"""Correcting a store's labels, from a table, a DataFrame or a mapping."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ddlearn.api.stores import StorePath, open_store
from ddlearn.clips import Clips
from ddlearn.display import name_some
from ddlearn.errors import InputError
from ddlearn.ingestion import labelling
from ddlearn.ingestion.precedence import folder_labels
from ddlearn.parallel import Runner
from ddlearn.sources.labels.matching import labels_for
from ddlearn.sources.labels.options import Columns
from ddlearn.sources.labels.values import checked_groups, checked_labels
from ddlearn.store import Label

if TYPE_CHECKING:
    from distributed import Client

# A blank label changes nothing, so a table takes one away with "yes" under this heading.
REMOVE_COLUMN = "remove_label"
_ANSWERS = {"yes": True, "true": True, "1": True, "no": False, "false": False, "0": False}


def label(
    store: Clips | StorePath,
    labels: Any = None,
    *,
    groups: Mapping[str, Any] | None = None,
    remove: Label | Iterable[Label] | None = None,
    reset: bool = False,
    undo: bool = False,
    redo: bool = False,
    file_column: str | int | None = None,
    label_column: str | int | None = None,
    group_column: str | int | None = None,
    start_column: str | int | None = None,
    end_column: str | int | None = None,
    time_unit: str | None = None,
    encoding: str | None = None,
    client: "Client | None" = None,
) -> Clips:
    """Correct labels and groups in a store: all that are given or, on any failure, none.

    Corrections outrank folders' names and the tables given to other functions. Other items keep
    what they have, and nothing is computed again.

    Parameters
    ----------
    store : Clips or path
    labels : path, DataFrame or mapping, optional
        A label table, such as the page of `explore` downloads; a DataFrame with "id" or "file",
        and "label" or "group" or both; or labels by id. A table's other columns are kept as
        metadata. An empty cell changes nothing. To take a label away, give None in a mapping, or
        "yes" in a table's column "remove_label".
    groups : mapping, optional
        Groups by id. Splits keep each group on one side.
    remove : id, label or list of them, optional
        Take the label off these items, or off every item of these classes.
    reset : bool
        First drop all corrections, so that every item has what its source gave.
    undo, redo : bool
        Take back the last change to the store's labels, or make it again. Give nothing else.
    file_column, label_column, group_column, start_column, end_column, time_unit, encoding
        How to read a table, as for `ingest`.
    client : distributed.Client, optional

    Returns
    -------
    Clips
        Every item in the store. A `Clips` that was opened earlier keeps its old labels.

    Examples
    --------
    >>> frames, _ = ddlearn.generated.clips(per_class=1, shape=(4, 16, 16))
    >>> clips = ddlearn.ingest(frames[:3], folder / "clips.zarr", labels=["sea", "sea", "sky"])
    >>> ddlearn.label(clips, {"0": "smoke"}, remove="sky").labels.tolist()
    ['smoke', 'sea', None]
    >>> ddlearn.label(clips, undo=True).labels.tolist()
    ['sea', 'sea', 'sky']
    """
    clips = store if isinstance(store, Clips) else open_store(store)
    edits = reset or any(given is not None for given in (labels, groups, remove))
    if not (edits or undo or redo):
        raise InputError("Give labels or groups, or one of --remove, --reset, --undo and --redo.")
    if edits + undo + redo > 1:
        raise InputError("--undo and --redo each go alone. Make other changes in another call.")
    reading = Columns(
        group_column, label_column, file_column, encoding, start_column, end_column, time_unit
    )._asdict()
    with Runner(client) as runner:
        if undo or redo:
            change = (labelling.undo if undo else labelling.redo)(clips.store, runner)
            runner.say(f"{'Undid' if undo else 'Redid'} {change.what}.")
            return change.clips
        if isinstance(labels, str | os.PathLike) or _names_files(clips, labels, file_column):
            new_labels, new_groups, metadata = _from_table(clips, labels, reading, runner)
        elif isinstance(labels, pd.DataFrame):
            roles = (file_column or "id", label_column or "label", group_column or "group")
            new_labels, new_groups, metadata = _from_frame(labels, *roles)
        else:
            new_labels, new_groups, metadata = _by_id("labels", labels), {}, {}
        new_groups = _checked(new_groups | _by_id("groups", groups), checked_groups)
        new_labels = _checked(new_labels | _removals(metadata, new_labels), checked_labels)
        # The view may be old, and what goes by class must reach the items that are in it now.
        now = Clips.of(clips.store) if reset or remove is not None else clips
        change = labelling.apply_changes(
            clips.store,
            runner,
            labels=dict.fromkeys(_named(now, remove)) | new_labels,
            groups=new_groups,
            metadata=metadata,
            reset=[item.id for item in now.catalog.items if reset and item.uncorrected],
        )
        given, left = set(new_labels.values()) - {None}, folder_labels(change.clips.items)
        if len(given) > 1 and left and given.isdisjoint(folder_labels(clips.items)):
            runner.say(
                f"Other items still have their folders' names as labels ({name_some(left)}). If "
                "those are no classes, take each away with --remove NAME."
            )
        return change.clips


def _named(clips: Clips, names: Label | Iterable[Label] | None) -> list[str]:
    """Return the ids that are among `names`, and those of the classes that are."""
    single = isinstance(names, str | int | np.integer)
    wanted = {str(names)} if single else set(map(str, () if names is None else names))  # type: ignore[arg-type]
    ids, classes = set(clips.ids), set(map(str, clips.classes))
    if unknown := sorted(wanted - ids - classes):
        raise InputError(
            f"{name_some(unknown)}: no such id or label. Ids look like {clips.ids[0]!r}."
        )
    if both := sorted(wanted & ids & classes):
        raise InputError(f"{name_some(both)}: both an id and a label. Give None by id instead.")
    labelled = (item for item in clips.items if item.label is not None)
    return [item.id for item in labelled if item.id in wanted or str(item.label) in wanted]


def _removals(metadata: dict[str, dict[str, str]], labels: Mapping[str, Any]) -> dict[str, None]:
    """Take the column of removals out of `metadata`, and return None for each id that it marks."""
    marks = {id_: row.pop(REMOVE_COLUMN, "no").casefold() for id_, row in metadata.items()}
    if unclear := sorted(set(marks.values()) - _ANSWERS.keys()):
        raise InputError(f"Write yes or no under {REMOVE_COLUMN}, not {name_some(unclear)}.")
    marked = [id_ for id_, mark in marks.items() if _ANSWERS[mark]]
    if both := [id_ for id_ in marked if id_ in labels]:
        raise InputError(f"{name_some(both)}: both a label and {REMOVE_COLUMN}. Clear one.")
    return dict.fromkeys(marked)


def _names_files(clips: Clips, table: Any, file_column: str | int | None) -> bool:
    """Tell a DataFrame that is a label table from one of ids, whose values keep their type."""
    if not isinstance(table, pd.DataFrame):
        return False
    if (column := file_column or "id") not in table:
        return True
    has_other_names = file_column is not None or "file" in table
    return has_other_names and not table[column].map(str).isin(clips.ids).all()


def _from_table(clips: Clips, table: Any, reading: Any, runner: Runner) -> tuple[dict, ...]:
    rows, notes = labels_for(clips.ids, table, paths=[x.path for x in clips.items], **reading)
    for note in notes:
        runner.say(note)
    labels: dict[str, Any] = {id_: row.label for id_, row in rows.items() if row.label}
    # A file holds only text, and a store that was labelled from Python may hold numbers.
    holds_numbers = any(isinstance(item.label, int) for item in clips.catalog.items)
    if holds_numbers and all(re.fullmatch("-?[0-9]+", text) for text in labels.values()):
        labels = {id_: int(text) for id_, text in labels.items()}
    groups = {id_: row.group for id_, row in rows.items() if row.group}
    metadata = {id_: {k: v for k, v in row.metadata.items() if v} for id_, row in rows.items()}
    return labels, groups, metadata


def _from_frame(table: pd.DataFrame, ids: Any, label: Any, group: Any) -> tuple[dict, ...]:
    table = table.copy()
    table[ids] = table[ids].map(str)  # pandas reads the ids of arrays as numbers
    labels, groups = _from_column(table, ids, label), _from_column(table, ids, group)
    if not labels and not groups and REMOVE_COLUMN not in table:
        raise InputError('The table has nothing in a column "label" or "group".')
    metadata: dict[str, dict[str, str]] = {}
    for column in table.columns.difference([ids, label, "group"], sort=False):
        for id_, value in zip(table[ids], table[column].convert_dtypes(), strict=True):
            if pd.isna(value) is not True and str(value):
                metadata.setdefault(id_, {})[str(column)] = str(value)
    return labels, groups, metadata


def _from_column(table: pd.DataFrame, ids: Any, column: Any) -> dict[str, Any]:
    if column in ("label", "group") and column not in table:
        return {}
    require_columns(table, column)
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


def require_columns(table: pd.DataFrame, *columns: Any) -> None:
    """Refuse a DataFrame that lacks one of `columns`."""
    for column in columns:
        if column not in table:
            known = name_some(list(table.columns), limit=10)
            raise InputError(f"The table has no column {column!r}. It has {known or 'none'}.")
