"""The changes to a store's labels that can be undone, and redone."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

MOST_STEPS = 100
# The history is written with the catalog, so it may not outgrow it by much.
_MOST_ROWS = 100_000


class Labelling(NamedTuple):
    """All that a change can alter in one item. The fields are those of `Item`."""

    label: str | int | None
    group: str | None
    metadata: dict[str, str] | None
    label_given: bool
    uncorrected: dict[str, Any] | None


class LabelEdit(NamedTuple):
    """One change: a few words on it, and by slot the labelling that takes it back."""

    what: str
    rows: dict[int, Labelling]


@dataclass
class History:
    """Two stacks of steps, each with its latest last.

    `revision` rises whenever labels, groups or the items on view change. Whoever read the store
    at another revision has stale labels.
    """

    revision: int = 0
    undo: list[LabelEdit] = field(default_factory=list)
    redo: list[LabelEdit] = field(default_factory=list)

    def record(self, step: LabelEdit) -> None:
        """Add a new change. The oldest are forgotten, but never this one."""
        self.revision += 1
        self.undo, self.redo = [*self.undo, step][-MOST_STEPS:], []
        while len(self.undo) > 1 and sum(len(kept.rows) for kept in self.undo) > _MOST_ROWS:
            del self.undo[0]

    def redirect(self, old: int, new: int) -> None:
        """Make every step on the item in slot `old` concern the one that has replaced it."""
        for step in (*self.undo, *self.redo):
            if old in step.rows:
                step.rows[new] = step.rows.pop(old)

    def to_dict(self) -> dict[str, Any]:
        """Return JSON values."""
        stacks = {
            name: [[what, [[slot, *row] for slot, row in rows.items()]] for what, rows in steps]
            for name, steps in (("undo", self.undo), ("redo", self.redo))
        }
        return {"revision": self.revision, **stacks}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        """Undo `to_dict`."""
        undo, redo = (
            [
                LabelEdit(what, {slot: Labelling(*row) for slot, *row in rows})
                for what, rows in steps
            ]
            for steps in (saved["undo"], saved["redo"])
        )
        return cls(saved["revision"], undo, redo)
