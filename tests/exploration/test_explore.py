import json
from html import escape

import cv2
import numpy as np
import pandas as pd
import pytest

import ddlearn
from ddlearn.errors import InputError
from ddlearn.exploration.duplicates import near_duplicates
from ddlearn.exploration.fingerprint import FAULTS, Fingerprint
from ddlearn.parallel import Runner
from tests.exploration.footage import (
    ALTERATIONS,
    Speed,
    camera_clip,
    reencoded,
    slow_and_fast,
    write_folder,
)
from tests.toys import Levels


@pytest.fixture(scope="module")
def pile(tmp_path_factory):
    """One camera's clips, a copy of each of six, and two faults. None has a label."""
    clips = {f"{n:02}": camera_clip(n) for n in range(24)}
    for n, (kind, alter) in enumerate(ALTERATIONS.items()):
        clips[f"{n:02} {kind}"] = alter(clips[f"{n:02}"])
    clips["blank"] = np.zeros_like(clips["00"])
    clips["frozen"] = clips["00"][:1].repeat(30, axis=0)
    folder = tmp_path_factory.mktemp("pile")
    return ddlearn.ingest(write_folder(folder / "clips", clips), folder / "s.zarr")


@pytest.fixture
def two_speeds(tmp_path):
    frames, labels = slow_and_fast(10)
    clips = ddlearn.ingest(np.array(frames), tmp_path / "s.zarr")
    return clips, dict(zip(clips.ids, labels, strict=True))


def test_copies_and_faults_are_found_and_clips_of_one_camera_are_not_copies(pile):
    found = json.loads(json.dumps(ddlearn.explore(pile.url).to_dict()))
    planted = [[f"{n:02} {kind}.npy", f"{n:02}.npy"] for n, kind in enumerate(ALTERATIONS)]
    assert sorted(map(sorted, found["duplicates"])) == planted
    assert (found["blank"], found["frozen"]) == (["blank.npy"], ["frozen.npy"])
    assert set(found["outliers"][:2]) == {"blank.npy", "frozen.npy"}
    assert list(found["clusters"]) == list(pile.ids)
    assert [found["clusters"][id_] for id_ in found["typical"]] == [0, 1, 2, 3]
    assert found["doubtful"] == []


def test_a_cluster_finds_the_same_in_a_selection(pile, client):
    some = pile.select(slice(None, 3, -1))
    here, there = (ddlearn.explore(some, descriptors=Speed(), client=c) for c in (None, client))
    assert here.to_dict() == there.to_dict()
    assert len(here.to_dict()["duplicates"]) == 4
    pd.testing.assert_frame_equal(here.neighbors, there.neighbors)


def same_neighbors(clips, ids, **options):
    explored = ddlearn.explore(clips, **options).neighbors.groupby("of")
    for id_ in ids:
        found, expected = ddlearn.neighbors(clips, id_, **options), explored.get_group(id_)
        assert list(found["id"]) == list(expected["id"])
        np.testing.assert_allclose(found["distance"], expected["distance"], rtol=1e-3)
        np.testing.assert_allclose(found.filter(like="share_").sum(axis=1), 1, rtol=1e-5)


def test_neighbors_and_explore_name_the_same_clips_with_labels_or_without(pile):
    some = pile.select([f"{n:02}.npy" for n in range(24)])
    same_neighbors(some, some.ids[:2])
    same_neighbors(some.relabel(["x", "y"] * 12), some.ids[:2])
    itself = ddlearn.neighbors(some, some.read(3), n=1)
    assert itself["id"].item() == some.ids[3] and itself["distance"].item() < 1e-2


class Corner(Levels):
    def describe(self, frames):
        return frames[0, 0, :3].astype(np.float32)


def test_labels_turn_both_away_from_a_descriptor_of_noise(toy_store):
    options = {"descriptors": [Levels(), Corner(name="corner")]}
    same_neighbors(toy_store, toy_store.ids[:2], **options)
    found, learned = ddlearn.neighbors(toy_store, 0, **options), ddlearn.fit(toy_store, **options)
    assert list(found["id"]) == list(learned.neighbors(toy_store.read(0), n=6)["id"][1:])
    assert set(found["label"]) == {toy_store.labels[0]}


def test_a_store_too_large_for_the_exact_search_still_lists_neighbors(two_speeds, monkeypatch):
    monkeypatch.setattr("ddlearn.exploration.neighbors._MOST_CLIPS", 5)
    same_neighbors(two_speeds[0], two_speeds[0].ids[:2], descriptors=[Levels()])


