import shutil
import zipfile

import numpy as np
import pytest

import ddlearn
from ddlearn import InputError
from ddlearn.descriptors import HOGLBP
from ddlearn.descriptors.lookup import BUILT_IN, class_named
from ddlearn.model.archive import read_archive, write_archive
from ddlearn.model.descriptors import restore_descriptors, save_descriptor
from tests.toys import Centred, Rows, toy_clips, write_clips


@pytest.fixture
def model(toy_store):
    return ddlearn.fit(toy_store, preset="paper", descriptors=[Rows()])


@pytest.mark.parametrize(
    "options",
    [
        {"preset": "paper", "settings": {"lds_order": 4}},
        {"preset": "paper", "settings": {"lds_order": 4, "classifier": "svm"}},
        {"descriptors": "lbp,phog", "settings": {"weighting": "per_class", "classifier": "auto"}},
        {"method": "joint", "preset": "paper", "settings": {"n_words": 6, "max_rounds": 1}},
    ],
)
def test_a_saved_model_predicts_alike_with_the_store_gone(tmp_path, options):
    frames, labels = ddlearn.generated.clips(per_class=4, shape=(14, 60, 60))
    source = write_clips(tmp_path / "clips", frames[1::4], labels[1::4])
    files = sorted(source.glob("*/*.npy"))
    keep = np.arange(len(frames)) % 4 != 1
    preparation = {"skip_frames": 1, "scale": 0.5, "crop": "center:24x24"}
    clips = ddlearn.ingest(frames[keep], tmp_path / "s.zarr", labels=labels[keep], **preparation)
    model = ddlearn.fit(clips, **options)
    expected = model.predict_proba(ddlearn.ingest(files, tmp_path / "t.zarr", **preparation))
    model.save(tmp_path / "m.model")
    shutil.rmtree(tmp_path / "s.zarr")

    for either in (model, ddlearn.load_model(tmp_path / "m.model")):
        np.testing.assert_allclose(either.predict_proba(files), expected, atol=1e-3)
    with zipfile.ZipFile(tmp_path / "m.model") as archive:
        for name in set(archive.namelist()) - {"model.json"}:
            assert np.load(archive.open(name), allow_pickle=False).dtype != object


def test_every_exported_descriptor_is_listed_under_its_own_name():
    assert all(class_named(name)().name == name for name in BUILT_IN)
    protocols = {"Descriptor", "PatchDescriptor"}
    assert set(BUILT_IN.values()) == set(ddlearn.descriptors.__all__) - protocols


@pytest.mark.parametrize("descriptor", [*(class_named(n)() for n in BUILT_IN), HOGLBP(size=48)])
def test_every_built_in_descriptor_is_restored_by_itself(tmp_path, descriptor):
    write_archive(tmp_path / "m.model", save_descriptor(descriptor, (30, 50, 50)))
    (restored,) = restore_descriptors([read_archive(tmp_path / "m.model")], [], (30, 50, 50))
    assert restored == descriptor


def test_a_users_descriptor_comes_back_with_what_it_learned(tmp_path, toy_store):
    path, (frames, labels) = tmp_path / "m.model", toy_clips(6, seed=5)
    ddlearn.fit(toy_store, descriptors=[Centred()]).save(path)
    assert ddlearn.load_model(path, descriptors=[Centred()]).predict(frames).tolist() == [*labels]
    with pytest.raises(InputError, match="your descriptor 'rows'"):
        ddlearn.load_model(path)
    with pytest.raises(InputError, match="other values than it did in training"):
        ddlearn.load_model(path, descriptors=[Rows()])


class Careless(Rows):
    """Works in place, and does not mark what it learns."""

    def fit(self, clips):
        self.scale = float(clips[0].mean())

    def distance(self, query, reference):
        query /= self.scale
        reference /= self.scale
        return super().distance(query, reference)


def test_a_careless_descriptor_cannot_spoil_its_model(tmp_path, toy_store):
    mine, (frames, labels) = Careless(), toy_clips(6, seed=5)
    model = ddlearn.fit(toy_store, descriptors=[mine])
    mine.name = "changed"
    assert model.predict(frames).tolist() == [*labels]
    model.save(tmp_path / "m.model")
    loaded = ddlearn.load_model(tmp_path / "m.model", descriptors=Careless())
    np.testing.assert_array_equal(loaded.predict_proba(frames), model.predict_proba(frames))


def test_a_model_ignores_another_store_in_the_place_of_its_own(toy_store, model):
    shutil.rmtree(toy_store.url)
    frames, labels = toy_clips(seed=3)
    assert model.predict(ddlearn.ingest(frames, toy_store.url)).tolist() == [*labels]


