"""The real networks, on a few generated clips."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

import ddlearn
from ddlearn.descriptors import CloseUpNet, Dino, MotionNet, XClip
from ddlearn.descriptors.pretrained import _weights
from ddlearn.errors import InputError
from ddlearn.methods.pegasos_settings import PRESETS
from tests.sources.files import encode

pytestmark = pytest.mark.pretrained


def drifting(picture, rows, columns, frames=4, size=(112, 112)):
    moved = (np.roll(picture, (rows * t, columns * t), (0, 1)) for t in range(frames))
    return np.stack([frame[: size[0], : size[1]] for frame in moved])


def as_tensor(images):
    import torch

    pixels = (images / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return torch.tensor(pixels.transpose(0, 3, 1, 2), dtype=torch.float32)


def plainly(kind, name):
    import transformers

    loaded = getattr(transformers, kind).from_pretrained(name, revision=_weights.PINNED[name])
    return loaded.eval().requires_grad_(False)


def unit(vector):
    return np.asarray(vector) / np.linalg.norm(vector)


@pytest.fixture(scope="module")
def noise():
    return np.random.default_rng(0).integers(100, 156, (13, 112, 112), dtype=np.uint8)


def test_motion_net_matches_one_image_at_a_time(noise):
    resnet, descriptor = plainly("ResNetModel", _weights.RESNET), MotionNet(images=10)
    seen = [
        resnet(as_tensor(image[None]), output_hidden_states=True).hidden_states
        for image in descriptor.motion_images(noise)
    ]
    parts = [
        unit(np.mean([pool(stages[stage][0].numpy(), axis=(1, 2)) for stages in seen], axis=0))
        for stage in (2, 3, 4)
        for pool in (np.mean, np.max)
    ]
    np.testing.assert_allclose(descriptor.describe(noise), unit(np.hstack(parts)), atol=1e-4)


def test_dino_matches_the_plain_network(noise):
    pixels = as_tensor(noise[[2, 6, 10], ..., None])
    tokens = plainly("AutoModel", _weights.DINO)(pixels).last_hidden_state.mean(0)
    expected = [unit(tokens[0].numpy()), unit(tokens[1:].mean(0).numpy())]
    np.testing.assert_allclose(Dino().describe(noise), expected, atol=1e-4)


def test_xclip_matches_the_whole_model():
    import torch

    clip = np.random.default_rng(0).integers(256, size=(8, 224, 224, 3), dtype=np.uint8)
    whole = XClip()._network()
    words = _weights.tokenizer(XClip().model, XClip().revision)("fire", return_tensors="pt")
    with torch.inference_mode():
        seen = whole(**words.to(whole.device), pixel_values=as_tensor(clip)[None].to(whole.device))
        read = whole.text_projection(seen.text_model_output[1])
    np.testing.assert_allclose(XClip().describe(clip), seen.video_embeds[0].cpu(), atol=1e-4)
    padded = XClip().describe_texts(["fire", "waves on a beach " * 50])[0]
    np.testing.assert_allclose(padded, unit(read[0].cpu().numpy()), atol=1e-4)


@pytest.mark.parametrize("kind", [MotionNet, CloseUpNet])
def test_motion_is_told_whatever_the_still_background(kind):
    from skimage import data

    def clip(background, rows, columns):
        square = np.pad(np.full((24, 24), 60, np.uint8), 44)
        return background[:112, :112] // 2 + drifting(square, rows, columns)

    clips = clip(data.brick(), 0, 4), clip(data.grass(), 0, 4), clip(data.brick(), 4, 0)
    block = np.stack([kind().describe(frames) for frames in clips])
    distances = kind().distance(block, block)
    assert distances[0, 1] < 0.01 < 0.1 < distances[0, 2]


def small_resnet(folder):
    from transformers import ResNetConfig, ResNetModel

    config = ResNetConfig(embedding_size=8, hidden_sizes=[8, 8, 16], depths=[1, 1, 1])
    ResNetModel(config).save_pretrained(folder)
    return str(folder)


def test_a_folder_is_loaded_once_and_refused_when_its_weights_change(tmp_path, noise):
    first = MotionNet(model=small_resnet(tmp_path))
    before = _weights._network.cache_info().misses
    described = first.describe(noise)
    CloseUpNet(model=str(tmp_path)).describe(noise)
    assert _weights._network.cache_info().misses == before + 1

    second = MotionNet(model=small_resnet(tmp_path))
    assert not np.allclose(second.describe(noise), described)
    with pytest.raises(InputError, match="must not mix"):  # as on a worker that starts later
        _weights._network.__wrapped__(first.model, first.revision, "ResNetModel")


def test_weights_that_are_cut_short_or_of_another_network_are_refused(tmp_path, noise):
    from safetensors.numpy import save_file

    weights = tmp_path / "model.safetensors"
    small_resnet(tmp_path)
    weights.write_bytes(weights.read_bytes()[:-100])
    with pytest.raises(InputError, match="Cannot load the weights"):
        MotionNet(model=str(tmp_path)).describe(noise)
    save_file({"other": np.zeros(3, np.float32)}, weights, {"format": "pt"})
    with pytest.raises(InputError, match="lacks the weights"):
        MotionNet(model=str(tmp_path)).describe(noise)


def test_a_branch_becomes_its_commit():
    assert len(MotionNet(revision="main").revision) == 40


def run(*arguments, **environment):
    command = [sys.executable, "-m", "ddlearn", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


def test_without_the_weights_the_command_says_what_to_do(tmp_path):
    done = run("search", "clips.zarr", "waves", HF_HUB_CACHE=str(tmp_path), HF_HUB_OFFLINE="1")
    assert done.returncode == 1
    assert "copy the cache" in done.stderr and "Traceback" not in done.stderr


def test_search_finds_unlabelled_clips_by_subject_and_by_colour(tmp_path):
    from skimage import data

    pictures = {
        "a cat": data.chelsea()[::2, ::2],
        "an astronaut": data.astronaut()[::3, ::3],
        "plain red": np.full((150, 170, 3), (255, 0, 0), np.uint8),
        "plain green": np.full((150, 170, 3), (0, 130, 0), np.uint8),  # the same grey as the red
    }
    (tmp_path / "pile").mkdir()
    for number, picture in enumerate(pictures.values()):
        encode(tmp_path / f"pile/{number}.mp4", drifting(picture, 0, 1, 8, (144, 160)))
    clips = ddlearn.ingest(tmp_path / "pile", tmp_path / "pile.zarr", colour=True)

    for number, text in enumerate(pictures):
        found = ddlearn.search(clips, text, n=3)
        assert list(found.columns) == ["id", "score"] and len(found) == 3
        assert found["id"][0] == f"{number}.mp4" and found["score"].is_monotonic_decreasing

    done = run("search", tmp_path / "pile.zarr", text, "-n", 3, "--json")
    assert json.loads(done.stdout) == [pytest.approx(row) for row in found.to_dict("records")]
    assert "Describing" not in done.stderr


def test_the_preset_on_workers_saves_a_model_that_answers_alike(tmp_path, client):
    from skimage import data

    def footage(number):
        direction = (0, 2) if number % 2 else (2, 0)
        return drifting(data.gravel()[30 * number :, 30 * number :], *direction, 4, (48, 56))

    labels = ["down", "right"] * 5
    for number, label in enumerate(labels):
        (tmp_path / "clips" / label).mkdir(parents=True, exist_ok=True)
        np.save(tmp_path / f"clips/{label}/{number}.npy", footage(number))
    clips = ddlearn.ingest(tmp_path / "clips", tmp_path / "clips.zarr")
    model = ddlearn.fit(clips, preset="pretrained", client=client)
    model.save(tmp_path / "drift.model")

    new, loaded = [footage(10), footage(11)], ddlearn.load_model(tmp_path / "drift.model")
    assert list(loaded.predict(new)) == ["down", "right"]
    np.testing.assert_allclose(loaded.predict_proba(new), model.predict_proba(new), atol=1e-5)
    assert CloseUpNet(conform=True) in loaded.descriptors


def test_the_peer_sees_what_dino_sees(noise):
    from benchmarks import peer

    clip = noise[:, :50, :60]
    (dino,) = PRESETS["pretrained"].resolve(["dino"])
    expected = dino.describe(clip).ravel()
    np.testing.assert_allclose(peer.features_of_frames(clip), expected, atol=1e-4)
