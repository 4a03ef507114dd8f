"""Correcting the labels and groups that a store keeps, and taking changes back.

Each function here makes one step: the whole of it is in the store on return, and none of it
after an error. Nothing that was computed from frames depends on labels.

Given the `revision` that the caller last saw, ``clips.catalog.history.revision``, a function
raises `StaleError` if the store has changed since. The steps that can be undone and redone are in
``clips.catalog.history`` too.
"""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from ddlearn.clips import Clips
from ddlearn.display import name_some
from ddlearn.errors import InputError, StoreError
from ddlearn.ingestion.precedence import check_label_types
from ddlearn.parallel import Runner
from ddlearn.sources.names import loosely
from ddlearn.store import Catalog, Label, Store
from ddlearn.store.catalog import COLUMN
from ddlearn.store.history import LabelEdit


class StaleError(StoreError):
    """A change that was made in view of labels which someone else has changed since."""


class Change(NamedTuple):
    """What a step did: the whole store after it, a few words on it, and the ids that it touched."""

    clips: Clips
    what: str
    ids: list[str]

    @property
    def revision(self) -> int:
        """The number to pass with the next step."""
        return self.clips.catalog.history.revision


def apply_changes(
    store: Store,
    runner: Runner,
    *,
    labels: Mapping[str, Label | None] | None = None,
    groups: Mapping[str, str | None] | None = None,
    metadata: Mapping[str, Mapping[str, str]] | None = None,
    reset: Iterable[str] = (),
    what: str | None = None,
    revision: int | None = None,
) -> Change:
    """Correct labels, groups and other columns by id. None takes a value away.

    Parameters
    ----------
    reset : iterable of str
        Items that first lose their corrections, and so follow their source again.
    what : str, optional
        Names the step for whoever undoes it.
    """
    fields: dict[str, dict[str, Label | None]] = {id_: {} for id_ in reset}
    dropping = list(fields)
    for name, values in (("label", labels), ("group", groups)):
        for id_, value in (values or {}).items():
            fields.setdefault(id_, {})[name] = value
    for id_, columns in (metadata or {}).items():
        fields.setdefault(id_, {}).update({COLUMN + name: text for name, text in columns.items()})

    def edit(catalog: Catalog) -> LabelEdit:
        slot_of = {catalog.items[slot].id: slot for slot in catalog.slots("ready")}
        # Also items whose files are away, or their corrections would come back with them.
        all_slots = {item.id: slot for slot, item in enumerate(catalog.items)}
        slot_of = {id_: all_slots[id_] for id_ in dropping if id_ in all_slots} | slot_of
        if unknown := sorted(fields.keys() - slot_of.keys(), key=str):
            example = next(iter(slot_of))
            raise InputError(f"There is no item {name_some(unknown)}. Ids look like {example!r}.")
        slots = {slot_of[id_]: values for id_, values in fields.items()}
        named = what or f"the change to {name_some(list(fields), limit=3)}"
        return _correct(catalog, slots, [slot_of[id_] for id_ in dropping], named)

    return _commit(store, runner, revision, edit)


def rename_class(
    store: Store, runner: Runner, old: Label, new: Label | None, *, revision: int | None = None
) -> Change:
    """Give every item of a class another label, which may be that of another class, or None."""

    def edit(catalog: Catalog) -> LabelEdit:
        # Those whose files are away too, or the old name would come back with them.
        slots = [s for s in catalog.slots("ready", "missing") if catalog.items[s].label == old]
        if not slots:
            raise InputError(f"No item has the label {old!r}.")
        what = f"the removal of {old!r}" if new is None else f"the renaming of {old!r} to {new!r}"
        return _correct(catalog, {slot: {"label": new} for slot in slots}, [], what)

    return _commit(store, runner, revision, edit)


def undo(store: Store, runner: Runner, *, revision: int | None = None) -> Change:
    """Take back the latest change that still stands."""
    return _commit(store, runner, revision, lambda catalog: _travel(catalog, "undo", "redo"))


def redo(store: Store, runner: Runner, *, revision: int | None = None) -> Change:
    """Make the change that was last undone again, unless another has been made since."""
    return _commit(store, runner, revision, lambda catalog: _travel(catalog, "redo", "undo"))


def _commit(
    store: Store, runner: Runner, revision: int | None, edit: Callable[[Catalog], LabelEdit]
) -> Change:
    """Edit the catalog under the store's lease. Labels and history are saved in one write."""
    lease = runner.hold(store)
    catalog = store.catalog()
    if revision not in (None, catalog.history.revision):
        raise StaleError(
            f"The labels in {store} have changed since they were read. Nothing was saved. Read "
            "them again, then repeat the change."
        )
    step = edit(catalog)
    if step.rows:
        check_label_types(catalog)
        lease.confirm()
        store.save_catalog(catalog)
        with suppress(StoreError):  # the change stands, and the next run mends xarray's copy
            store.publish(catalog)
    return Change(Clips.of(store, catalog), step.what, [catalog.items[s].id for s in step.rows])


def _correct(
    catalog: Catalog, fields: Mapping[int, Mapping[str, Label | None]], reset: list[int], what: str
) -> LabelEdit:
    items = catalog.items
    before = {slot: items[slot].labelling for slot in fields}
    for slot in reset:
        items[slot].reset()
    for name in ("label", "group"):
        given = {slot: values[name] for slot, values in fields.items() if name in values}
        staying = {items[slot].get(name) for slot in catalog.slots("ready") if slot not in given}
        _check_spelling(name, given.values(), staying)
    for slot, values in fields.items():
        for name, value in values.items():
            items[slot].correct(name, value)
    step = LabelEdit(
        what, {slot: old for slot, old in before.items() if old != items[slot].labelling}
    )
    if step.rows:  # else repeating a command would hide the real change from undo
        catalog.history.record(step)
    return step


def _travel(catalog: Catalog, source: str, target: str) -> LabelEdit:
    """Carry out the top step of one stack of the history, and put its reverse on the other."""
    history = catalog.history
    if not getattr(history, source):
        raise InputError(f"There is no change of labels to {source}.")
    step: LabelEdit = getattr(history, source).pop()
    reverse = {slot: catalog.items[slot].labelling for slot in step.rows}
    for slot, labelling in step.rows.items():
        catalog.items[slot].labelling = labelling
    getattr(history, target).append(LabelEdit(step.what, reverse))
    history.revision += 1
    return step


def _check_spelling(column: str, given: Iterable[Label | None], staying: set[Label | None]) -> None:
    """Refuse a new ``Fire`` beside a ``fire``, as one table would be refused."""
    spellings = {loosely(value): value for value in staying if isinstance(value, str)}
    for value in dict.fromkeys(given):
        if not isinstance(value, str) or value in staying:
            continue
        if not value.strip():
            raise InputError(f"A {column} cannot be blank. None takes one away.")
        if (other := spellings.setdefault(loosely(value), value)) != value:
            whose = "the store's " if other in staying else ""
            raise InputError(
                f"The {column} {value!r} differs from {whose}{other!r} only in letter case or "
                "spacing. Spell them one way."
            )
