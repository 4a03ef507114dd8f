"""A whole method in one file: nothing else needs to know of it."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy.special import softmax

import ddlearn
from ddlearn.compute.features import ensure_features
from ddlearn.descriptors.blocks import features_of
from ddlearn.descriptors.lookup import resolve
from ddlearn.evaluation.wording import Wording
from ddlearn.methods import registry
from ddlearn.methods.protocol import Method, Predictor
from tests.toys import toy_clips


@dataclass(frozen=True)
class Settings:
    sharpness: float = 1.0


@dataclass
class Centres(Predictor):
    classes: np.ndarray
    descriptors: list
    centres: np.ndarray
    sharpness: float

    def probabilities(self, blocks):
        features = np.hstack(
            [features_of(*pair) for pair in zip(self.descriptors, blocks, strict=True)]
        )
        return softmax(-self.sharpness * ddlearn.metrics.euclidean(features, self.centres), axis=1)

    def get_state(self):
        return {"classes": self.classes, "centres": self.centres, "sharpness": self.sharpness}


class NearestCentre(Method[Settings]):
    name, wording = "centre", Wording("Nearest centre")

    def presets(self):
        return {"best": Settings()}

    def descriptors(self, settings, given, clips):
        return resolve(given or "tests.toys:Levels", with_distance=True)

    def fit(self, clips, setup):
        features = ensure_features(clips, setup.descriptors, setup.runner).take()
        classes = np.unique(clips.labels)
        centres = np.array([features[clips.labels == label].mean(axis=0) for label in classes])
        return Centres(classes, setup.descriptors, centres, setup.settings.sharpness)

    def restore(self, state, descriptors):
        return Centres(descriptors=descriptors, **state)


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setattr(registry, "METHODS", dict(registry.METHODS))
    registry.register(NearestCentre())


def test_it_is_evaluated_on_a_cluster_and_reported(toy_store, client, tmp_path):
    result = ddlearn.evaluate(toy_store, method="centre", splits="folds:3", client=client)
    assert (result.accuracy, len(result.predictions)) == (1, 30)
    result.report(tmp_path / "r.html")
    assert "Nearest centre" in (tmp_path / "r.html").read_text()
    with pytest.raises(ddlearn.InputError, match="Did you mean sharpness"):
        ddlearn.evaluate(toy_store, method="centre", settings={"sharpnes": 2})


def test_its_model_is_saved_and_predicts_scans_and_flags(toy_store, tmp_path):
    ddlearn.fit(toy_store, method="centre", settings={"sharpness": 2}).save(tmp_path / "m.model")
    model = ddlearn.load_model(tmp_path / "m.model", descriptors="tests.toys:Levels")
    frames, labels = toy_clips(3, seed=1)
    table = model.predict_table([*frames, np.zeros_like(frames[0])])
    assert (table["label"][:3].tolist(), table["unknown"][3]) == ([*labels], True)
    assert model.scan(np.concatenate(frames))["label"].values.ravel().tolist() == [*labels]
