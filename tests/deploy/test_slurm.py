import json
import os
import runpy
import signal
import sys
from contextlib import suppress

import pytest

from tests.processes import DEPLOY, make_certificates, running, security_from
from tests.toys import ROOT, chunk_files, wait_until

dask_jobqueue = pytest.importorskip("dask_jobqueue")


@pytest.fixture
def driver(monkeypatch):
    arguments = "--interface lo --cores 2 --queue short -- evaluate c.zarr --json"
    monkeypatch.setattr(sys, "argv", ["slurm_driver.py", *arguments.split()])
    return runpy.run_path(DEPLOY / "slurm_driver.py")


def test_the_driver_refuses_to_run_without_tls(driver):
    with pytest.raises(SystemExit, match="make-certificates"):
        driver["main"]()


@pytest.mark.skipif(sys.platform != "linux", reason="the loopback interface is lo only on Linux")
def test_worker_jobs_use_tls_and_keep_their_dashboards_on_loopback(driver, tmp_path):
    arguments = driver["parse_arguments"]()
    assert arguments.command == ["evaluate", "c.zarr", "--json"]
    options = driver["cluster_options"](
        arguments, security_from(make_certificates(tmp_path / "tls"))
    )
    with dask_jobqueue.SLURMCluster(**options) as cluster:
        assert cluster.scheduler_address.startswith("tls://127.0.0.1:")
        script = cluster.job_script()
    for expected in ("-p short", "--nthreads 1", "--tls-cert", "--dashboard-address 127.0.0.1:0"):
        assert expected in script


# A stand-in for SLURM, which runs each job at once. A job's number is that of its process group.
QUEUE = {
    "sbatch": 'setsid bash -c "$(cat "$1")" >>log 2>&1 </dev/null & touch jobs/$!; echo $!',
    "squeue": "ls jobs",
    "scancel": "rm jobs/$1 && kill -KILL -- -$1",
    "ddlearn": f'exec {sys.executable} -m ddlearn "$@"',
}


@pytest.mark.before_release
@pytest.mark.skipif(sys.platform != "linux", reason="the loopback interface is lo only on Linux")
def test_a_job_that_expires_is_replaced_and_the_command_finishes(tmp_path, toy_store):
    (jobs := tmp_path / "jobs").mkdir()
    (tools := tmp_path / "bin").mkdir()
    for name, script in QUEUE.items():
        (tools / name).write_text(f"#!/bin/bash\n{script}\n")
        (tools / name).chmod(0o755)

    def expire():
        for job in jobs.iterdir():
            job.unlink()
            with suppress(ProcessLookupError):
                os.killpg(int(job.name), signal.SIGKILL)

    command = [
        *(sys.executable, DEPLOY / "slurm_driver.py", "--interface", "lo", "--poll", 0.5),
        *("--jobs", 1, "--cores", 2, "--memory", "4GiB", "--", "distances", toy_store.url),
        *("--descriptors", "tests.toys:slow_rows", "--json"),
    ]
    variables = {
        "PATH": f"{tools}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(ROOT),
        "DASK_CONFIG": str(make_certificates(tmp_path / "tls")),
        "DASK_DDLEARN__TILE_SIZE": "3",
    }
    try:
        with running(command, log=(log := tmp_path / "driver.log"), **variables) as driver:
            wait_until(lambda: chunk_files(toy_store.url, "distances/*/distance/c/*/*"), 240)
            expire()
            assert driver.wait(240) == 0
        assert not list(jobs.iterdir())
    finally:
        expire()
    said = log.read_text()
    assert said.count("Replacing 1 worker job") == 1
    assert "lost all its workers" in said
    result, _ = json.JSONDecoder().raw_decode(said, said.index('{\n  "'))
    assert result["pairs_computed"] == 435
