"""Programs written for a release keep working, and its models keep their answers."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import ddlearn
from tests.release import record


@pytest.fixture(scope="module", params=["0.1", "0.2", "0.3"])
def release(request):
    return request.param


@pytest.fixture(scope="module")
def folder(release, tmp_path_factory):
    unpacked = tmp_path_factory.mktemp("release")
    shutil.unpack_archive(Path(__file__).with_name(f"{release}.zip"), unpacked)
    return unpacked


@pytest.fixture(scope="module")
def released(folder):
    return json.loads((folder / "record.json").read_text())


@pytest.fixture(scope="module")
def clips(folder):
    return ddlearn.ingest(folder / "videos", folder / "clips.zarr", **record.PREPARATION)


def test_every_name_and_parameter_is_kept(released):
    today = record.names()
    assert released["names"].keys() <= today.keys()
    for name, old in released["names"].items():
        if old is not None:
            required = {parameter[0] for parameter in old if parameter[2] is None}
            # A parameter that was required may gain a default.
            now = [[n, k, None if n in required else default] for n, k, default in today[name]]
            added = [parameter for parameter in now if parameter not in old]
            assert [parameter for parameter in now if parameter in old] == old, name
            assert all(k == "KEYWORD_ONLY" and default for _, k, default in added), name


def test_every_flag_is_kept_with_its_default(released):
    assert released["flags"].items() <= record.flags().items()


def test_descriptor_keys_are_kept(released):
    assert released["keys"].items() <= record.keys().items()


def test_every_json_key_is_kept(folder, released, tmp_path):
    assert set(released["json_keys"]) <= set(record.json_keys(folder / "videos", tmp_path))


def test_videos_give_the_same_frames(clips, released):
    assert clips.frames.values.sum(axis=(2, 3)).tolist() == released["frame_sums"]


@pytest.mark.parametrize("kind", record.MODELS)
def test_saved_models_and_frozen_presets_keep_their_answers(release, folder, clips, released, kind):
    files, expected = sorted(folder.glob("videos/*/*")), released["confidences"][kind]
    saved = ddlearn.load_model(folder / f"{kind}.model")
    np.testing.assert_allclose(saved.predict_proba(files), expected, atol=1e-3)
    if kind != "best" or release == "0.1":  # a later best may improve
        frozen = {"preset": "best-0.1"} if kind == "best" else record.MODELS[kind]
        fresh = ddlearn.fit(clips.select([0, 1, 2, 4, 5, 6]), **frozen)
        np.testing.assert_allclose(fresh.predict_proba(files), expected, atol=1e-2)
