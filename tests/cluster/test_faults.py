"""Faults caused for real. After each, the same command gives the same numbers."""

import json
import os
import shutil
import signal
import time
from functools import partial
from pathlib import Path

import cv2
import dask
import numpy as np
import pytest
from distributed import Client, LocalCluster

import ddlearn
from ddlearn.parallel import Runner
from ddlearn.store import Location, Store
from tests.toys import (
    chunk_files,
    naive_distances,
    run_cli,
    slow_rows,
    start_cli,
    toy_clips,
    wait_until,
)

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("small_tiles")]

LOOPBACK = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
SMALL_TILES = {"DASK_DDLEARN__TILE_SIZE": "3"}
SLOW = ("--descriptors", "tests.toys:slow_rows", "--json")


def wait_for_tiles(store, count=4):
    wait_until(lambda: len(chunk_files(store, "distances/*/distance/c/*/*")) >= count)


def assert_right(clips):
    found = ddlearn.distances(clips, descriptors=[slow_rows])
    assert found.attrs["pairs_computed"] == 0
    frames = clips.frames.values
    expected = naive_distances(type(slow_rows)(), frames, frames)
    np.testing.assert_allclose(found[:, :, 0], expected, rtol=1e-6)
    assert not ddlearn.info(clips).unfinished


def assert_resumes(clips):
    (matrix,) = json.loads(run_cli("info", clips.url, "--json").stdout)["distances"]
    assert 0 < matrix["done"] < matrix["total"]
    again = json.loads(run_cli("distances", clips.url, *SLOW).stdout)
    assert (again["pairs_reused"], again["pairs_computed"]) == (
        matrix["done"],
        435 - matrix["done"],
    )
    assert_right(clips)


def kill_a_worker(client):
    os.kill(next(iter(client.run(os.getpid).values())), signal.SIGKILL)


def test_a_killed_worker(toy_store):
    with LocalCluster(n_workers=2, **LOOPBACK) as cluster, Client(cluster) as client:
        job = ddlearn.submit(ddlearn.distances, toy_store, descriptors=[slow_rows])
        wait_for_tiles(toy_store.url)
        kill_a_worker(client)
        assert job.status == "running"
        job.result(120)
    assert_right(toy_store)


def test_workers_that_join_late(toy_store, capsys):
    with LocalCluster(n_workers=0, **LOOPBACK) as cluster, Client(cluster) as client:
        job = ddlearn.submit(ddlearn.distances, toy_store, descriptors=[slow_rows])
        wait_until(lambda: "Waiting for a worker" in job.progress)
        cluster.scale(1)
        wait_for_tiles(toy_store.url, 1)
        cluster.scale(2)
        job.result(120)
        client.wait_for_workers(2)
    assert "no workers yet" in capsys.readouterr().err
    assert_right(toy_store)


def test_losing_every_worker_ends_the_run_ready_to_resume(toy_store, capsys):
    with (
        LocalCluster(n_workers=1, **LOOPBACK) as cluster,
        Client(cluster) as client,
        dask.config.set({"ddlearn.worker-wait": 1}),
    ):
        job = ddlearn.submit(ddlearn.distances, toy_store, descriptors=[slow_rows])
        wait_for_tiles(toy_store.url)
        cluster.sync(cluster.workers[0].close)  # the cluster still plans on this worker
        with pytest.raises(ddlearn.ClusterError, match=r"lost all its workers.*same command"):
            job.result(60)
        wait_until(lambda: not client.who_has() and not cluster.scheduler.tasks)
    assert "lost all its workers. Waiting up to 1 s" in capsys.readouterr().err
    assert not any(claim.read_bytes() for claim in chunk_files(toy_store.url, "records/leases/*"))
    assert_resumes(toy_store)


def test_a_large_function_outlives_the_only_worker():
    def weigh(table, _):
        time.sleep(0.1)
        return os.getpid(), table.sum()

    with (
        LocalCluster(n_workers=1, **LOOPBACK) as cluster,
        Client(cluster),
        dask.config.set({"ddlearn.worker-wait": 120}),
        Runner() as runner,
    ):
        results = runner.stream("weigh", partial(weigh, np.ones(1 << 21)), range(12))
        first, _ = next(results)
        os.kill(first, signal.SIGKILL)
        pids, sums = zip(*results, strict=True)
    assert sums == (1 << 21,) * 11
    assert pids[-1] != first


@pytest.mark.parametrize(
    "where", [(), pytest.param(("--workers", 2), marks=pytest.mark.before_release)]
)
def test_ctrl_c(toy_store, where):
    process = start_cli("distances", toy_store.url, *SLOW, *where, **SMALL_TILES)
    wait_for_tiles(toy_store.url)
    process.send_signal(signal.SIGINT)
    _, stderr = process.communicate(timeout=60)
    assert process.returncode == 130
    assert "Interrupted" in stderr
    assert "Traceback" not in stderr
    assert_resumes(toy_store)


def test_a_killed_driver(toy_store):
    process = start_cli("distances", toy_store.url, *SLOW, **SMALL_TILES)
    wait_for_tiles(toy_store.url)
    process.kill()
    process.communicate()
    assert_resumes(toy_store)


