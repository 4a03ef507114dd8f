import numpy as np
import pytest

import ddlearn
from ddlearn.errors import InputError


def footage(length, flicker=None, seed=0):
    """Faint noise, with a patch at the top right that flickers in the frames `flicker`."""
    rng = np.random.default_rng(seed)
    frames = rng.integers(98, 102, (length, 20, 30), np.uint8)
    if flicker:
        frames[flicker, 2:6, 24:28] = rng.integers(0, 256, frames[flicker, :4, :4].shape)
    return frames


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    frames = np.array([footage(10, slice(None) if n % 2 else None, n) for n in range(8)])
    store = tmp_path_factory.mktemp("explain") / "s.zarr"
    clips = ddlearn.ingest(frames, store, labels=["calm", "flicker"] * 4)
    return ddlearn.fit(clips, descriptors=["change"])


def test_the_picture_shows_when_and_where_the_event_was(model):
    figure = model.explain(footage(50, slice(20, 50), seed=9))
    assert "flicker" in figure.get_suptitle()
    scores = figure.axes[-1].lines[0].get_ydata()
    assert max(scores[:4]) < 0.5 < min(scores[4:])
    for panel in figure.axes[:3]:
        evidence = panel.images[1].get_array()
        row, column = np.unravel_index(evidence.argmax(), evidence.shape)
        assert row < 8
        assert column >= 22


def test_each_answer_gets_a_picture_of_its_own(model, tmp_path):
    inputs = [footage(1), footage(4, slice(None))]
    model.predict_records(inputs, explain=tmp_path / "why")
    assert sorted(path.name for path in tmp_path.glob("why/*")) == [
        "1-array_0.png",
        "2-array_1.png",
    ]
    with pytest.raises(InputError, match="Name a folder"):
        model.predict_records(inputs, explain=tmp_path / "why.png")
