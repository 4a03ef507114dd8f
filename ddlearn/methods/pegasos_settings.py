"""The settings of DL-PEGASOS, and its presets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ddlearn.descriptors.lookup import resolve
from ddlearn.descriptors.traits import traits_of
from ddlearn.errors import InputError

# Away from their defaults, these speak of distances between pairs of clips.
_OF_THE_MATRIX = (
    "lbp_ground",
    "n_representatives",
    "representative",
    "comparative",
    "n_impostors",
    "weighting",
    "n_neighbors",
)
_CONFORMED: dict[str, dict[str, Any]] = {
    name: {"conform": True}
    for name in ("peaks", "change", "kinematics", "texture", "layout", "motion_net", "close_up_net")
} | {"dino": {"frames": 4, "side": 224, "stills": True}}


@dataclass(frozen=True, kw_only=True)
class PegasosSettings:
    """The defaults are the paper's. `DLPegasos` says what most of them mean.

    ``classifier="linear"`` learns from features and needs no matrix. It alone has a `shrinkage`
    and a `class_weight`. With `conform`, descriptors given by name take their present form: they
    allow for frame rates and black bars, and `dino` sees stills.
    """

    descriptors: Sequence[Any] = ("lbp", "phog", "martin")
    lbp_ground: Any = "unit"
    lds_order: int = 25
    regularization: float | str = 0.05
    n_constraints: int = 2000
    n_iterations: int = 100
    n_representatives: Any = 1
    representative: Any = "nearest"
    comparative: Any = "others"
    n_impostors: int = 10
    weighting: str = "shared"
    classifier: str = "knn"
    n_neighbors: int = 1
    screen: bool = False
    shrinkage: float | str = "auto"
    class_weight: Any = None
    conform: bool = False

    def need_for_matrix(self, descriptors: Sequence[Any]) -> str | None:
        """Say what rules out the linear classifier, if anything does."""
        if self.classifier != "linear":
            return f"classifier={self.classifier}"
        for descriptor in descriptors:
            if not traits_of(descriptor).has_features:
                return f"{descriptor.name} has no vector form"
        for name in _OF_THE_MATRIX:
            value, usual = getattr(self, name), getattr(PegasosSettings, name)
            if type(value) is not type(usual) or value != usual:
                return f"{name} is set"
        return None

    def resolve(self, given: Any, *, with_distance: bool = True) -> list[Any]:
        """Return the descriptors to use: those given, or else those named here."""
        if self.conform not in (False, True):
            raise InputError(f"conform must be true or false, not {self.conform!r}.")
        options = {"lbp": {"ground": self.lbp_ground}, "martin": {"order": self.lds_order}}
        if self.conform:
            options |= _CONFORMED
        named = self.descriptors if given is None else given
        needs = ("symmetric", "distance") if with_distance else ()
        return resolve(named, with_distance=True, options=options, needs=needs)


def unused_settings(settings: Mapping[str, Any], is_linear: bool) -> list[str]:
    """Name the settings that had no effect, on the linear classifier or on the matrix."""
    descriptors = settings.get("descriptors", ())
    applies = dict.fromkeys(_OF_THE_MATRIX, not is_linear)
    applies |= dict.fromkeys(["shrinkage", "class_weight"], is_linear)
    applies["lbp_ground"] &= "lbp" in descriptors
    applies["n_impostors"] &= settings.get("comparative") == "impostors"
    applies["n_neighbors"] &= settings.get("classifier") not in ("svm", "logistic")
    applies["lds_order"] = "martin" in descriptors
    # "linear" is either the title, or was not to be had.
    applies["classifier"] = settings.get("classifier") != "linear"
    return [name for name, used in applies.items() if not used]


_FIRST_BEST = PegasosSettings(
    descriptors=("lbp_top_parts", "energy", "flow"),
    regularization=0.005,
    classifier="auto",
    screen=True,
)
_BEST = PegasosSettings(
    descriptors=("peaks", "change", "kinematics", "texture", "layout", "colour"),
    classifier="linear",
    screen=True,
    conform=True,
)
PRESETS = {
    "best": _BEST,
    "best-0.1": _FIRST_BEST,
    "paper": PegasosSettings(),
    "pretrained": replace(_BEST, descriptors=(*_BEST.descriptors, "close_up_net", "dino")),
}