def test_workers_judge_files_stores_and_windows(tmp_path, toy_store, model, client):
    earlier = {event["key"] for event in client.get_task_stream()}  # other tests share the cluster

    def tasks(stage):
        keys = {event["key"] for event in client.get_task_stream()} - earlier
        return sum(key.startswith(stage) for key in keys)

    files = sorted((tmp_path / "clips").glob("*/?.npy"))
    assert model.predict(files, client=client).tolist() == [file.parent.name for file in files]
    assert (for_files := tasks("predict")) > 0
    assert model.predict(toy_store, client=client).tolist() == toy_store.labels.tolist()
    assert tasks("predict") > for_files
    found = model.scan(np.concatenate(toy_clips(3)[0]), client=client)
    assert (found["label"].values.ravel().tolist(), tasks("scan")) == (["dark", "grey", "light"], 3)


def test_a_damaged_model_is_refused_and_another_file_never_overwritten(tmp_path, model):
    path = tmp_path / "m.model"
    model.save(path)
    whole = path.read_bytes()
    middle = whole.rindex(b"\x93NUMPY") + 140
    for damaged in (whole[:-99], whole[:middle] + b"\xff" + whole[middle + 1 :], b"my notes"):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="not a ddlearn model, or is damaged"):
            ddlearn.load_model(path, descriptors=[Rows()])
    with pytest.raises(InputError, match="not a ddlearn model"):
        model.save(path)
    assert path.read_bytes() == b"my notes"


def arrays_in(value, path=()):
    if isinstance(value, np.ndarray):
        yield path
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from arrays_in(item, (*path, key))


@pytest.mark.parametrize(
    "options",
    [
        {"preset": "paper", "descriptors": "lbp,jet", "settings": {"classifier": "svm"}},
        {"preset": "paper", "descriptors": "lbp,jet", "settings": {"classifier": "logistic"}},
        {"method": "joint", "preset": "paper", "settings": {"n_words": 4, "max_rounds": 1}},
        {"preset": "best"},
    ],
)
def test_a_model_whose_arrays_disagree_is_refused(tmp_path, options):
    frames, labels = toy_clips(9, (6, 16, 16))
    path = tmp_path / "m.model"
    ddlearn.fit(ddlearn.ingest(frames, tmp_path / "s.zarr", labels=labels), **options).save(path)
    history = ("objective", "energy_0", "usual")  # of any length
    paths = [at for at in arrays_in(read_archive(path)) if at[-1] not in history]
    for *outer, last in paths:
        saved = holder = read_archive(path)
        for key in outer:
            holder = holder[key]
        holder[last] = holder[last][..., :-1]
        write_archive(tmp_path / "bad.model", saved)
        with pytest.raises(InputError, match=r"damaged|disagree"):
            ddlearn.load_model(tmp_path / "bad.model").predict_table(frames[0])
            pytest.fail(f"{outer} {last} was cut short unnoticed")
    assert len(paths) > 5


def test_a_colour_array_is_one_input(tmp_path, model):
    frames, labels = toy_clips()
    assert model.predict(frames[2][..., None].repeat(3, axis=3)).tolist() == ["light"]
    images = ddlearn.ingest(frames[:, 0], tmp_path / "i.zarr", labels=labels, size=8)
    of_images = ddlearn.fit(images, preset="paper", descriptors=[Rows()])
    coloured = frames[:3, 0, :, :, None].repeat(3, axis=3)
    assert of_images.predict(coloured[1]).tolist() == ["grey"]
    assert of_images.predict(coloured).tolist() == ["dark", "grey", "light"]


class Wiping:
    name = "wiping"

    def describe(self, frames):
        grid = frames[:2, :, :, None].copy()
        frames[:] = 0
        return grid


def test_a_users_patches_cannot_spoil_the_callers_array(toy_store):
    settings = {"n_words": 3, "n_regions": 2, "max_rounds": 1}
    model = ddlearn.fit(toy_store, method="joint", descriptors=[Wiping()], settings=settings)
    frames, _ = toy_clips(3)
    model.predict(frames)
    model.scan(frames[0])
    np.testing.assert_array_equal(frames, toy_clips(3)[0])


