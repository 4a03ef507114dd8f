import numpy as np
import pytest

import ddlearn
from ddlearn.metrics import euclidean


class RandomPoint:
    name, symmetric, version = "noise", True, 1

    def describe(self, frames):
        return np.random.default_rng(int(frames.sum())).random(3)

    def distance(self, query, reference):
        return euclidean(query, reference)

    def to_features(self, descriptions):
        return descriptions


def test_best_sees_texture_layout_and_motion_from_three_clips(tmp_path):
    frames, labels = ddlearn.generated.clips(per_class=10)
    clips = ddlearn.ingest(frames, tmp_path / "clips.zarr", labels=labels)
    assert ddlearn.evaluate(clips, preset="best", splits="train:3", trials=3).accuracy > 0.9


@pytest.mark.slow
def test_best_on_traffic_is_unmoved_by_a_useless_descriptor(traffic):
    clean = ddlearn.evaluate(traffic, preset="best", splits="official")
    noisy = ddlearn.evaluate(
        traffic, preset="best", splits="official", descriptors=[*clean.descriptors, RandomPoint()]
    )
    assert [trial.weights[-1] for trial in noisy.trials] == [0] * 4
    assert noisy.accuracy == clean.accuracy > 0.95


@pytest.mark.slow
def test_best_knows_the_actions_of_unseen_people(data, tmp_path):
    labels = data / "weizmann" / "groups.csv"
    clips = ddlearn.ingest(data / "weizmann", tmp_path / "w.zarr", labels=labels)
    assert ddlearn.evaluate(clips, splits="folds:9").accuracy >= 0.9
