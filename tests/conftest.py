import os
import subprocess
from pathlib import Path

import pytest


def pytest_collection_modifyitems(items):
    """Start the files with slow tests first, so that no worker is left alone with one."""
    slow = {item.path for item in items if item.get_closest_marker("slow")}
    items.sort(key=lambda item: item.path not in slow)


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets."""
    if "DDLEARN_DATA" not in os.environ:
        pytest.skip("needs real data: set DDLEARN_DATA to its folder")
    return Path(os.environ["DDLEARN_DATA"]).resolve()


@pytest.fixture(scope="session")
def traffic(data, tmp_path_factory):
    """The Traffic data set, cropped as in the manual."""
    import ddlearn

    store = tmp_path_factory.mktemp("traffic") / "traffic.zarr"
    return ddlearn.ingest(data / "traffic", store, skip_frames=1, scale=0.25, crop="12,32,48,48")


@pytest.fixture(scope="session")
def cluster():
    """A real cluster of two worker processes."""
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as running:
        yield running


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    """A real S3 server. Give its `options` as storage_options, with a URL in s3://lab."""
    from tests.processes import s3_server

    with s3_server(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def client(cluster):
    from distributed import Client

    with Client(cluster, set_as_default=False) as connected:
        yield connected


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "none", disk]).returncode:
        pytest.skip("needs the right to mount a small disk")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.fixture
def small_tiles():
    import dask

    with dask.config.set({"ddlearn.tile-size": 4}):
        yield


@pytest.fixture
def toy_store(tmp_path):
    """30 generated clips in three classes, ingested from files."""
    import ddlearn
    from tests.toys import toy_clips, write_clips

    return ddlearn.ingest(write_clips(tmp_path / "clips", *toy_clips()), tmp_path / "toy.zarr")
