import errno
import json
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import filelock
import pytest

from ddlearn import StoreError
from ddlearn.parallel import Runner
from ddlearn.store import Lease, Location, Store, files, lease
from tests.processes import NO_METADATA
from tests.toys import ROOT

S3 = pytest.param("s3", marks=pytest.mark.slow)


def _unsupported(*_, **__):
    raise OSError(errno.ENOSYS, "Function not implemented")


@pytest.fixture(autouse=True)
def quick_beats(monkeypatch):
    """A living holder is told by its first beat, and a busy machine cannot miss them all."""
    monkeypatch.setattr(lease, "_BEAT_SECONDS", 0.05)
    monkeypatch.setattr(lease, "_BEATS_TO_MISS", 1200)


@pytest.fixture(params=["disk", "disk without locks", S3])
def place(request, tmp_path, monkeypatch):
    """The URL and options of a place that holds no store yet."""
    if request.param == "s3":
        return f"s3://lab/{tmp_path.name}.zarr", request.getfixturevalue("s3").options
    if request.param == "disk without locks":
        monkeypatch.setattr(filelock.FileLock, "acquire", _unsupported)
    return str(tmp_path / "s.zarr"), {}


@pytest.fixture
def location(place):
    return Store.create(Location(*place)).location


def start_together(location, count):
    """Return what each of `count` runs got: the store, and its lease or its error."""
    barrier = threading.Barrier(count, timeout=120)

    def run(_):
        with ExitStack() as exits:
            barrier.wait()
            store = Store.find(location) or Store.create(location)
            try:
                outcome = exits.enter_context(Lease(location))
            except StoreError as error:
                outcome = error
            barrier.wait()
            if isinstance(outcome, Lease):
                outcome.confirm()
            return store.id, outcome

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(run, range(count)))


@pytest.mark.parametrize("listing_seconds", [0, 0.05])
def test_of_runs_that_start_together_exactly_one_writes(place, monkeypatch, listing_seconds):
    def children(self, key="", quick=Location.children):
        names = quick(self, key)
        time.sleep(listing_seconds)
        return names

    monkeypatch.setattr(Location, "children", children)
    for store in range(1 if place[1] else 3):  # the S3 server takes seconds to settle a race
        location = Location(f"{place[0]}{store}", place[1])
        for _ in ("a new store", "the same again"):
            ids, outcomes = zip(*start_together(location, 4), strict=True)
            errors = [str(outcome) for outcome in outcomes if not isinstance(outcome, Lease)]
            assert set(ids) == {Store.open(location).id}
            assert len(errors) == 3
            assert all("Another run is writing" in error for error in errors)


def test_a_second_writer_is_refused_by_name_until_the_first_ends(location):
    with Lease(location), pytest.raises(StoreError, match=f"writing.*process {os.getpid()} on"):
        Lease(location).__enter__()
    with Lease(location) as second:
        second.confirm()
    assert [name for name in location.children("records/leases") if name.isdigit()] == ["1"]


def test_a_holder_whose_lock_is_not_seen_from_another_machine_is_safe(tmp_path, monkeypatch):
    location = Store.create(Location(tmp_path / "s.zarr")).location
    with Lease(location) as held:
        (tmp_path / "s.zarr/records/leases/lock").unlink()
        monkeypatch.setattr(lease.socket, "gethostname", lambda: "elsewhere")
        with pytest.raises(StoreError, match="Another run is writing"):
            Lease(location).__enter__()
        held.confirm()


@pytest.mark.parametrize("scheme", ["", "memory://"])
def test_a_place_that_cannot_create_in_one_step_still_has_writers_in_turn(
    tmp_path, monkeypatch, scheme
):
    monkeypatch.setattr(files.os, "link", _unsupported)
    monkeypatch.setattr(files, "_SETTLE_SECONDS", 0)
    location = Store.create(Location(f"{scheme}{tmp_path}/s.zarr")).location
    assert not location.create("zarr.json", b"another")
    with Lease(location), pytest.raises(StoreError, match="Another run is writing"):
        Lease(location).__enter__()


def test_a_run_that_was_taken_over_stops_and_leaves_the_new_claim(location):
    rival = json.dumps({"host": "elsewhere", "pid": 1, "id": "theirs"}).encode()
    with Runner() as runner:
        runner.hold(Store.open(location))
        location.write("records/leases/1", rival)
        with pytest.raises(StoreError, match="took over"):
            list(runner.stream("nap", time.sleep, [0.01] * 10_000))
    assert location.read("records/leases/1") == rival


DIE_HOLDING = """
import json, os, sys
from ddlearn.store import Lease, Location
Lease(Location(*json.loads(sys.argv[1]))).__enter__()
os._exit(0)
"""


def test_a_killed_run_lapses(place, location, monkeypatch, request):
    command = [sys.executable, "-c", DIE_HOLDING, json.dumps(place)]
    subprocess.run(command, cwd=ROOT, env=os.environ | NO_METADATA, check=True)
    assert location.read("records/leases/0")
    monkeypatch.setattr(lease, "_BEATS_TO_MISS", 4)
    if request.node.callspec.params["place"] == "disk":
        monkeypatch.setattr(lease.time, "sleep", lambda _: pytest.fail("waited for a beat"))
    with Lease(location) as taken:
        taken.confirm()
