"""How a method names what it trained, in the summary of a result or of a model."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple


class Wording(NamedTuple):
    """A method's own words.

    Attributes
    ----------
    title : str
        What was trained.
    learned : str
        Its row beside the baselines.
    step, quantity : str
        The axes of its convergence plot.
    unused : sequence of str
        The settings that had no effect on it.
    """

    title: str
    learned: str = "learned"
    step: str = "iteration"
    quantity: str = "objective"
    unused: Sequence[str] = ()

    def applied(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """Return the settings to show. The descriptors are shown apart."""
        hidden = {"descriptors", *self.unused}
        return {name: value for name, value in settings.items() if name not in hidden}


def readable_choices(chosen: Mapping[str, Any], descriptors: Sequence[str]) -> dict[str, Any]:
    """Return what training chose, with descriptors by name and not by position."""
    shown = dict(chosen)
    if "screened_out" in shown:
        shown["screened_out"] = " + ".join(descriptors[i] for i in shown["screened_out"]) or "none"
    return shown