def test_a_cancelled_job(toy_store):
    job = ddlearn.submit(ddlearn.distances, toy_store, descriptors=[slow_rows])
    wait_for_tiles(toy_store.url)
    job.cancel()
    assert job.status == "cancelled"
    with pytest.raises(ddlearn.CancelledError):
        job.result()
    assert_resumes(toy_store)


def test_a_store_that_is_away(tmp_path, toy_store):
    job = ddlearn.submit(ddlearn.distances, toy_store, descriptors=[slow_rows])
    wait_for_tiles(toy_store.url)
    Path(toy_store.url).rename(tmp_path / "away")
    with pytest.raises(ddlearn.StoreError, match="same command again"):
        job.result(60)
    assert not Path(toy_store.url).exists()
    (tmp_path / "away").rename(toy_store.url)
    assert_resumes(toy_store)


def test_two_runs_on_one_store(toy_store):
    first = start_cli("distances", toy_store.url, *SLOW, DASK_DDLEARN__TILE_SIZE="1")
    wait_for_tiles(toy_store.url, 1)
    with pytest.raises(ddlearn.StoreError, match=f"Another run is writing.*{first.pid}"):
        ddlearn.distances(toy_store, descriptors=[slow_rows])
    first.communicate(timeout=120)
    assert first.returncode == 0
    assert_right(toy_store)


def fill(disk, leave=0):
    (disk / "ballast").write_bytes(bytes(shutil.disk_usage(disk).free - leave))


def test_a_disk_that_fills(small_disk):
    frames, labels = toy_clips()
    store = small_disk / "s.zarr"
    fill(small_disk, leave=20 * 4096)  # the plan fits, but each small file takes a whole page
    with pytest.raises(ddlearn.StoreError, match="is full"):
        ddlearn.ingest(frames, store, labels=labels)
    (small_disk / "ballast").unlink()
    clips = ddlearn.ingest(frames, store, labels=labels)
    np.testing.assert_array_equal(clips.frames, frames)

    fill(small_disk, leave=30 * 4096)
    with pytest.raises(ddlearn.StoreError, match="is full"):
        ddlearn.distances(clips, descriptors=[slow_rows])
    (small_disk / "ballast").unlink()
    assert_resumes(clips)


def test_work_that_cannot_fit_is_refused_at_once(small_disk, tmp_path):
    clips = ddlearn.ingest(toy_clips(600, (2, 2, 2))[0], small_disk / "s.zarr")
    fill(small_disk, leave=1 << 19)
    with pytest.raises(ddlearn.StoreError, match=r"needs about 1\.4 MB"):
        ddlearn.distances(clips, descriptors=[slow_rows])
    assert not chunk_files(clips.url, "distances/**/*")


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    """Seven generated videos under 420 names, which take some seconds to decode."""
    folder = tmp_path_factory.mktemp("videos")
    for seed in range(7):
        path = str(folder / f"{seed}.avi")
        writer = cv2.VideoWriter(path, cv2.VideoWriter.fourcc(*"MJPG"), 25, (320, 240), False)
        for frame in toy_clips(1, (20, 240, 320), seed)[0][0]:
            writer.write(frame)
        writer.release()
    (folder / "all" / "noise").mkdir(parents=True)
    for number in range(420):
        os.link(folder / f"{number % 7}.avi", folder / "all" / "noise" / f"{number}.avi")
    files = [folder / f"{seed}.avi" for seed in range(7)]
    expected = ddlearn.ingest(files, folder / "seven.zarr", size=(12, 16)).frames.values
    return folder / "all", np.tile(expected, (60, 1, 1, 1))


def decoded(path):
    if not (path / "records/catalog/zarr.json").exists():
        return []
    return Store.open(Location(path)).catalog().slots("decoded")


@pytest.mark.parametrize(
    ("sent", "append"),
    [(signal.SIGKILL, True), pytest.param(signal.SIGINT, False, marks=pytest.mark.before_release)],
)
def test_an_interrupted_ingest(tmp_path, videos, sent, append):
    (source, expected), store = videos, tmp_path / "s.zarr"
    if append:
        ddlearn.ingest(expected[:3], store, size=(12, 16))
    command = ("ingest", source, store, "--size", "12x16", *["--append"] * append)
    process = start_cli(*command)
    wait_until(lambda: decoded(store))
    process.send_signal(sent)
    process.communicate(timeout=60)
    inventory, done = ddlearn.info(store), len(decoded(store))
    assert inventory.items == 3 * append
    assert "ingest is unfinished" in inventory.unfinished[0]

    assert f"Decoding {420 - done} items" in run_cli(*command).stderr
    np.testing.assert_array_equal(ddlearn.open_store(store).frames[3 * append :], expected)


@pytest.mark.before_release
def test_a_worker_killed_during_ingest(tmp_path, videos):
    (source, expected), store = videos, tmp_path / "s.zarr"
    with LocalCluster(n_workers=2, **LOOPBACK) as cluster, Client(cluster) as client:
        job = ddlearn.submit(ddlearn.ingest, source, store, size=(12, 16))
        wait_until(lambda: decoded(store))
        kill_a_worker(client)
        assert job.status == "running"
        np.testing.assert_array_equal(job.result(120).frames, expected)
