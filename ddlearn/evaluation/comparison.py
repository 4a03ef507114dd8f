"""The paired difference between two results on the same test items."""

from dataclasses import asdict, dataclass
from os import PathLike
from typing import Any

import numpy as np

from ddlearn.display import as_json, name_some, percent, summary_html, summary_text
from ddlearn.errors import InputError
from ddlearn.evaluation.estimates import Design, Estimate, average
from ddlearn.evaluation.heldout import HeldOut
from ddlearn.evaluation.intervals import Interval
from ddlearn.evaluation.result import Result, load_result

_CURE = "Evaluate both on the same items, with the same splits, groups, trials and seed."
_UNSEEN_ITEMS, _UNSEEN_GROUPS = 3.0, 1.3


@dataclass(frozen=True, repr=False)
class Difference:
    """How much better a second result, B, is than a first, A. Shares run from 0 to 1.

    Attributes
    ----------
    difference, balanced_difference : float
        B's pooled accuracy less A's, and the same for balanced accuracy.
    interval, balanced_interval : (float, float)
        Their 95% intervals, from how the difference varies between groups.
    accuracies : (float, float)
        Of A and of B.
    only_right : (int, int)
        How many answers only A had right, and how many only B.
    items, units : int
        The items tested, and the groups or lone items that they lie in.
    names : (str, str)
    """

    difference: float
    interval: Interval
    balanced_difference: float
    balanced_interval: Interval
    accuracies: tuple[float, float]
    only_right: tuple[int, int]
    items: int
    units: int
    names: tuple[str, str]

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes as JSON values."""
        return as_json(asdict(self))

    def __repr__(self) -> str:
        return summary_text(*self._summary())

    def _repr_html_(self) -> str:
        return summary_html(*self._summary())

    def _summary(self) -> tuple[str, dict[str, str]]:
        low, high = self.interval
        verdict = "B is better" if low > 0 else "A is better" if high < 0 else "No clear difference"
        sides = zip("AB", self.names, self.accuracies, self.only_right, strict=True)
        facts = {
            side: f"{name}: {percent(accuracy)}, with {alone:,} answers that only it had right"
            for side, name, accuracy, alone in sides
        }
        facts["balanced"] = _points(self.balanced_difference, self.balanced_interval)
        grouping = f" in {self.units:,} groups" if self.units < self.items else ""
        facts["paired on"] = f"{self.items:,} items{grouping}"
        return f"{verdict}: B − A is {_points(self.difference, self.interval)}", facts


def compare(a: Result | str | PathLike[str], b: Result | str | PathLike[str]) -> Difference:
    """Say how much better ``b`` is than ``a``, and how sure that is.

    Both answered the same items, so whatever is hard for both cancels. The interval is therefore
    usually narrower than their two intervals suggest.

    Parameters
    ----------
    a, b : Result or path-like
        Results, or files that `Result.save` wrote. Trial by trial, they must have tested the same
        items with the same labels, in any order.

    Returns
    -------
    Difference

    Examples
    --------
    >>> frames, labels = ddlearn.generated.clips(per_class=4, shape=(12, 24, 24))
    >>> clips = ddlearn.ingest(frames, folder / "clips.zarr", labels=labels)
    >>> a = ddlearn.evaluate(clips, descriptors=["peaks"], trials=1)
    >>> b = ddlearn.evaluate(clips, descriptors=["layout"], trials=1)
    >>> bool(np.isclose(ddlearn.compare(a, b).difference, b.accuracy - a.accuracy))
    True
    """
    (first, first_name), (second, second_name) = _named(a), _named(b)
    rows = _partners(first, second)
    ours, theirs = first.held_out, second.held_out
    gains = theirs.right[rows].astype(int) - ours.right
    # If only one result knows of groups, those groups are still what varies together.
    units = min(ours.units, theirs.units[rows], key=np.max)
    training = max(ours.training, theirs.training)
    design = Design(units, ours.trials, training, min(ours.skill, theirs.skill))
    plain = design.mean(gains)
    balanced = average(design.mean(gains[own], own) for own in ours.members.values())
    intervals = [_interval(gain, design, ours, theirs) for gain in (plain, balanced)]
    # Two methods that agree on a few items may yet differ on others, but a rerun cannot.
    if not gains.any() and _is_rerun(first, second):
        intervals = [(0.0, 0.0)] * 2
    return Difference(
        difference=plain.value,
        interval=intervals[0],
        balanced_difference=balanced.value,
        balanced_interval=intervals[1],
        accuracies=(float(ours.right.mean()), float(theirs.right.mean())),
        only_right=(int((gains < 0).sum()), int((gains > 0).sum())),
        items=len(np.unique(ours.items)),
        units=int(units.max()) + 1,
        names=(first_name, second_name),
    )


def _interval(gain: Estimate, design: Design, a: HeldOut, b: HeldOut) -> Interval:
    """Return Student's interval of B less A, widened for a disagreement that was not seen."""
    from scipy.special import stdtrit

    if len(gain.unit_weights) < 3:  # two groups can favour the same side by a coin's luck
        return -1.0, 1.0
    seen = stdtrit(1 / gain.step, 0.975) * np.sqrt(design.variance(gain))
    # By the rule of three, n items can hide a disagreement on 3 / n of all. Two methods are less
    # likely to disagree on the whole of a group than on one item.
    lone = len(gain.unit_weights) / len(np.unique(a.items))
    unseen = (_UNSEEN_GROUPS + (_UNSEEN_ITEMS - _UNSEEN_GROUPS) * lone) * gain.step
    reach = float(np.hypot(seen, unseen))
    # Neither loses by what the splits alone can account for.
    return max(gain.value - reach - a.handicap, -1.0), min(gain.value + reach + b.handicap, 1.0)


def _named(result: Any) -> tuple[Result, str]:
    if isinstance(result, Result):
        return result, result.wording.title
    if not isinstance(result, str | PathLike):
        raise InputError(f"compare takes results or their files, not {type(result).__name__}.")
    return load_result(result), str(result)


def _is_rerun(first: Result, second: Result) -> bool:
    return first.to_dict() | {"seconds": 0} == second.to_dict() | {"seconds": 0}


def _partners(first: Result, second: Result) -> np.ndarray:
    """Return the second result's row for each row of the first."""
    if len(first.trials) != len(second.trials):
        raise InputError(
            f"These results cannot be paired: one has {len(first.trials)} trials and the other "
            f"{len(second.trials)}. {_CURE}"
        )
    ours, theirs = _rows(first), _rows(second)
    if lone := sorted({item for _, item in ours.keys() ^ theirs.keys()}):
        raise InputError(
            "These results cannot be paired: in some trial, only one of them tests "
            f"{name_some(lone)}. {_CURE}"
        )
    rows = np.array([theirs[key] for key in ours])
    items = first.held_out.items
    labels = second.labels[second.held_out.items[rows]]
    if (differ := first.labels[items].astype(str) != labels.astype(str)).any():
        raise InputError(
            "These results cannot be paired: they give different labels to "
            f"{name_some(sorted(set(first.ids[items[differ]])))}. {_CURE}"
        )
    return rows


def _rows(result: Result) -> dict[tuple[int, str], int]:
    table = result.held_out
    keys = zip(table.trials.tolist(), map(str, result.ids[table.items]), strict=True)
    return {key: row for row, key in enumerate(keys)}


def _points(difference: float, interval: Interval) -> str:
    low, high = (f"{100 * end:+.1f}" for end in interval)
    return f"{100 * difference:+.1f} points (95% interval {low} to {high})"
