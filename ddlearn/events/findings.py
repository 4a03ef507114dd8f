"""What a model finds in one file, and the protocol of models that can."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from ddlearn.events.zones import Box, Zones

if TYPE_CHECKING:
    from distributed import Client


class Event(NamedTuple):
    """A stretch of one label.

    Attributes
    ----------
    label : str or int
    start, end : float
        Seconds from the start of the file, or frames if it has no times.
    confidence : float
    box : Box, optional
    unknown : bool, optional
        From a model of clips: whether the footage is unlike the training set. The label is then
        "unknown", and the confidence is the share of windows that were flagged.
    distance : str, optional
        From a model of normal footage: the name of the distance that raised the event.
    """

    label: str | int
    start: float
    end: float
    confidence: float
    box: Box | None = None
    unknown: bool | None = None
    distance: str | None = None


class StepScores(NamedTuple):
    """Each label's best place at each step in time, before any threshold.

    Attributes
    ----------
    times : ndarray, shape (n_steps,)
        The middle of each step.
    labels : sequence, shape (n_labels,)
    scores : ndarray, shape (n_steps, n_labels)
    x, y : ndarray, shape (n_steps, n_labels)
        The middle of the best place, in displayed pixels.
    """

    times: np.ndarray
    labels: Sequence[str | int]
    scores: np.ndarray
    x: np.ndarray
    y: np.ndarray


@dataclass(frozen=True)
class Findings:
    """The result of scanning one file.

    Attributes
    ----------
    file : str
        Its name in tables: the path as given, or its id in a store.
    path : str, optional
        Where its footage is, if that is known.
    seconds : float
        Its length.
    events : sequence of Event
        In order of start.
    scores : StepScores, optional
        If they were asked for.
    problem : str, optional
        Why the file was skipped.
    """

    file: str
    path: str | None = None
    seconds: float = 0.0
    events: Sequence[Event] = ()
    scores: StepScores | None = None
    problem: str | None = None


class EventFinder(Protocol):
    """A model that `scan` can use."""

    @property
    def classes(self) -> np.ndarray:
        """The labels that its events can have."""

    def find(
        self,
        inputs: Any,
        *,
        zones: Zones | None = None,
        threshold: float | None = None,
        shortest: float = 0.0,
        scores: bool = False,
        skip_bad: bool = False,
        client: "Client | None" = None,
    ) -> Iterator[Findings]:
        """Yield the findings of each file, in order. A model may take further options.

        Parameters
        ----------
        inputs : path, or a list of them
            Files, folders and stores.
        zones : Zones, optional
        threshold : float, optional
            An event's least confidence. By default the model's own.
        shortest : float
            An event's least length in seconds.
        scores : bool
            Whether to fill in `Findings.scores`.
        skip_bad : bool
            Where a file cannot be read, say so and yield findings with a `problem`.
        client : distributed.Client, optional
        """
