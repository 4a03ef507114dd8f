"""How a method names what it trained, in the summary of a result or of a model."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ddlearn.display import percent, rounded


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
    is_calibrated : bool or None
        Whether its scores were fitted to be probabilities. None if that is not known.
    """

    title: str
    learned: str = "learned"
    step: str = "iteration"
    quantity: str = "objective"
    unused: Sequence[str] = ()
    is_calibrated: bool | None = None

    @property
    def confidence(self) -> str:
        """What to call the score of an answer."""
        return "confidence" if self.is_calibrated else "score"

    def written(self, score: float) -> str:
        """Write an answer's score. Only a probability is written as a percentage."""
        return percent(score) if self.is_calibrated else rounded(score, 2)

    def caveats(self) -> dict[str, str]:
        """Return what a summary has to say about the scores."""
        warning = "not calibrated: they rank the answers, but are not probabilities"
        return {"scores": warning} if self.is_calibrated is False else {}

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
