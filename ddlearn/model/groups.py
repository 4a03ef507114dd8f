"""One prediction for each group of inputs, such as a patient's clips or a site's."""

from collections.abc import Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING

from ddlearn.clips import Clips
from ddlearn.display import name_some
from ddlearn.errors import InputError
from ddlearn.model.inputs import Input
from ddlearn.model.prediction import Prediction
from ddlearn.parallel import Runner

if TYPE_CHECKING:
    from ddlearn.sources.labels.tables import TableSource


def groups_of(
    inputs: Sequence[Input], group_by: str, table: "TableSource | None", runner: Runner
) -> list[str]:
    """Return the group of each file, array and stored item. One that has none is its own.

    `group_by` is "folder", or a column of `table`, or without a table one of a store.
    """
    ids = [id_ for one in inputs for id_ in (one.ids if isinstance(one, Clips) else [one.id])]
    groups: list[str | None] = []
    if table is not None:
        from ddlearn.sources.labels.matching import labels_for

        column = None if group_by == "group" else group_by
        rows, notes = labels_for(ids, table, group_column=column)
        groups = [rows[id_].group if id_ in rows else None for id_ in ids]
        for note in notes:
            runner.say(note)
    elif group_by == "folder":
        groups = [str(PurePath(id_).parent) for id_ in ids]
    elif all(isinstance(one, Clips) for one in inputs):
        groups = [x for one in inputs if isinstance(one, Clips) for x in one.column(group_by)]
    if not any(groups):
        raise InputError(
            f"No input has a {group_by!r}. Give --labels TABLE with that column, "
            "or --group-by folder."
        )
    if lone := [id_ for id_, group in zip(ids, groups, strict=True) if not group]:
        runner.say(f"Warning: these have no {group_by!r}, and stand alone: {name_some(lone)}.")
    return [group or id_ for id_, group in zip(ids, groups, strict=True)]


def pool_groups(predictions: Sequence[Prediction], groups: Sequence[str]) -> list[Prediction]:
    """Give each group the mean of its members, as `evaluate` does. Skipped inputs come last."""
    pooled: dict[str, Prediction] = {}
    for member, group in zip(predictions, groups, strict=True):
        if not member.problem:
            pooled.setdefault(group, Prediction(group)).add(member.probabilities, member.unknown)
    return [*pooled.values(), *(member for member in predictions if member.problem)]
