"""On real footage: figures that can be checked, doubt where it is due, and events on time."""

import av
import numpy as np
import pytest

import ddlearn
from tests.naive.scores import assert_figures_follow_from
from tests.sources.files import encode

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cctv(data, tmp_path_factory):
    store = tmp_path_factory.mktemp("answers") / "cctv.zarr"
    return ddlearn.ingest(data / "cctv", store, labels=data / "cctv" / "groups.csv")


@pytest.fixture(scope="module")
def result(cctv):
    return ddlearn.evaluate(cctv, splits="folds:5")


def test_cctv_figures_equal_scikit_learns_and_its_probabilities_are_calibrated(cctv, result):
    assert_figures_follow_from(result.to_dict(), result.predictions)
    assert result.groups == len(set(cctv.groups))
    assert result.pooled.calibration_error <= 0.08


def test_best_tells_fights_on_unseen_cameras(cctv):
    result = ddlearn.evaluate(cctv, splits="folds:5", seed=100)
    assert result.accuracy >= 0.76
    assert result.pooled.calibration_error < 0.1


def test_a_cctv_model_flags_foreign_footage_and_few_new_cameras(data, cctv, result, tmp_path):
    textures = ddlearn.ingest(data / "textures", tmp_path / "textures.zarr", frames=50)
    noise = np.random.default_rng(0).integers(0, 256, (50, 120, 160), dtype=np.uint8)
    false_alarms, flagged = [], []
    for trial in result.trials:
        model = ddlearn.fit(cctv[trial.train])
        false_alarms += model.predict_table(cctv[trial.test])["unknown"].tolist()
        assert model.predict_table([0 * noise, noise])["unknown"].all()
        flagged.append(model.predict_table(textures)["unknown"].mean())
    assert min(flagged) >= 0.8, flagged
    assert np.mean(false_alarms) <= 0.15


def test_paper_keeps_its_accuracy_on_traffic(traffic):
    assert ddlearn.evaluate(traffic, preset="paper", splits="official").accuracy >= 0.93


def test_events_find_each_stretch_of_spliced_traffic(data, traffic, tmp_path):
    train, test = traffic.official_splits[0]
    model = ddlearn.fit(traffic[train])
    # A clip that the model gets wrong by itself would say nothing about the events.
    right = traffic[test[model.predict(traffic[test]) == traffic[test].labels]]
    assert len(right) > 0.95 * len(test)
    spare = {label: iter(right.select(labels=[label]).ids) for label in traffic.classes}
    frames, stretches = [], []
    for label in ["light", "heavy", "medium", "light", "medium", "heavy"]:
        start = len(frames)
        while len(frames) < start + 100:
            with av.open(str(data / "traffic" / next(spare[label]))) as video:
                frames += [frame.to_ndarray(format="gray") for frame in video.decode(video=0)][1:]
        stretches.append((label, start / 10, len(frames) / 10))
    video = encode(
        tmp_path / "long.mp4", np.array(frames), rate=10, options={"preset": "ultrafast"}
    )

    events = model.events(video)
    window = np.median(traffic[train].lengths) / 10 + 1e-6
    for label, start, end in stretches:
        near = (abs(events["start"] - start) <= window) & (abs(events["end"] - end) <= window)
        assert label in events["label"][near].tolist(), (stretches, events)
