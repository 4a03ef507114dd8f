"""The joint learner through a store, on local threads and on a real cluster."""

import io
import os
import shutil

import numpy as np
import psutil
import pytest
from distributed import Client

import ddlearn
from ddlearn.descriptors import HOGLBP
from ddlearn.errors import InputError
from ddlearn.learn.joint.learner import Learner
from ddlearn.learn.joint.settings import Settings
from ddlearn.learn.joint.shards import MemoryShards
from ddlearn.parallel import resident
from ddlearn.sources.generated import generated_clips, generated_images
from ddlearn.store import Store

SETTINGS = {"n_words": 8, "n_regions": 4, "max_rounds": 4}
PAPER = {"method": "joint", "preset": "paper"}


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    frames, labels = generated_images(per_class=6, size=64, seed=0)
    store = tmp_path_factory.mktemp("joint") / "images.zarr"
    return ddlearn.ingest(frames, store, labels=labels, size=(64, 64))


@pytest.fixture(scope="module", autouse=True)
def several_shards():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(resident, "SHARD_BYTES", 60_000)
        yield


def fit(clips, client=None, descriptors=None, **changes):
    options = {"descriptors": descriptors, "settings": SETTINGS | changes, "client": client}
    return ddlearn.fit(clips, **PAPER, **options)


def words(model):
    return model._predictor.dictionaries[0].words


def after_round(monkeypatch, number, action):
    """Call `action` once, when the checkpoint of that round has been written."""
    put, rounds = Store.put, []

    def watched(store, name, data):
        put(store, name, data)
        rounds.append(name)
        if len(rounds) == number + 1:
            action()

    monkeypatch.setattr(Store, "put", watched)
    return rounds


@pytest.mark.parametrize("penalty", ["spread", pytest.param("norm", marks=pytest.mark.slow)])
def test_the_cluster_matches_threads_and_memory(images, client, penalty):
    changes = {"penalty": penalty, "max_rounds": 2}
    clips = images.select(np.random.default_rng(0).permutation(len(images)))
    on_workers = fit(clips, client, **changes)
    np.testing.assert_allclose(
        words(on_workers), words(fit(clips, **changes)), rtol=1e-5, atol=1e-8
    )
    grids = np.stack([HOGLBP().describe(clips.read(i)) for i in range(len(clips))])
    labels = np.unique(clips.labels, return_inverse=True)[1]
    in_memory = Learner(MemoryShards.of(grids), labels, Settings.pick(on_workers.settings), 0).run()
    assert len(in_memory.energy) > 1
    np.testing.assert_allclose(
        on_workers._predictor.dictionaries[0].energy, in_memory.energy, rtol=1e-3
    )


def test_an_interrupted_fit_goes_on_from_its_last_round(images, monkeypatch):
    whole = fit(images)

    def interrupt():
        raise KeyboardInterrupt

    after_round(monkeypatch, 2, interrupt)
    with pytest.raises(KeyboardInterrupt):
        fit(images)
    assert len(images.store.checkpoints()) == 1
    assert len(words(fit(images, n_words=5))) == 5  # other settings do not take it up
    monkeypatch.setattr(Learner, "_start", lambda _: pytest.fail("started again"))
    np.testing.assert_array_equal(words(fit(images)), words(whole))
    assert not images.store.checkpoints()


@pytest.mark.slow
def test_training_survives_the_loss_of_the_worker_with_most_shards(images, monkeypatch):
    expected = fit(images)
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "set_as_default": False}
    with Client(n_workers=2, threads_per_worker=1, **options) as client:
        lost = []

        def kill():
            held = {
                w: [k for k in keys if "load-patches" in k] for w, keys in client.has_what().items()
            }
            worker = max(held, key=lambda address: len(held[address]))
            lost.extend(held[worker])
            psutil.Process(client.run(os.getpid, workers=[worker])[worker]).kill()

        after_round(monkeypatch, 1, kill)
        np.testing.assert_allclose(
            words(fit(images, client)), words(expected), rtol=1e-5, atol=1e-8
        )
    assert lost


