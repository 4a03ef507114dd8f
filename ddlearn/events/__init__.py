"""Events in long footage: what every kind of model reports, and the tables made of it."""

from ddlearn.events.findings import Event, EventFinder, Findings, StepScores
from ddlearn.events.zones import Box, Zones

__all__ = ["Box", "Event", "EventFinder", "Findings", "StepScores", "Zones"]
