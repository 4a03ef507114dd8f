import numpy as np

from ddlearn.cells.descriptors import DESCRIPTORS


def assert_finds(events, truth):
    """Each true event has one alarm, of its label and with its middle in the true box."""
    assert events["label"].tolist() == truth["label"].tolist()
    for found, true in zip(events.itertuples(), truth.itertuples(), strict=True):
        assert_near(found, true)


def assert_near(found, true, leeway=8):
    assert found.start < true.end and true.start < found.end
    assert -leeway <= found.x + found.width / 2 - true.x <= true.width + leeway
    assert -leeway <= found.y + found.height / 2 - true.y <= true.height + leeway


def assert_same_cells(first, second, file):
    ours, theirs = first.cells(file), second.cells(file)
    for name in (*DESCRIPTORS, "activity", "checksum", "time"):
        np.testing.assert_array_equal(ours[name].values, theirs[name].values, name)
