import os

import numpy as np
import pytest

from ddlearn import limits
from ddlearn.errors import InputError
from ddlearn.sources import Preparation, list_source, open_entry
from tests.sources.files import labels_of, write_tree


def test_class_folders_with_strays(tmp_path):
    items = ["fire/deep/er/x.npy", "fire/v9.avi", "fire/v10.AVI", "fume\u0301e noire/a b.avi"]
    hidden = [".DS_Store", "fire/._v9.txt", "fire/Thumbs.db", "__MACOSX/fire/v9.avi"]
    others = ["fire/notes.txt", "fire/thumbnail.jpg", "loose.avi"]
    (write_tree(tmp_path, *items, *hidden, *others) / "empty").mkdir()
    listing = list_source(tmp_path)
    assert list(labels_of(listing).items()) == [
        ("fire/v9.avi", "fire"),
        ("fire/v10.AVI", "fire"),
        ("fire/deep/er/x.npy", "fire"),
        ("fumée noire/a b.avi", "fumée noire"),
    ]
    notes = " ".join(listing.notes)
    assert all(name in notes for name in [*others, "empty"])
    assert not any(name in notes for name in hidden)
    assert listing.resolve(Preparation()) == Preparation()


def test_links_are_followed_but_not_in_circles(tmp_path):
    write_tree(tmp_path, "elsewhere/a.avi", "root/sea/b.avi")
    (tmp_path / "root/fire").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "root/sea/loop").symlink_to(tmp_path / "root")
    assert labels_of(list_source(tmp_path / "root")) == {"fire/a.avi": "fire", "sea/b.avi": "sea"}


def test_numbered_images_inside_a_class_are_a_clip_unless_told(tmp_path):
    write_tree(tmp_path, "fire/one/f1.png", "fire/one/f2.png", "fire/one/preview.png")
    listing = list_source(tmp_path)
    assert (listing.kind, labels_of(listing)) == ("clips", {"fire/one": "fire"})
    assert len(listing.entries[0].read(Preparation()).frames) == 2
    listing = list_source(tmp_path, image_folders="classes")
    assert (listing.kind, len(listing.entries)) == ("images", 3)


def test_images_in_a_class_folder_are_items_unless_told(tmp_path):
    write_tree(tmp_path, "sea/1.png", "sea/2.JPG", "sea/3.gif", "sky/1.png")
    listing = list_source(tmp_path)
    assert (listing.kind, len(listing.entries)) == ("images", 4)
    assert listing.resolve(Preparation()).size == (300, 300)
    assert listing.resolve(Preparation(scale=1)).size is None
    (tmp_path / "sea/3.gif").unlink()
    listing = list_source(tmp_path, image_folders="clips", labels=["a", "b"])
    assert labels_of(listing) == {"sea": "a", "sky": "b"}


def test_train_and_test_folders_are_the_official_split(tmp_path):
    names = ["Train/a/1.png", "Train/a/2.png", "test/a/1.png", "val/b/1.png"]
    listing = list_source(write_tree(tmp_path, *names))
    assert labels_of(listing) == dict(zip(names, "aaab", strict=True))
    assert listing.splits == [(names[:2], names[2:3])]
    assert "val" in listing.notes[0]


def test_a_folder_above_the_classes_is_pointed_out(tmp_path):
    listing = list_source(write_tree(tmp_path, "data/a/1.avi", "data/b/1.avi"))
    assert listing.notes[0].endswith(f"give {tmp_path / 'data'}")


def test_a_class_may_be_called_train(tmp_path):
    listing = list_source(write_tree(tmp_path, "train/a.avi", "car/a.avi"))
    assert labels_of(listing) == {"car/a.avi": "car", "train/a.avi": "train"}


def test_a_list_of_files_is_named_from_their_shared_folder(tmp_path):
    write_tree(tmp_path, "a/x.avi", "b/x.avi")
    paths = np.array([str(path) for path in sorted(tmp_path.glob("*/*"))])
    listing = list_source(paths, labels=[1, 2], groups=["g", "h"])
    assert labels_of(listing) == {"a/x.avi": 1, "b/x.avi": 2}
    assert listing.entries[1].group == "h"


@pytest.mark.parametrize(
    ("name", "message"),
    [("missing", "No such file"), ("notes", "holds no videos"), ("notes/a.txt", "is not a video")],
)
def test_a_path_that_holds_something_else(tmp_path, name, message):
    write_tree(tmp_path, "notes/a.txt")
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        list_source(tmp_path / name)


def test_folders_may_lie_only_so_deep(tmp_path):
    write_tree(tmp_path, "a/" * limits.MAX_FOLDER_DEPTH + "clip.npy")
    assert len(list_source(tmp_path).entries) == 1
    (tmp_path / ("a/" * (limits.MAX_FOLDER_DEPTH + 1))).mkdir()
    with pytest.raises(InputError, match=f"{tmp_path.name} passes the limit of 100 folders"):
        list_source(tmp_path)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no named pipes here")
@pytest.mark.parametrize("name", ["a.mp4", "a.png", "a.tif", "a.npy", "a.mat", "a.dcm"])
def test_a_named_pipe_is_refused_without_waiting_for_it(tmp_path, name):
    for pipe in (name, "feed"):
        os.mkfifo(tmp_path / pipe)
        for use in (list_source, open_entry):
            with pytest.raises(InputError, match=f"{pipe}: is a pipe.*ddlearn watch"):
                use(tmp_path / pipe)
    (entry,) = list_source(tmp_path).entries
    assert (entry.fingerprint(), entry.size()) == ("unreadable", None)
    with pytest.raises(InputError, match=f"{name}: is a pipe"):
        entry.read(Preparation())
