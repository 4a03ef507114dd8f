import numpy as np
import pytest

import ddlearn
from ddlearn.api.label_kinds import mistaken_kind
from ddlearn.errors import InputError
from tests.toys import toy_clips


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
