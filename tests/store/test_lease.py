import json

import pytest

from ddlearn import StoreError
from ddlearn.store import Lease, lease


@pytest.fixture(autouse=True)
def quick_beats(monkeypatch):
    monkeypatch.setattr(lease, "_BEAT_SECONDS", 0.05)
    monkeypatch.setattr(lease, "_BEATS_TO_MISS", 40)


def test_a_second_writer_is_refused_until_the_first_ends(toy_store):
    location = toy_store.store.location
    with Lease(location), pytest.raises(StoreError, match="Another run is writing"):
        Lease(location).__enter__()
    with Lease(location) as second:
        second.confirm()


def test_a_silent_holder_on_another_machine_is_taken_over(toy_store):
    location = toy_store.store.location
    stalled = Lease(location)
    location.write(stalled.key, json.dumps({"host": "elsewhere", "boot": 0, "pid": 1}).encode())
    with Lease(location), pytest.raises(StoreError, match="took over"):
        stalled.confirm()
