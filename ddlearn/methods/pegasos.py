"""DL-PEGASOS as a method."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from ddlearn.clips import Clips
from ddlearn.errors import InputError
from ddlearn.evaluation.wording import Wording
from ddlearn.methods.linear_predictor import LinearPredictor
from ddlearn.methods.pegasos_settings import PRESETS, PegasosSettings, unused_settings
from ddlearn.methods.protocol import Method, Predictor, Setup, Sides, Tester


class Pegasos(Method[PegasosSettings]):
    """Learns a weight for each descriptor. Its parts are imported late, for a quick start."""

    name = "pegasos"
    wording = Wording("DL-PEGASOS", "learned weights", "iteration", "objective")

    def presets(self) -> Mapping[str, PegasosSettings]:
        return PRESETS

    def wording_for(self, settings: Mapping[str, Any], chosen: Mapping[str, Any]) -> Wording:
        is_linear = chosen.get("classifier") == "linear"
        return self.wording._replace(
            title="Linear discriminant" if is_linear else self.wording.title,
            unused=unused_settings(settings, is_linear),
            is_calibrated=is_linear and chosen.get("validated_on") != "nothing",
        )

    def descriptors(self, settings: PegasosSettings, given: Any, clips: Clips) -> list[Any]:
        chosen = settings.resolve(given, with_distance=False)
        return settings.resolve(chosen) if settings.need_for_matrix(chosen) else chosen

    def fit(self, clips: Clips, setup: Setup[PegasosSettings]) -> Predictor:
        from ddlearn.methods import linear

        if need := linear.obstacle(clips, setup):
            from ddlearn.methods import matrix

            return matrix.fit(clips, replace(setup, settings=_for_matrix(setup, need)))
        return linear.fit(clips, setup)

    def restore(self, state: Mapping[str, Any], descriptors: list[Any]) -> Predictor:
        if "estimator" in state:
            from ddlearn.methods.matrix_predictor import MatrixPredictor

            return MatrixPredictor.from_state(state, descriptors)
        return LinearPredictor.from_state(state, descriptors)

    @contextmanager
    def testing(self, trials: Sequence[Sides], setup: Setup[PegasosSettings]) -> Iterator[Tester]:
        from ddlearn.methods import linear

        largest = max((train for train, _ in trials), key=len)
        if need := linear.obstacle(largest, setup):
            from ddlearn.methods import matrix

            settings = _for_matrix(setup, need)
            run = matrix.tester(trials, replace(setup, settings=settings))
            yield lambda train, test, fitted: run(train, test, replace(fitted, settings=settings))
        else:
            yield linear.tester(trials, setup)


def _for_matrix(setup: Setup[PegasosSettings], need: str) -> PegasosSettings:
    """Return the settings to use where only the matrix will do, for the reason `need`."""
    settings = setup.settings
    settings.resolve(setup.descriptors)  # refuses those that have no distance
    for name in ("shrinkage", "class_weight"):
        if getattr(settings, name) != getattr(PegasosSettings, name):
            raise InputError(
                f"{name} is a setting of classifier=linear, which this run cannot use ({need}). "
                "Leave one of the two out."
            )
    if settings.classifier != "linear":
        return settings
    setup.runner.say(f"Learning from the distances between all pairs of clips, since {need}.")
    return replace(settings, classifier="auto")
