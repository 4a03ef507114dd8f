"""Colour, from the files to the answers, with no flag."""

import shutil

import av
import cv2
import numpy as np
import pytest

import ddlearn
from ddlearn.descriptors import stills
from ddlearn.sources import Preparation, open_entry

# Chroma (Cb, Cr). Both flames have the same luma, so their grey frames tell nothing.
TINTS = {"blue": (175, 85), "orange": (80, 170)}


def write_flame(path, tints, seed, side=32):
    """Write one frame for each tint, at 10 a second."""
    rng, glow = np.random.default_rng(seed), np.zeros((side, side))
    cv2.circle(glow, (side // 2, side // 2), side // 3, 1, -1)
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as video:
        stream = video.add_stream("ffv1", 10, width=side, height=side, pix_fmt="yuv444p")
        for tint in tints:
            luma = 40 + glow * rng.uniform(70, 110, glow.shape)
            planes = np.array(
                [luma, *(128 + glow * (c - 128) for c in TINTS.get(tint, (128, 128)))], np.uint8
            )
            video.mux(stream.encode(av.VideoFrame.from_ndarray(planes, format="yuv444p")))
        video.mux(stream.encode())
    return path


@pytest.fixture(scope="module")
def flames(tmp_path_factory):
    folder = tmp_path_factory.mktemp("colour") / "flames"
    for seed, tint in enumerate([*TINTS] * 8):
        write_flame(folder / tint / f"{seed}.mkv", [tint] * 8, seed)
    return folder


@pytest.fixture(scope="module")
def model(flames):
    return ddlearn.fit(flames, store=flames.with_suffix(".zarr"))


def test_flames_of_equal_brightness_are_told_apart(flames):
    result = ddlearn.evaluate(flames, store=flames.with_suffix(".zarr"), splits="folds:4")
    assert result.accuracy == 1
    assert result.baselines["texture alone"].accuracy < 0.85


def test_files_and_stored_clips_get_the_same_answers(flames, model):
    clips = ddlearn.open_store(flames.with_suffix(".zarr"))
    from_files = model.predict_proba([flames / name for name in clips.ids])
    np.testing.assert_allclose(from_files, model.predict_proba(clips), atol=1e-5)


def test_each_window_of_a_long_video_has_its_own_colour(model, tmp_path):
    video = write_flame(tmp_path / "long.mkv", ["blue"] * 70 + ["orange"] * 70, 99)
    labels = model.scan(video)["label"].squeeze()
    assert set(labels[labels["time"] <= 62].values) == {"blue"}
    assert set(labels[labels["time"] >= 70].values) == {"orange"}


def test_cut_clips_keep_their_colour(flames, tmp_path):
    clips = ddlearn.compile_clips(
        flames, tmp_path / "cut.zarr", per_video=1, clip_size="6x16x16", choose="random"
    )
    cut = ddlearn.fit(clips, descriptors=["colour"])
    assert cut.predict([flames / "blue/0.mkv", flames / "orange/1.mkv"]).tolist() == [*TINTS]


def test_lost_stills_are_taken_again(flames, tmp_path):
    clips = ddlearn.ingest(flames, tmp_path / "s.zarr")
    before = clips.footage(0).stills
    shutil.rmtree(tmp_path / "s.zarr/stills/c/0")
    ddlearn.features(clips, descriptors=["colour"])
    assert clips.footage(0).stills == before


def test_stills_are_larger_than_the_frames_and_are_cropped_with_them(tmp_path):
    video = open_entry(write_flame(tmp_path / "a.mkv", ["blue"] * 7 + ["orange"] * 2, 0, 320))
    whole = video.read(Preparation(working_side=112, stills=True)).stills
    assert [whole.count(still) for still in dict.fromkeys(whole)] == [7, 2]
    assert stills.decode(whole[0]).shape == (224, 224, 3)

    middle = video.read(Preparation(scale=0.25, crop="center:20x20", stills=True)).stills
    red, _, blue = stills.decode(middle[-1]).transpose(2, 0, 1)
    assert red.shape == (80, 80)
    assert (red > blue + 50.0).all()


def test_grey_arrays_need_no_stills():
    grey = open_entry(np.zeros((4, 9, 9), np.uint8))
    assert grey.read(Preparation(stills=True)).stills is None


def test_a_lack_of_colour_is_no_evidence_unless_training_had_it(flames, model, tmp_path):
    grey = ddlearn.open_store(flames.with_suffix(".zarr")).frames.values[0]
    model.save(tmp_path / "m.model")
    answer = ddlearn.load_model(tmp_path / "m.model").predict_table(grey)
    assert answer["confidence"].item() < 0.9 and not answer["unknown"].item()
    mixed = shutil.copytree(flames, tmp_path / "mixed")
    (mixed / "smoke").mkdir()
    for seed in range(8):
        write_flame(mixed / "smoke" / f"{seed}.mkv", ["grey"] * 8, 50 + seed)
    assert ddlearn.fit(mixed, store=tmp_path / "s.zarr").predict(grey).tolist() == ["smoke"]
