import runpy
import sys

import pytest

from tests.processes import DEPLOY, make_certificates, security_from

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
