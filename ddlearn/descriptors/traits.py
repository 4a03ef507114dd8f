"""The one place that reads a descriptor's optional members."""

from dataclasses import dataclass
from typing import Any, Literal

from ddlearn.descriptors.identity import attributes_of, is_built_in

View = Literal["frames", "conformed", "moments", "stills"]
"""The form in which a descriptor gets a clip. Only built-in ones ask for more than frames."""

_UNKNOWN_COST = 100.0


@dataclass(frozen=True, slots=True)
class Traits:
    """What a descriptor offers and wants. `Descriptor` says what each member means."""

    is_built_in: bool
    learns: bool
    checks_shape: bool
    has_distance: bool
    has_features: bool
    has_mirror: bool
    can_resize: bool
    symmetric: bool
    per_frame: bool
    any_size: bool
    wants_colour: bool
    view: View
    wants_fps: float | None
    cost: float
    tile_size: int | None


def traits_of(descriptor: Any) -> Traits:
    """Read the optional members of any object that describes clips."""
    view = _view_of(descriptor)
    return Traits(
        is_built_in=is_built_in(descriptor),
        learns=hasattr(descriptor, "fit"),
        checks_shape=hasattr(descriptor, "check"),
        has_distance=hasattr(descriptor, "distance"),
        has_features=_still_holds(descriptor, "to_features"),
        has_mirror=hasattr(descriptor, "mirror_order"),
        can_resize=hasattr(descriptor, "at_one_size"),
        symmetric=bool(getattr(descriptor, "symmetric", False)),
        per_frame=bool(getattr(descriptor, "per_frame", False)),
        any_size=_still_holds(descriptor, "any_size") and bool(descriptor.any_size),
        wants_colour=bool(getattr(descriptor, "wants_colour", False)) or view == "stills",
        view=view,
        wants_fps=getattr(descriptor, "wants_fps", None),
        cost=getattr(descriptor, "cost", _UNKNOWN_COST),
        tile_size=getattr(descriptor, "tile_size", None),
    )


def _view_of(descriptor: Any) -> View:
    is_ours = any(kind.__module__.startswith("ddlearn.") for kind in type(descriptor).__mro__)
    return getattr(descriptor, "_view", "frames") if is_ours else "frames"


def _still_holds(descriptor: Any, member: str) -> bool:
    """Tell whether a member is there, and not just inherited from a built-in that was altered.

    A user's subclass with its own ``describe`` or ``distance`` must not have them bypassed.
    """
    if is_built_in(descriptor) or member in attributes_of(descriptor):
        return hasattr(descriptor, member)
    users = [
        vars(kind)
        for kind in type(descriptor).__mro__
        if not kind.__module__.startswith("ddlearn.")
    ]
    is_altered = any(name in own for own in users for name in ("describe", "distance"))
    return any(member in own for own in users) or (hasattr(descriptor, member) and not is_altered)
