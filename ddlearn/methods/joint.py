"""The joint learner as a method: one dictionary per patch descriptor, under one top layer."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from typing import Any

from ddlearn.clips import Clips
from ddlearn.descriptors.lookup import resolve
from ddlearn.descriptors.protocol import PatchDescriptor
from ddlearn.errors import InputError
from ddlearn.evaluation.trial import Outcome
from ddlearn.evaluation.wording import Wording
from ddlearn.learn.joint.settings import Settings
from ddlearn.methods.protocol import Method, Predictor, Setup, Sides, Tester


@dataclass(frozen=True, kw_only=True)
class JointSettings(Settings):
    """The learner's settings, the sides of HOG + LBP patches, mirroring and calibration."""

    patch_sizes: Sequence[int] | int = (16,)
    mirror: bool = True
    calibrate: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("mirror", "calibrate"):
            if (value := getattr(self, name)) not in (False, True):
                raise InputError(f"{name} must be true or false, not {value!r}.")


class Joint(Method[JointSettings]):
    """Learns words and their classifier. Its parts are imported late, for a quick start."""

    name = "joint"
    wording = Wording("Joint learner", "learned dictionary", "round", "energy", is_calibrated=False)

    def presets(self) -> Mapping[str, JointSettings]:
        from ddlearn.learn.joint.classifier import JointClassifier

        paper = JointSettings(**{f.name: vars(JointClassifier())[f.name] for f in fields(Settings)})
        best = replace(paper, patch_sizes=(16, 48), n_words=400, n_regions=40)
        return {"best": replace(best, calibrate=True), "best-0.1": best, "paper": paper}

    def wording_for(self, settings: Mapping[str, Any], chosen: Mapping[str, Any]) -> Wording:
        is_fixed = settings.get("fixed_dictionary")
        applies = {
            "patch_sizes": any(name.startswith("hog_lbp") for name in settings["descriptors"]),
            "n_regions": settings.get("regions") == "random",
            "top_loss_weight": settings.get("top") == "svm",
            "calibrate": settings.get("top") == "svm",
        }
        wording = self.wording._replace(unused=[name for name, used in applies.items() if not used])
        if settings.get("calibrate") and applies["calibrate"]:
            wording = wording._replace(is_calibrated=chosen.get("validated_on") != "nothing")
        if is_fixed:
            return wording._replace(title="Fixed dictionary", learned="fixed dictionary")
        return wording

    def descriptors(
        self, settings: JointSettings, given: Any, clips: Clips
    ) -> list[PatchDescriptor]:
        from ddlearn.descriptors import HOGLBP, SpaceTimePatches

        if given is None:
            if clips.lengths.max() > 1:
                return [SpaceTimePatches()]
            sizes = settings.patch_sizes
            given = [HOGLBP(size=n) for n in (sizes if isinstance(sizes, Sequence) else [sizes])]
            if not given:
                raise InputError("patch_sizes needs at least one size, such as 16.")
        return resolve(given, with_distance=False)

    def fit(self, clips: Clips, setup: Setup[JointSettings]) -> Predictor:
        from ddlearn.methods.joint_training import JointTraining

        training = JointTraining(clips, setup)
        predictor = training.predictor()
        training.drop_checkpoints()
        return predictor

    def restore(self, state: Mapping[str, Any], descriptors: list[PatchDescriptor]) -> Predictor:
        from ddlearn.methods.joint_predictor import JointPredictor

        return JointPredictor.from_state(state, descriptors)

    @contextmanager
    def testing(self, trials: Sequence[Sides], setup: Setup[JointSettings]) -> Iterator[Tester]:
        from ddlearn.methods.joint_training import JointTraining

        checkpoints = []

        def run(train: Clips, test: Clips, setup: Setup[JointSettings]) -> Outcome:
            training = JointTraining(train, setup)
            checkpoints.extend(training.checkpoints)
            return training.test(test)

        yield run
        # Only now, so that an interrupted run does not learn its finished trials again.
        for name in checkpoints:
            trials[0][0].store.drop(name)
