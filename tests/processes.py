"""Servers on loopback, for the length of a test."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from types import SimpleNamespace

import dask
import pytest
import yaml
from distributed.security import Security

DEPLOY = Path(__file__).parents[1] / "deploy"
KEY, SECRET = "dummy", "not-a-real-secret"
NO_METADATA = {"AWS_EC2_METADATA_DISABLED": "true", "AWS_DEFAULT_REGION": "us-east-1"}
CREDENTIALS = {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET}


def free_ports(count):
    with ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [server.getsockname()[1] for server in servers]


def free_port():
    return free_ports(1)[0]


def environment(**variables):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return os.environ | {"PATH": path} | variables


@contextmanager
def running(command, *, log=None, **variables):
    with log.open("a") if log else nullcontext() as output:
        process = subprocess.Popen(
            list(map(str, command)),
            stdout=output,
            stderr=output,
            cwd=log and log.parent,
            env=environment(**variables),
            start_new_session=True,
        )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):  # it may have ended by itself
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def wait_for_port(port, seconds=60):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.1)
    raise TimeoutError(f"nothing listens on port {port}")


@contextmanager
def s3_server(folder):
    """Run SeaweedFS, with a bucket named lab."""
    import s3fs

    weed = shutil.which("weed")
    if weed is None:
        pytest.skip("needs SeaweedFS: put weed on the PATH")
    ports = free_ports(8)
    names = [
        f"{part}.port{rpc}" for rpc in ("", ".grpc") for part in ["s3", "master", "volume", "filer"]
    ]
    command = [
        *(weed, "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"),
        *("-filer", "-s3", "-s3.ip.bind=127.0.0.1", "-s3.port.iceberg=0"),
        *("-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.max=100"),
        *(f"-{name}={port}" for name, port in zip(names, ports, strict=True)),
    ]
    with running(command, log=folder / "log", **NO_METADATA, **CREDENTIALS) as process:
        wait_for_port(ports[0])
        options = {
            "key": KEY,
            "secret": SECRET,
            "endpoint_url": f"http://127.0.0.1:{ports[0]}",
            "client_kwargs": {"region_name": "us-east-1"},
        }
        files = s3fs.S3FileSystem(**options)
        files.mkdir("lab")
        yield SimpleNamespace(options=options, files=files, process=process)


def make_certificates(folder):
    subprocess.run([DEPLOY / "make-certificates.sh", folder], check=True, capture_output=True)
    return folder / "dask.yaml"


def security_from(settings):
    with dask.config.set(
        dask.config.merge(dask.config.config, yaml.safe_load(settings.read_text()))
    ):
        return Security()
