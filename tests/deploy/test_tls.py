import json
import shutil
import subprocess

import numpy as np
import pytest
from distributed import Client
from distributed.security import Security

from ddlearn.sources.generated import generated_clips
from tests.processes import (
    environment,
    free_port,
    make_certificates,
    running,
    security_from,
    wait_for_port,
)

pytestmark = pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")


def test_certificates_are_private_strictly_valid_and_never_overwritten(tmp_path):
    folder = make_certificates(tmp_path / "my tls").parent
    assert {path.name for path in folder.iterdir()} == {
        "ca.pem",
        "cluster.pem",
        "cluster.key",
        "dask.yaml",
    }
    assert (folder / "cluster.key").stat().st_mode & 0o077 == 0
    # Python 3.13 verifies strictly.
    verify = ["openssl", "verify", "-x509_strict", "-CAfile", "ca.pem", "cluster.pem"]
    subprocess.run(verify, cwd=folder, check=True)
    with pytest.raises(subprocess.CalledProcessError):
        make_certificates(folder)


@pytest.mark.before_release
def test_a_tls_cluster_serves_only_holders_of_its_certificate(tmp_path):
    ours, theirs = make_certificates(tmp_path / "ours"), make_certificates(tmp_path / "theirs")
    port = free_port()
    address = f"tls://127.0.0.1:{port}"
    loopback = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]
    scheduler = ["dask", "scheduler", "--protocol", "tls", "--port", str(port), *loopback]
    worker = ["dask", "worker", address, "--nthreads", "1", *loopback]
    frames, _ = generated_clips(per_class=1, shape=(4, 16, 16))
    np.save(tmp_path / "clips.npy", frames)
    (tmp_path / "labels.csv").write_text("file,label\n0,a\n1,a\n2,b\n3,b\n")
    ingest = ["ddlearn", "ingest", "clips.npy", "c.zarr", "--labels", "labels.csv", "--json"]

    with running(scheduler, DASK_CONFIG=str(ours)), running(worker, DASK_CONFIG=str(ours)):
        wait_for_port(port)
        member = security_from(ours)
        with Client(address, security=member, set_as_default=False) as client:
            client.wait_for_workers(1, timeout=60)
            assert all(name.startswith("tls://") for name in client.nthreads())
        run = subprocess.run(
            [*ingest, "--scheduler", address],
            cwd=tmp_path,
            env=environment(DASK_CONFIG=str(ours)),
            capture_output=True,
        )
        assert run.returncode == 0, run.stderr
        assert json.loads(run.stdout)["items"] == 4

        outsider = Security(
            tls_ca_file=member.tls_ca_file,
            tls_client_cert=str(theirs.parent / "cluster.pem"),
            tls_client_key=str(theirs.parent / "cluster.key"),
        )
        with pytest.raises(OSError):
            Client(address, security=outsider, timeout=1, set_as_default=False)