def test_the_nearest_neighbour_is_the_answer_under_per_class_weights(tmp_path):
    frames, labels = ddlearn.generated.clips(per_class=7, shape=(6, 14, 14))
    seen = np.arange(len(frames)) % 7 < 3
    clips = ddlearn.ingest(frames[seen], tmp_path / "s.zarr", labels=labels[seen])
    options = {"descriptors": "lbp,phog", "settings": {"weighting": "per_class"}}
    model = ddlearn.fit(clips, preset="paper", **options)
    nearest = [model.neighbors(clip, n=1)["label"].item() for clip in frames[~seen]]
    assert nearest == model.predict(frames[~seen]).tolist()


def test_one_input_or_none_and_the_wrong_size(model):
    assert model.predict(toy_clips(2)[0][1]).tolist() == ["grey"]
    assert model.predict([]).shape == (0,)
    with pytest.raises(InputError, match=r"9 × 8 once prepared.*scan"):
        model.predict([np.zeros((6, 9, 8), np.uint8)])


def test_scan_finds_where_and_when_a_class_begins(model):
    rng = np.random.default_rng(0)
    video = rng.integers(40, 130, (20, 16, 20), np.uint8)
    video[12:, 8:, :8] += 120
    found = model.scan(video)
    assert [found[axis].values.tolist() for axis in ("time", "y", "x")] == [
        [0, 6, 12, 14],
        [0, 8],
        [0, 8, 12],
    ]
    assert np.argwhere(found["label"].values != "dark").tolist() == [[2, 1, 0], [3, 1, 0]]
    with pytest.raises(InputError, match="has 3 frames"):
        model.scan(video[:3])


def test_a_model_of_cut_clips_judges_whole_videos_and_cut_clips(tmp_path):
    videos, labels = toy_clips(6, (20, 32, 32))
    options = {"per_class": 4, "clip_size": 8, "candidates": 12}
    clips = ddlearn.compile_clips(videos, tmp_path / "s.zarr", labels=labels, **options)
    model = ddlearn.fit(clips, descriptors=[Rows()])
    assert model.predict(toy_clips(3, (30, 40, 48), seed=1)[0]).tolist() == [*labels[:3]]
    assert model.neighbors(clips.read(5), n=1)["id"].item() == clips.ids[5]


@pytest.mark.parametrize("settings", [{}, {"classifier": "knn"}])
def test_evaluate_and_predict_agree_on_clips_longer_than_in_training(tmp_path, settings):
    frames, labels = toy_clips(12)
    # Most windows of these are dark, and their mean brightness is grey.
    long = [np.concatenate([frames[n], frames[n + 3], frames[2]]) for n in (0, 3)]
    clips = ddlearn.ingest([*frames, *long], tmp_path / "s.zarr", labels=[*labels, "dark", "dark"])
    options, (train, test) = (
        {"descriptors": [Rows()], "settings": settings},
        np.split(np.arange(14), [9]),
    )
    (trial,) = ddlearn.evaluate(clips, splits=[(train, test)], **options).trials
    model = ddlearn.fit(clips[train], **options)
    assert trial.predicted.tolist() == model.predict(clips[test]).tolist()
    assert trial.accuracy == 1
    np.testing.assert_allclose(trial.probabilities, model.predict_proba(clips[test]), atol=1e-5)


def test_a_group_gets_the_mean_of_its_files(tmp_path, toy_store, model, capsys):
    files = model.predict_table(tmp_path / "clips")
    folders = model.predict_table(tmp_path / "clips", group_by="folder")
    assert folders.values[:, [0, 1, 4]].tolist() == [
        [str(tmp_path / "clips" / label), label, 10] for label in model.classes
    ]
    table = tmp_path / "patients.csv"
    table.write_text("file,Ward\ndark/0.npy,east\n3.npy,east\nlight/2.npy,east\n1.npy,west\n")
    chosen = [tmp_path / "clips" / id_ for id_ in toy_store.ids if int(id_[:-4].split("/")[1]) < 5]
    east, west, lone = model.predict_records(chosen, group_by="ward", labels=table)
    assert [(one["group"], one["label"], one["files"]) for one in (east, west, lone)] == [
        ("east", "dark", 3),
        ("west", "grey", 1),
        (str(chosen[3]), "grey", 1),
    ]
    members = files[files["file"].str.contains(r"\b[023]\.npy")]
    assert east["confidence"] == pytest.approx(members["p_dark"].mean())
    assert "stand alone" in capsys.readouterr().err
    store = ddlearn.ingest(chosen, tmp_path / "g.zarr", groups=[*"aabba"])
    assert model.predict_table(store, group_by="group")["files"].tolist() == [3, 2]
    with pytest.raises(InputError, match="No input has a 'ward'"):
        model.predict_table(chosen, group_by="ward")
