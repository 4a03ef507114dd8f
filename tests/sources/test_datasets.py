import csv
import shutil
from collections import Counter

import numpy as np
import pytest
import scipy.io

from ddlearn.errors import InputError
from ddlearn.sources import Preparation, list_source, open_entry
from tests.sources.files import labels_of, noise, write_tree, write_video


def cell(values):
    array = np.empty((1, len(values)), object)
    for index, value in enumerate(values):
        array[0, index] = value
    return array


@pytest.fixture(params=["generated", "real"])
def footage(request):
    """Eight clips of 50 frames of 50 × 50."""
    if request.param == "generated":
        return noise(8, 50, 50, 50)
    video = request.getfixturevalue("data") / "textures/straw/straw.avi"
    frames = open_entry(video).read(Preparation(frames=50)).frames
    return np.stack([frames[:, 100:150, left : left + 50] for left in range(0, 240, 30)])


def write_dyntex(root, clips, labels, field="class"):
    records = []
    for index, (clip, label) in enumerate(zip(clips, labels, strict=True)):
        (root / "imgdb").mkdir(exist_ok=True)
        subv = clip.transpose(1, 2, 0).astype(float if index % 2 else np.uint8)
        scipy.io.savemat(root / f"imgdb/c{index}.mat", {"subv": subv})
        records.append({"filepath": f"imgdb\\c{index}.mat", field: label})
    scipy.io.savemat(root / "dyntex++_info.mat", {"imagemaster": cell(records)})


@pytest.mark.parametrize("labels", [[1, 2] * 4, ["sea", "fire"] * 4])
def test_dyntex(tmp_path, footage, labels):
    footage[1] %= 2  # a dark clip saved as doubles
    write_dyntex(tmp_path, footage, labels)
    listing = list_source(tmp_path)
    assert listing.dataset == "dyntex++"
    assert [entry.label for entry in listing.entries] == labels
    np.testing.assert_array_equal([e.read(Preparation()).frames for e in listing.entries], footage)


def test_dyntex_without_a_class_field_lists_the_others(tmp_path):
    write_dyntex(tmp_path, noise(2, 5, 8, 8), [4.0, 5.0], field="kind")
    with pytest.raises(InputError, match=r"only filepath, kind; .*--label-field"):
        list_source(tmp_path)
    listing = list_source(tmp_path, label_field="kind")
    assert labels_of(listing) == {"imgdb/c0.mat": 4, "imgdb/c1.mat": 5}


def test_a_missing_clip_fails_when_read_so_that_it_can_be_skipped(tmp_path):
    write_dyntex(tmp_path, noise(2, 5, 8, 8), [1, 2])
    (tmp_path / "imgdb/c1.mat").unlink()
    entry = list_source(tmp_path).entries[1]
    assert entry.fingerprint() == "unreadable"
    with pytest.raises(InputError, match=r"c1\.mat: cannot be opened"):
        entry.read(Preparation())


def test_ucla_patches(tmp_path, footage):
    patches = footage[:, :, :48, :48]
    scenes = ["candle"] * 4 + ["plant-a-far"] * 4
    names = [f"ucladb_{scene}_{index}s1" for index, scene in enumerate(scenes)]
    records = [{"num": n, "root": names[n], "class": scenes[n]} for n in range(8)]
    tests = [np.array([fold + 1, fold + 5], np.uint8) for fold in range(4)]
    trains = [np.setdiff1d(np.arange(1, 9), test) for test in tests]
    imgdb = cell(patches.transpose(0, 2, 3, 1).astype(float))
    scipy.io.savemat(tmp_path / "ucla_patches.mat", {"imgdb": imgdb})
    scipy.io.savemat(tmp_path / "ImageMaster.mat", {"imagemaster": cell(records)})
    scipy.io.savemat(tmp_path / "EvalSet.mat", {"trainind": cell(trains), "testind": cell(tests)})
    listing = list_source(tmp_path)
    assert listing.dataset == "ucla"
    assert listing.labellings == {
        "50": scenes,
        "9": ["fire"] * 4 + ["plant"] * 4,
        "8": ["fire"] * 4 + [None] * 4,
    }
    assert listing.splits[3] == (names[:3] + names[4:7], [names[3], names[7]])
    np.testing.assert_array_equal([e.read(Preparation()).frames for e in listing.entries], patches)


def test_ucla_videos_get_the_published_labels(tmp_path, data):
    with (data / "ucla/names.csv").open() as file:
        rows = {row["file"]: row for row in csv.DictReader(file)}
    first, *rest = rows
    write_video(tmp_path / first, noise(3, 16, 16))
    for name in rest:
        shutil.copy(tmp_path / first, tmp_path / name)
    listing = list_source(tmp_path)
    for classes in ("50", "9"):
        published = [rows[entry.id][f"class{classes}"] for entry in listing.entries]
        assert listing.labellings[classes] == published
    assert Counter(listing.labellings["8"])[None] == 108
    assert sorted(id_ for _, test in listing.splits for id_ in test) == sorted(rows)
    for train, test in listing.splits:
        assert (len(train), len({rows[id_]["class50"] for id_ in test})) == (150, 50)


def test_traffic_agrees_with_its_text_twins(data):
    root = data / "traffic"
    listing = list_source(root)
    rows = [line.split() for line in (root / "ImageMaster").read_text().splitlines()[1:]]
    ids = [f"video/{name}.avi" for _, name, _ in rows]
    assert labels_of(listing) == {id_: row[2] for id_, row in zip(ids, rows, strict=True)}
    lines = (root / "EvalSet_test").read_text().splitlines()
    folds = [line.replace(",", " ").split() for line in lines if line and line[0] != "#"]
    assert [test for _, test in listing.splits] == [[ids[int(n)] for n in fold] for fold in folds]
    assert all(sorted(train + test) == sorted(ids) for train, test in listing.splits)
    clip = listing.entries[1].read(Preparation(skip_frames=1, scale=0.25, crop="12,32,48,48"))
    assert clip.frames.shape == (52, 48, 48)


def test_scenes15(data):
    listing = list_source(data / "scenes15")
    assert [len(side) for side in listing.splits[0]] == [1500, 2985]
    assert (listing.kind, len(set(labels_of(listing).values()))) == ("images", 15)


def test_mit67_takes_only_the_listed_images(tmp_path):
    (tmp_path / "TrainImages.txt").write_bytes(b"bar/a b.jpg\r\ngym/c.jpg")
    (tmp_path / "TestImages.txt").write_text("bar/d.jpg")
    with pytest.raises(InputError, match="none of their images"):
        list_source(tmp_path)
    write_tree(tmp_path / "Images", "bar/a b.jpg", "gym/c.jpg", "bar/d.jpg", "bar/unlisted.jpg")
    listing = list_source(tmp_path)
    assert labels_of(listing) == {"bar/a b.jpg": "bar", "bar/d.jpg": "bar", "gym/c.jpg": "gym"}
    assert listing.splits == [(["bar/a b.jpg", "gym/c.jpg"], ["bar/d.jpg"])]
    assert listing.entries[0].read(Preparation()).frames.shape == (1, 16, 16)


def test_caltech101_from_its_folder_or_the_one_above(tmp_path):
    names = ["ant/image_0001.jpg", "ant/image_0002.jpg"]
    root = write_tree(tmp_path / "101_ObjectCategories", *names, "BACKGROUND_Google/tmp")
    for source in (root, tmp_path):
        listing = list_source(source)
        assert (listing.dataset, labels_of(listing)) == ("caltech101", dict.fromkeys(names, "ant"))