def test_test_items_do_not_reach_training(images):
    train, test = np.arange(0, len(images), 2), np.arange(1, len(images), 2)
    changes = {"patch_sizes": [16, 32]}
    result = ddlearn.evaluate(images, **PAPER, settings=SETTINGS | changes, splits=[(train, test)])
    (outcome,) = result.trials
    frames = [images.read(int(i)) for i in test]
    alone = fit(images.select(train), **changes)
    fixed = fit(images.select(train), fixed_dictionary=True, **changes)
    assert outcome.predicted.tolist() == alone.predict(frames).tolist()
    right = fixed.predict(frames) == images.labels[test]
    assert outcome.baselines["fixed dictionary"].accuracy == right.mean()
    assert outcome.objective[-1] == sum(d.energy[-1] for d in alone._predictor.dictionaries)


def test_a_model_of_clips_predicts_with_the_store_gone(tmp_path):
    frames, labels = generated_clips(per_class=6, shape=(12, 32, 32), seed=0)
    new, truth = generated_clips(per_class=4, shape=(16, 32, 32), seed=1)
    clips = ddlearn.ingest(frames, tmp_path / "clips.zarr", labels=labels)
    model = ddlearn.fit(clips, method="joint", preset="paper", settings={"n_words": 24})
    model.save(tmp_path / "clips.model")
    shutil.rmtree(tmp_path / "clips.zarr")
    loaded = ddlearn.load_model(tmp_path / "clips.model")
    np.testing.assert_array_equal(loaded.predict_proba(list(new)), model.predict_proba(list(new)))
    assert np.mean(np.asarray(loaded.predict(list(new))) == truth) > 0.8


class Blocks:
    """A user's own grid: raw 4 × 4 blocks of pixels."""

    name = "blocks"

    def describe(self, frames):
        rows, columns = frames.shape[1] // 4, frames.shape[2] // 4
        blocks = frames[0].reshape(rows, 4, columns, 4).swapaxes(1, 2)
        return blocks.reshape(rows, columns, 16)


def test_evidence_and_words_point_at_what_tells_the_classes_apart(tmp_path):
    frames = np.random.default_rng(0).integers(100, 140, (16, 1, 32, 32), dtype=np.uint8)
    frames[8:, :, 4:8, 24:28] = 255
    labels = ["$\\plain$"] * 8 + ["$\\spot$"] * 8
    clips = ddlearn.ingest(frames, tmp_path / "spots.zarr", labels=labels, size=(32, 32))
    fitted = fit(clips, descriptors=[Blocks()])
    evidence = fitted.plot_evidence(frames[-1])
    shown = evidence.axes[1].images[1].get_array()
    assert np.abs(np.subtract(np.unravel_index(shown.argmax(), shown.shape), (5.5, 25.5))).max() < 2
    patches = fitted.plot_words(list(frames))
    assert patches.axes[1].images[0].get_array()[:32, :32].max() > 200
    for figure in (evidence, patches, fitted.plot_energy(), fitted.plot_word_use()):
        figure.savefig(io.BytesIO(), dpi=30)  # fails if a label is read as mathematics


class Flat(Blocks):
    def describe(self, frames):
        return frames.ravel()


def test_a_descriptor_that_is_no_grid_is_named_from_the_workers(images, client):
    with pytest.raises(InputError, match=r"'blocks' must give.*rows, columns, features"):
        fit(images, client, [Flat()])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"patch_sizes": 20}, "multiple of 16"),
        ({"patch_sizes": []}, "at least one"),
        ({"mirror": "x"}, "mirror"),
    ],
)
def test_bad_settings_are_named(images, changes, message):
    with pytest.raises(InputError, match=message):
        fit(images, **changes)


@pytest.mark.before_release
def test_a_small_part_of_15_scenes(data, tmp_path):
    for label in ("Bedroom", "Coast", "Forest", "Kitchen", "Street"):
        (tmp_path / "scenes" / label).mkdir(parents=True)
        for file in sorted((data / "scenes15" / "train" / label).glob("*.jpg"))[:50]:
            shutil.copyfile(file, tmp_path / "scenes" / label / file.name)
    clips = ddlearn.ingest(tmp_path / "scenes", tmp_path / "scenes.zarr")
    options = {"method": "joint", "preset": "paper", "splits": "train:25", "trials": 1}
    result = ddlearn.evaluate(clips, settings={"n_words": 50}, **options)
    energy = result.trials[0].objective
    assert len(energy) > 1 and (np.diff(energy) < 0).all()
    assert result.balanced_accuracy > 0.75
