import os
import socket

import dask
import pytest
from distributed import Client, LocalCluster

import ddlearn
from ddlearn import ClusterError
from ddlearn._version import build
from ddlearn.parallel.connection import connect
from tests.toys import Rows, toy_clips


def test_an_unreachable_scheduler(monkeypatch):
    monkeypatch.setattr("ddlearn.parallel.connection._CONNECT_SECONDS", 0.5)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(ClusterError, match=f"Cannot reach a scheduler at {address}"):
            connect(address, None).__enter__()


@pytest.mark.slow
def test_local_workers_keep_freed_memory_unless_the_user_says(monkeypatch):
    monkeypatch.setenv("MALLOC_MMAP_THRESHOLD_", "1000000")
    monkeypatch.setenv("MALLOC_TRIM_THRESHOLD_", "")  # so that what Dask sets is undone
    monkeypatch.delenv("MALLOC_TRIM_THRESHOLD_")
    with connect(None, 1) as client:
        found = [client.submit(os.getenv, f"MALLOC_{n}_THRESHOLD_") for n in ("TRIM", "MMAP")]
        assert client.gather(found) == [str(256 << 20), "1000000"]


def test_a_cluster_with_no_workers(toy_store):
    with (
        LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as empty,
        Client(empty) as client,
        dask.config.set({"ddlearn.worker-wait": 0.3}),
        pytest.raises(ClusterError, match=r"has no workers.*--wait"),
    ):
        ddlearn.distances(toy_store, descriptors=[Rows()], client=client)


def test_workers_with_another_ddlearn(toy_store, client, monkeypatch, request):
    monkeypatch.setattr("ddlearn._version.__version__", "0.0.1")
    request.addfinalizer(build.cache_clear)
    build.cache_clear()
    with pytest.raises(ClusterError, match=r"has ddlearn 0\.0\.1 .*but the worker.*the same"):
        ddlearn.distances(toy_store, descriptors=[Rows()], client=client)


def test_a_store_that_the_workers_cannot_see(tmp_path, client):
    with pytest.raises(ClusterError, match="cannot see the store"):
        ddlearn.ingest(toy_clips(3)[0], f"memory://{tmp_path.name}.zarr", client=client)