def test_many_copies_of_one_clip_are_one_set(tmp_path):
    copies = [camera_clip(0)[n % 4 :] // 2 + n for n in range(14)]
    clips = ddlearn.ingest([camera_clip(1), *copies, camera_clip(2)], tmp_path / "s.zarr")
    with Runner() as runner:
        assert [list(same) for same in near_duplicates(clips, runner)] == [list(range(1, 15))]


def test_a_ticking_clock_makes_no_copies_and_a_logo_hides_none(tmp_path):
    def with_text(frames, texts):
        frames = frames.copy()
        for frame, text in zip(frames, texts, strict=True):
            frame[:9] = 0
            cv2.putText(frame, text, (0, 8), cv2.FONT_HERSHEY_SIMPLEX, 0.35, 255)
        return frames

    scene, rng = camera_clip(0)[:1], np.random.default_rng(0)
    empty = [
        with_text(
            scene // 2 + rng.integers(0, 2, (30, 48, 64), np.uint8),
            [f"{hour}:30:{20 + t // 3}" for t in range(30)],
        )
        for hour in (14, 15, 16, 17)
    ]
    busy = np.stack([np.roll(scene[0], 2 * t, axis=1) for t in range(30)])
    marked = busy.copy()
    marked[:, :6, :8] = 255
    clips = ddlearn.ingest([*empty, reencoded(empty[0], 18), busy, marked], tmp_path / "s.zarr")
    with Runner() as runner:
        assert [list(same) for same in near_duplicates(clips, runner)] == [[0, 4], [5, 6]]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["weizmann", "awkward/events/burnt_in_clock"])
def test_real_clips_that_are_alike_are_not_copies(data, tmp_path, name):
    with Runner() as runner:
        assert near_duplicates(ddlearn.ingest(data / name, tmp_path / "s.zarr"), runner) == []


def test_copies_of_images(tmp_path):
    images, _ = ddlearn.generated.images(per_class=4)
    images[9] = ALTERATIONS["brightened"](images[2] // 2)
    clips = ddlearn.ingest(images, tmp_path / "s.zarr")
    found = ddlearn.explore(clips)
    assert found.to_dict()["duplicates"] == [list(clips.ids[[2, 9]])]
    assert found.faults.empty


def test_an_encoded_still_is_frozen_and_a_quiet_live_camera_is_not():
    def fault(frames):
        return FAULTS[Fingerprint().describe(frames)["fault"][0]]

    still = camera_clip(0)[:1].repeat(30, axis=0)
    noise = np.random.default_rng(0).integers(0, 3, still.shape, np.uint8)
    assert fault(reencoded(still)) == "frozen"
    assert fault(still // 2 + noise) is None
    assert fault(16 + noise) == "blank"


def test_clusters_follow_the_classes_and_a_swapped_label_is_doubted(two_speeds):
    clips, truth = two_speeds
    given = dict(list(truth.items())[:16]) | {clips.ids[4]: "fast"}
    found = ddlearn.explore(ddlearn.label(clips, given), clusters=2, descriptors=Speed())
    assert len(set(zip(found.items["cluster"], truth.values(), strict=True))) == 2
    assert found.doubtful.values[:, :3].tolist() == [[clips.ids[4], "fast", "slow"]]
    assert all(truth[of] == truth[id_] and of != id_ for of, id_, _ in found.neighbors.values)
    assert clips.ids[4] in repr(found) and clips.ids[4] in found._repr_html_()


@pytest.mark.parametrize("seeds", [[0], [0, 1], [0] * 12])
def test_the_smallest_and_dullest_stores(tmp_path, seeds):
    clips = ddlearn.ingest([camera_clip(seed) for seed in seeds], tmp_path / "s.zarr")
    found = ddlearn.explore(clips, descriptors=Speed())
    found.report(tmp_path / "page.html")
    assert np.allclose(found.items["oddness"], 1)
    assert len(found.duplicates) == (12 if len(seeds) == 12 else 0)
    assert sorted(ddlearn.suggest(clips, 20, descriptors=Speed())["id"]) == sorted(clips.ids)


def test_suggest_never_repeats_what_is_labelled(two_speeds):
    clips, truth = two_speeds
    seen = []
    for expected in (2, 12, 6, 0):
        chosen = ddlearn.suggest(clips, n=12 if seen else 2, descriptors=Speed())
        assert len(chosen) == expected
        seen += list(chosen["id"])
        clips = ddlearn.label(clips, {id_: truth[id_] for id_ in seen})
    assert {truth[id_] for id_ in seen[:2]} == {"slow", "fast"}
    assert sorted(seen) == sorted(truth)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"clusters": 0}, "at least 1"),
        ({"clusters": 99}, "99 clusters of 32"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_settings(pile, options, message):
    with pytest.raises(InputError, match=message):
        ddlearn.explore(pile, **options)


def test_gallery_takes_selections_ids_and_tables_and_shows_text_as_text(pile):
    def pictures(*items, **options):
        return ddlearn.gallery(pile, *items, **options)._repr_html_().count("data:image/webp")

    assert pictures(limit=3) == 3
    assert "first 3 of 32" in repr(ddlearn.gallery(pile, limit=3))
    assert pictures(pile.select([1, 2])) == pictures(["00.npy", "01.npy"]) == pictures([5, 5]) == 2
    table = pd.DataFrame({"id": pile.ids[:3], "said": ["<b>x</b>", None, "y"], "set": [1, 1, 2]})
    shown = ddlearn.gallery(pile, table, by="set")
    assert {title: len(cards) for title, cards in shown.sections.items()} == {
        "set: 1": 2,
        "set: 2": 1,
    }
    assert escape("said: <b>x</b>") in shown._repr_html_() and repr(shown).count("said") == 2
    assert pictures(table[:0]) == 0
    with pytest.raises(InputError, match="no column 'id'"):
        ddlearn.gallery(pile, table[["said"]])
    with pytest.raises(InputError, match="no item 'nothing'"):
        ddlearn.gallery(pile, ["nothing"])
