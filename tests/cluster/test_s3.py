"""A cluster that shares no disk with its client, and a real S3 server. All of it on loopback."""

import json
import os
import signal
import subprocess
from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import pytest
from distributed import Client

import ddlearn
from ddlearn.store import Location
from tests.processes import CREDENTIALS, NO_METADATA, SECRET, free_ports, running
from tests.toys import Rows, run_cli, slow_rows, toy_clips, wait_until

pytestmark = pytest.mark.slow

CROP = ("--skip-frames", 1, "--scale", 0.25, "--crop", "12,32,48,48")
PAPER = ("--preset", "paper", "--splits", "official", "--json")


@pytest.fixture(scope="module")
def remote(tmp_path_factory, data):
    """A scheduler and two workers that have no credentials, and cannot see `data` or `private`."""
    if subprocess.run(["unshare", "--map-root-user", "--mount", "true"]).returncode:
        pytest.skip("needs mount namespaces, to hide files from the workers")
    private, own, logs = (tmp_path_factory.mktemp(name) for name in ("private", "own", "logs"))
    hide = 'for folder in "$1" "$2" "$3"; do mount -t tmpfs none "$folder"; done; '
    blind = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
    blind += [hide + 'mkdir "$3/videos"; shift 3; exec "$@"', "sh", data, private, own]
    (port,) = free_ports(1)
    loopback = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]
    address, log = f"tcp://127.0.0.1:{port}", logs / "log"
    with ExitStack() as stack:
        stack.enter_context(
            running([*blind, "dask", "scheduler", "--port", port, *loopback], log=log)
        )
        for _ in range(2):
            worker = [*blind, "dask", "worker", address, "--nthreads", 1, *loopback]
            stack.enter_context(running(worker, log=log, **NO_METADATA))
        client = stack.enter_context(Client(address, timeout=120, set_as_default=False))
        client.wait_for_workers(2, timeout=120)
        assert not any(client.run(os.path.exists, data / "traffic").values())
        yield SimpleNamespace(address=address, client=client, log=log, private=private, own=own)


@pytest.mark.before_release
def test_traffic_on_s3_matches_the_local_result(s3, remote, data):
    local = remote.private / "t.zarr"
    assert (
        json.loads(run_cli("ingest", data / "traffic", local, *CROP, "--json").stdout)["items"]
        == 254
    )
    expected = json.loads(run_cli("evaluate", local, *PAPER, "--workers", 2).stdout)
    assert expected["accuracy"] >= 0.93

    where = {"storage_options": s3.options, "client": remote.client}
    crop = {"skip_frames": 1, "scale": 0.25, "crop": (12, 32, 48, 48)}
    clips = ddlearn.ingest(data / "traffic", "s3://lab/t.zarr", **crop, **where)
    result = ddlearn.evaluate(clips, preset="paper", splits="official", client=remote.client)
    assert result.accuracy == expected["accuracy"]
    np.testing.assert_allclose(
        ddlearn.distances(clips, preset="paper"), ddlearn.distances(local, preset="paper"), 1e-6
    )
    environment = NO_METADATA | CREDENTIALS | {"AWS_ENDPOINT_URL": s3.options["endpoint_url"]}
    shown = json.loads(run_cli("info", clips.url, "--json", **environment).stdout)
    assert (shown["items"], shown["unfinished"]) == (254, [])

    ddlearn.fit(clips, preset="paper", client=remote.client).save(remote.private / "t.model")
    result.report(remote.private / "t.html")
    written = [(remote.private / name).read_bytes() for name in ("t.model", "t.html")]
    written += s3.files.cat([key for key in s3.files.find("lab") if key.endswith(".json")]).values()
    written += [remote.log.read_bytes(), repr((clips, clips.store, result)).encode()]
    assert not any(SECRET.encode() in content for content in written)


def test_a_users_descriptor_reaches_workers_that_lack_its_file(s3, remote):
    clips = ddlearn.ingest(toy_clips(9)[0], "s3://lab/own.zarr", storage_options=s3.options)
    found = ddlearn.distances(clips, descriptors=[Rows()], client=remote.client)
    assert found.attrs["pairs_computed"] == 36


def test_places_that_only_one_side_sees_are_refused(remote):
    with pytest.raises(ddlearn.ClusterError, match=r"cannot see the store.*s3://"):
        ddlearn.ingest(toy_clips(3)[0], remote.private / "s.zarr", client=remote.client)
    with pytest.raises(ddlearn.ClusterError, match=r"this machine does not.*jupyter lab"):
        ddlearn.ingest(remote.own / "videos", remote.own / "s.zarr", client=remote.client)


def test_wrong_credentials_get_a_message_without_them(s3):
    with pytest.raises(ddlearn.StoreError, match="you have access") as raised:
        ddlearn.open_store("s3://lab/t.zarr", storage_options=s3.options | {"secret": "hunter2"})
    assert "hunter2" not in str(raised.value)


def test_a_server_that_stalls_for_a_while(s3, small_tiles):
    clips = ddlearn.ingest(toy_clips()[0], "s3://lab/away.zarr", storage_options=s3.options)
    job = ddlearn.submit(ddlearn.distances, clips, descriptors=[slow_rows])
    wait_until(lambda: "distance-rows" in job.progress)
    s3.process.send_signal(signal.SIGSTOP)
    try:
        with pytest.raises(TimeoutError):
            job.result(5)
    finally:
        s3.process.send_signal(signal.SIGCONT)
    np.testing.assert_array_equal(job.result(120), ddlearn.distances(clips, descriptors=[Rows()]))


def test_names_that_look_like_patterns_are_deleted_and_no_others(s3):
    places = [Location(f"s3://lab/{name}", s3.options) for name in ("run[1].zarr", "run1.zarr")]
    for place in places:
        for key in "a/1", "a/b/2", "ab", "one":
            place.write(key, b"x")
    for key in "a", "one", "never":
        places[0].delete(key)
    assert [len(place.keys("")) for place in places] == [1, 4]


def test_a_key_that_cannot_be_deleted_is_an_error(s3):
    location = Location("s3://lab/kept.zarr", s3.options)
    location.write("a/1", b"x")

    def refuse(**_):
        raise PermissionError("Access Denied")

    events = location._files._system.s3.meta.events
    events.register("before-call.s3.DeleteObject", refuse)
    try:
        with pytest.raises(ddlearn.StoreError, match="Access Denied"):
            location.delete("a")
    finally:
        events.unregister("before-call.s3.DeleteObject", refuse)


def test_an_empty_folder_from_the_console_can_hold_a_store(s3, monkeypatch):
    s3.files.call_s3("put_object", Bucket="lab", Key="empty.zarr/")
    location = Location("s3://lab/empty.zarr", s3.options)
    with monkeypatch.context() as patch:  # Amazon lists the marker, and SeaweedFS may not
        patch.setattr(location._files._system, "ls", lambda path, **_: [f"{path}/"])
        assert location.children() == []
    frames = toy_clips(3)[0]
    clips = ddlearn.ingest(frames, location.url, storage_options=s3.options)
    np.testing.assert_array_equal(clips.frames, frames)
