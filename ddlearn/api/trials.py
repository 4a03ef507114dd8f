"""Which clips each trial of an evaluation trains and tests on."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ddlearn.api.label_kinds import mistaken_kind
from ddlearn.clips import Clips
from ddlearn.display import name_some
from ddlearn.errors import InputError, StoreError
from ddlearn.evaluation.splits import Splits, make_splits, on_both_sides
from ddlearn.ingestion.faults import fault_notes
from ddlearn.limits import check_class_count
from ddlearn.methods.protocol import Sides
from ddlearn.model.preprocessing import typical_rate
from ddlearn.parallel import Runner
from ddlearn.sources.labels.segments import lineage
from ddlearn.sources.preparation import as_flags

_SEARCHED_FOR_COPIES = 2000


@dataclass(frozen=True)
class Plan:
    """The trials, as views and as `splits` of the items of all `views` in a row."""

    views: list[Clips]
    splits: Splits
    trials: list[Sides]
    notes: list[str]

    @property
    def groups(self) -> list[Any]:
        """Each item's group, or None."""
        return [g for v in self.views for g in ([None] * len(v) if v.groups is None else v.groups)]


def within(clips: Clips, splits: Any, trials: int | None, group_by: Any, seed: int) -> Plan:
    """Split the labelled items of one store."""
    known, notes = learnable(grouped(clips, group_by))
    if len(known) < len(clips) and not (
        splits is None or isinstance(splits, str) or hasattr(splits, "split")
    ):
        raise InputError("Index pairs need every item labelled. Select the labelled ones first.")
    official = known.official_splits
    made = make_splits(
        splits if splits is not None else "official" if official else "halves",
        ids=known.ids,
        labels=known.labels,
        groups=known.groups,
        official=official,
        trials=trials,
        seed=seed,
    )
    return Plan([known], made, [(known[train], known[test]) for train, test in made.pairs], notes)


def across(train: Clips, test: Clips, group_by: Any) -> Plan:
    """Train on one store and test on another, and say what would bias the score."""
    train, notes = labelled(grouped(train, group_by))
    if isinstance(group_by, str) and (group_by == "none" or group_by in test.columns):
        test = grouped(test, group_by)
    elif group_by is not None:  # the test store's own groups are of another kind
        test = grouped(test, "none")
    test, more = labelled(test)
    if not train.classes.keys() & test.classes.keys():
        raise InputError(
            f"The test items ({name_some(list(test.classes))}) share no label with the training "
            f"items ({name_some(list(train.classes))}). Relabel one of them."
        )
    if as_flags(train.catalog.preparation) != as_flags(test.catalog.preparation):
        more.append("The training and test frames were prepared with different settings.")
    if train.catalog.preparation.get("stills") != test.catalog.preparation.get("stills"):
        more.append("The older store keeps no colour, which may mislead. Ingest it anew.")
    if (typical_rate(train) == 0) != (typical_rate(test) == 0):
        more.append("Only one of the stores has frame times, so motion may look faster in one.")
    known = {item.digest for item in train.items}
    if repeated := [item.id for item in test.items if item.digest in known]:
        more.append(f"{len(repeated):,} test items are also training items: {name_some(repeated)}.")
    first, second = np.split(np.arange(len(train) + len(test)), [len(train)])
    plan = Plan(
        [train, test], Splits("test store", [(first, second)]), [(train, test)], notes + more
    )
    if shared := on_both_sides(plan.splits.pairs, plan.groups):
        plan.notes.append(f"These groups are in both stores: {name_some(shared)}.")
    return plan


def leaks(plan: Plan, runner: Runner) -> list[str]:
    """Warn if copies of one clip lie on both sides of a split, unless every item has a group."""
    clips = plan.views[0]
    if len(plan.views) > 1 or None not in plan.groups:
        return []
    from ddlearn.exploration.duplicates import near_duplicates

    # The search is quadratic, so in a large set it is confined to a sample.
    sample = np.sort(np.random.default_rng(0).permutation(len(clips))[:_SEARCHED_FOR_COPIES])
    try:
        near = [sample[same] for same in near_duplicates(clips[sample], runner)]
    except StoreError:  # a store that is busy or read-only can still be evaluated
        near = []
    kinds: list[Any] = [item.digest for item in clips.items]
    for same in near:
        for position in same:
            kinds[position] = kinds[same[0]]
    split = set(on_both_sides(plan.splits.pairs, kinds))
    copies = defaultdict(list)
    for id_, kind in zip(clips.ids, kinds, strict=True):
        if kind in split:
            copies[kind].append(id_)
    if not copies:
        return []
    examples = name_some([" = ".join(ids[:3]) for ids in copies.values()], limit=3)
    return [
        f"Near-duplicates lie on both sides of a split, which flatters the accuracy ({examples}). "
        "Give copies one group, or leave them out; explore lists them."
    ]


def labelled(clips: Clips) -> tuple[Clips, list[str]]:
    """Return the items that have a label, with notes on those that have none, or are faulty."""
    check_class_count(len(clips.classes))
    notes = [*filter(None, [mistaken_kind(clips.classes)]), *fault_notes(clips.items)]
    has_label = [label is not None for label in clips.labels]
    if all(has_label):
        return clips, notes
    if not any(has_label):
        raise InputError(
            f"These {len(clips):,} items have no label. Put the files in a folder for each class, "
            "give --labels TABLE, or label some with suggest and label."
        )
    count = sum(has_label)
    note = f"Using the {count:,} labelled items of {len(clips):,}; the others have no label."
    return clips[has_label], [note, *notes]


def learnable(clips: Clips) -> tuple[Clips, list[str]]:
    """Do as `labelled`. While labelling goes on, a class of one item waits for its second."""
    known, notes = labelled(clips)
    lone = [label for label, count in known.classes.items() if count == 1]
    if not (len(known) < len(clips) and lone and len(known.classes) - len(lone) >= 2):
        if lone and (mistake := mistaken_kind(known.classes)):
            raise InputError(
                f"{mistake} As they are, {name_some(lone, limit=3)} would have one item."
            )
        return known, notes
    note = f"Left out, until they have a second labelled item: the classes {name_some(lone)}."
    return known.select(labels=known.classes.keys() - lone), [*notes, note]


def grouped(clips: Clips, group_by: Any) -> Clips:
    """Return a view whose groups are those asked for."""
    if group_by is None:
        return _with_their_cuts(clips)
    if isinstance(group_by, str):
        return replace(clips, groups=None if group_by == "none" else clips.column(group_by))
    import pandas as pd

    if np.shape(group_by) != (len(clips),):
        raise InputError(f"group_by needs one group for each of the {len(clips):,} items.")
    return replace(
        clips, groups=np.array([None if pd.isna(g) else str(g) for g in group_by], object)
    )


def _with_their_cuts(clips: Clips) -> Clips:
    """Put a whole video that has no group in that of a clip which was cut from it."""
    if clips.groups is None or None not in clips.groups:
        return clips
    pairs = list(zip(clips.ids, clips.groups, strict=True))
    of_videos = {lineage(id_)[-1]: group for id_, group in pairs if group is not None}
    groups = [of_videos.get(id_) if group is None else group for id_, group in pairs]
    return replace(clips, groups=np.array(groups, object))
