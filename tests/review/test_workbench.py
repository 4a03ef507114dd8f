from contextlib import closing

import numpy as np
import pytest

import ddlearn
from ddlearn.reviewing.recordings import RecordingsSite
from ddlearn.reviewing.workbench import Workbench

KEYS = {f"0{number}.mp4": f"recordings/{number}" for number in range(3)}


def opened(store, model=None, client=None):
    site = RecordingsSite(Workbench(ddlearn.index(store), model, [], client))
    site.bench.background.wait()
    return closing(site)


def shows_fall(candidate, table):
    own = table[table["file"].map(KEYS) == candidate.recording]
    return ((own["start"] < candidate.end) & (candidate.start < own["end"])).any()


def teach(bench, table):
    """Mark the first two recordings' falls, and retrain."""
    (fall,) = bench.editor.add_classes(["fall"])
    for row in table[:4].itertuples():
        bench.editor.decide(KEYS[row.file], fall, row.start, row.end, watched=[(0, 16)])
    bench.retrain()
    bench.background.wait()
    assert not bench.background.problems
    return fall


def test_the_loop_from_no_labels_to_a_saved_model(store, yard, tmp_path):
    videos, table, _ = yard
    with opened(store) as site:
        bench, first = site.bench, site.bench.queue()[0]
        assert first.reason == "unusual"
        bench.retrain()
        bench.background.wait()
        assert site.state()["problems"] == ["Mark an event first, or accept one from the queue."]

        fall = teach(bench, table)
        report = site.state()["report"]
        assert report["watched"] == 32
        assert [report["thresholds"][9][key] for key in ("threshold", "found")] == [0.5, 4]
        found, useful = bench.queue("found"), bench.queue()
        assert [shows_fall(one, table) for one in found] == [True, True]
        assert {one.recording for one in found + useful} == {KEYS["02.mp4"]}
        assert (useful[0].reason, useful[0].label) == ("doubtful", fall)
        bench.editor.decide(found[0].recording, None, found[0].start, found[0].end)
        assert bench.queue("found") == found[1:]

        bench.editor.rename_class(fall, "tumble")
        (tmp_path / "page.model").write_bytes(site.model().content)
        model = ddlearn.load_model(tmp_path / "page.model")
        scanned = model.events(videos / "02.mp4")
        alarms = site.timeline(KEYS["02.mp4"], 0, 16, 0.5)["alarms"]
        assert (
            sorted([a["start"], a["end"]] for a in alarms)
            == scanned[["start", "end"]].values.tolist()
        )
        assert set(scanned["label"]) == set(model.settings["held_out"]) == {"tumble"}

        (tmp_path / "page.csv").write_bytes(site.table().content)
        bench.retrain()
        bench.background.wait()
        assert site.state()["previous"] == report
        refitted = ddlearn.fit(store, events=tmp_path / "page.csv")
        assert refitted.settings == bench.training.detector.settings
        state, queue = site.state(), bench.queue()

    with opened(store) as site:
        assert [site.state()[key] for key in ("report", "previous")] == [state["report"], report]
        assert site.bench.queue() == queue
        site.bench.editor.add_zone(KEYS["00.mp4"], [0, 0, 128, 16], False)  # the far edge
        site.state()
        site.bench.background.wait()
        assert site.timeline(KEYS["01.mp4"], 0, 16, 0.5)["alarms"] == []

    with opened(store, model) as site:
        assert site.state()["labels"] == [fall]
        assert site.state()["report"] is None


def test_more_like_this_leaves_out_the_example(store, yard):
    table, example = yard[1], yard[1].iloc[0]
    with opened(store) as site:
        box = example[["x", "y", "width", "height"]].tolist()
        site.bench.search(KEYS["00.mp4"], example.start, example.end, box)
        site.bench.background.wait()
        assert all(shows_fall(one, table[1:]) for one in site.bench.queue("similar")[:2])
        assert not any(shows_fall(one, table[:1]) for one in site.bench.queue("similar"))


def test_footage_too_short_to_learn_from_is_ranked_by_activity(tmp_path):
    ddlearn.generated.recordings(tmp_path / "short", count=1, seconds=2.4, labels=[])
    with opened(ddlearn.index(tmp_path / "short", tmp_path / "short.zarr")) as site:
        assert [one.reason for one in site.bench.queue()] == ["busy"]
        assert site.state()["problems"] == []


def test_a_timeline_keeps_each_peak_however_far_it_is_zoomed_out(store, monkeypatch):
    monkeypatch.setattr("ddlearn.reviewing.recordings._BINS", 8)
    with opened(store) as site:
        activity = site.bench.activity(site.bench.recordings[KEYS["00.mp4"]])
        drawn = site.timeline(KEYS["00.mp4"], 0, 16, 0.5)
    expected = np.sqrt(activity.reshape(8, 5).max(axis=1) / activity.max())
    np.testing.assert_allclose(drawn["activity"], expected, atol=0.006)


def test_a_review_starts_from_a_table(store, yard):
    table = yard[1].assign(start=yard[1]["start"] * 1000, end=yard[1]["end"] * 1000)
    with ddlearn.review(store, events=table, time_unit="ms", browser=False) as served:
        listed = served._site.recordings()["recordings"].values()
        assert [(one["marks"], one["watched"]) for one in listed] == [(2, 16)] * 3
    with pytest.raises(ddlearn.InputError, match="no table of events"):
        ddlearn.review(store, events="lost.csv")


@pytest.mark.slow
def test_it_trains_and_scans_on_a_cluster(store, yard, client):
    with opened(store, client=client) as site:
        teach(site.bench, yard[1])
        assert [shows_fall(one, yard[1]) for one in site.bench.queue("found")] == [True, True]
