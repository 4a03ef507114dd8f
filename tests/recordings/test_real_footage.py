"""Floors under the figures of the manual."""

import pytest

import ddlearn

pytestmark = pytest.mark.slow


def test_falls_of_unseen_blocks_are_found(data, tmp_path):
    table = data / "falls/events.csv"
    result = ddlearn.evaluate(
        data / "falls/videos", events=table, splits="folds:4", store=tmp_path / "s.zarr"
    )
    assert result.events["found"] >= 46 and result.events["false_alarms"] <= 3
    assert result.events["time_under_alarm"] < 0.1
    assert result.events["average_precision"] > result.baseline["average_precision"] + 0.3


def test_vehicles_are_unusual_on_a_footpath(data, tmp_path):
    detector = ddlearn.fit(data / "ped2/normal", normal=True, store=tmp_path / "normal.zarr")
    table, store = data / "ped2/test.csv", tmp_path / "test.zarr"
    assert (
        ddlearn.evaluate(data / "ped2/test", events=table, model=detector, store=store).frame_auc
        > 0.94
    )
