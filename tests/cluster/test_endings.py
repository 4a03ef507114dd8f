"""However a command is cut short, it ends with a message and no traceback."""

import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, nullcontext
from pathlib import Path

import dask
import psutil
import pytest
from distributed import Client, LocalCluster

import ddlearn
from ddlearn.parallel import Runner, workers
from tests.processes import free_port, running, wait_for_port
from tests.toys import ROOT, chunk_files, start_cli, wait_until

SLOW = ("--descriptors", "tests.toys:slow_rows")
TINY_TILES = {"DASK_DDLEARN__TILE_SIZE": "2"}
LOOPBACK = ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0")


def wait_for_a_tile(clips):
    wait_until(lambda: chunk_files(clips.url, "distances/*/distance/c/*/*"))


@pytest.mark.slow
@pytest.mark.parametrize("moment", ["starting", "working"])
def test_ctrl_c_in_a_terminal_reaches_the_workers_too(toy_store, moment):
    process = start_cli("distances", toy_store.url, *SLOW, "--workers", 1, **TINY_TILES)
    driver = psutil.Process(process.pid)
    wait_until(lambda: len(driver.children()) > 1)  # a worker, beside Python's resource tracker
    if moment == "working":
        wait_for_a_tile(toy_store)
    for member in (*driver.children(), driver):
        member.send_signal(signal.SIGINT)
    _, stderr = process.communicate(timeout=120)
    assert process.returncode == 130
    assert "Interrupted" in stderr and "Traceback" not in stderr


@pytest.mark.slow
def test_a_killed_scheduler(toy_store, tmp_path):
    address, log = f"tcp://127.0.0.1:{(port := free_port())}", tmp_path / "log"
    worker = ["dask", "worker", address, "--no-nanny", "--nthreads", 1, *LOOPBACK]
    with (
        running(["dask", "scheduler", "--port", port, *LOOPBACK], log=log) as scheduler,
        running(worker, log=log),
        ExitStack() as exits,
    ):
        wait_for_port(port)
        client = exits.enter_context(Client(address, timeout=5, set_as_default=False))
        client.wait_for_workers(1, timeout=120)
        process = start_cli("distances", toy_store.url, *SLOW, "--scheduler", address, **TINY_TILES)
        wait_for_a_tile(toy_store)
        scheduler.kill()
        _, stderr = process.communicate(timeout=120)
        with pytest.raises(ddlearn.ClusterError, match="lost its scheduler"), Runner(client) as run:
            run._started = True  # the loss comes between two stages
            run.sees([str(tmp_path)])
    assert process.returncode == 1
    assert "same command: finished work is kept" in stderr and "Traceback" not in stderr


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_output_on_a_full_disk(unbuffered):
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(
            [sys.executable, "-m", "ddlearn", "--version"],
            stdout=full,
            stderr=subprocess.PIPE,
            text=True,
            cwd=ROOT,
            env=os.environ | {"PYTHONUNBUFFERED": unbuffered},
        )
    assert done.returncode == 1
    assert done.stderr == "Error: Cannot write the output: No space left on device.\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("n_workers", "resumes"), [(1, False), (2, False), (1, True)], ids=["all", "one", "briefly"]
)
def test_a_worker_that_is_paused_for_memory(n_workers, resumes, monkeypatch, capsys):
    monkeypatch.setattr(workers, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(workers, "_WATCH_SECONDS", 0)
    settings = {
        "ddlearn.worker-wait": 120 if resumes else 1,
        "distributed.scheduler.work-stealing": False,
    }
    loopback = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        dask.config.set(settings),
        LocalCluster(n_workers=n_workers, threads_per_worker=1, processes=False, **loopback) as own,
        Client(own, set_as_default=False) as client,
        Runner(client) as runner,
    ):
        worker = own.workers[0]
        results = runner.as_completed("nap", time.sleep, [0.3] * 12)
        next(results)
        worker.memory_manager.memory_pause_fraction = 1e-9  # which any process is over
        if resumes:

            def resume(text):
                print(text, file=sys.stderr)
                worker.memory_manager.memory_pause_fraction = 1.0

            monkeypatch.setattr(runner.monitor, "say", resume)
        expected = pytest.raises(ddlearn.ClusterError, match=f"paused the worker {worker.address}")
        with nullcontext() if resumes else expected:
            assert len(list(results)) == 11
    assert "of memory that it may. Waiting up to" in capsys.readouterr().err
