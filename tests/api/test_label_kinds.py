import numpy as np
import pandas as pd
import pytest

import ddlearn
from ddlearn.api.label_kinds import mistaken_kind
from ddlearn.errors import InputError
from tests.toys import ROOT, toy_clips


@pytest.mark.parametrize(
    ("labels", "items", "kind"),
    [
        (["0.5", "1,25", "3e2"], 4, "measurements"),
        ([61, 48, 55], 1, "measurements"),
        (["fire", "fire;smoke"], 4, "lists"),
        (["rain; fog", "sun"], 4, "lists"),
        (["fire", "fire, smoke"], 4, "lists"),
        (range(50), 4, None),
        (["0.0", "1.0"], 4, None),
        (["Paris, France", "C++", "C", "A+"], 4, None),
    ],
)
def test_labels_that_are_not_classes_are_recognised(labels, items, kind):
    message = mistaken_kind(dict.fromkeys(labels, items))
    assert message is None if kind is None else kind in message


@pytest.mark.parametrize("command", [ddlearn.evaluate, ddlearn.fit])
def test_a_column_of_numbers_is_called_what_it_is(command, tmp_path):
    frames, numbers = toy_clips(6)[0], np.linspace(0.1, 0.7, 6)
    with pytest.raises(InputError, match="regression"):
        ddlearn.ingest(frames, tmp_path / "s.zarr", labels=numbers)
    with pytest.raises(InputError, match="regression"):
        command(ddlearn.ingest(frames, tmp_path / "s.zarr", labels=numbers.round(2).astype(str)))


def test_the_manuals_regression_runs_as_written(tmp_path):
    speeds = np.random.default_rng(0).uniform(0.1, 1.0, 20).round(3)
    time, _, x = np.indices((5, 12, 24))
    (tmp_path / "waves").mkdir()
    for number, speed in enumerate(speeds):
        frames = np.uint8(128 + 60 * np.sin((x - speed * time) / 2))
        np.save(tmp_path / f"waves/{number:02}.npy", frames)
    files = [f"{number:02}.npy" for number in range(20)]
    table = pd.DataFrame({"file": files, "label": "wave", "group": [*"abcde"] * 4, "speed": speeds})
    scope = {"ddlearn": ddlearn}
    scope["clips"] = ddlearn.ingest(tmp_path / "waves", tmp_path / "s.zarr", labels=table)

    blocks = (ROOT / "docs/stores.md").read_text("utf-8").split("```")[1::2]
    exec(next(block for block in blocks if "RidgeCV" in block).removeprefix("python"), scope)
    assert np.abs(scope["predicted"] - speeds).mean() < 0.08
