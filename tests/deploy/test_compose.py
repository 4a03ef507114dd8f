import json
import math
import shutil
import subprocess

import pytest
import yaml
from typer.main import get_command

from ddlearn.cli import app
from tests.processes import DEPLOY, environment


def test_every_port_is_published_on_loopback():
    services = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {port.split(":")[0] for port in ports} == {"127.0.0.1"}


def test_everything_that_the_dockerfile_copies_is_in_its_context():
    lines = (DEPLOY / "Dockerfile").read_text().splitlines()
    copied = {word for line in lines if line.startswith("COPY") for word in line.split()[1:-1]}
    rules = (DEPLOY / "Dockerfile.dockerignore").read_text().split()
    allowed = {rule[1:].split("/")[0] for rule in rules if rule.startswith("!")}
    assert {word.split("/")[0] for word in copied if not word.startswith("--")} == allowed
    assert all((DEPLOY.parent / name).exists() for name in allowed)


@pytest.mark.before_release
@pytest.mark.skipif(not shutil.which("docker-compose"), reason="needs docker-compose")
def test_compose_accepts_the_file_and_insists_on_a_secret(tmp_path):
    def config(secret):
        command = ["docker-compose", "-f", DEPLOY / "compose.yaml", "config", "--format", "json"]
        variables = environment(S3_SECRET=secret, DATA_DIR=str(tmp_path), WORKERS="3")
        return subprocess.run(command, env=variables, capture_output=True, text=True)

    services = json.loads(config("dummysecret").stdout)["services"]
    assert services["worker"]["deploy"]["replicas"] == 3
    for name in ("worker", "jupyter", "s3"):
        assert services[name]["environment"]["AWS_SECRET_ACCESS_KEY"] == "dummysecret"
    assert "S3_SECRET" in config("").stderr


def test_the_watching_service_runs_a_command_that_takes_its_feed(monkeypatch):
    (service,) = yaml.safe_load((DEPLOY / "compose.watch.yaml").read_text())["services"].values()
    assert f" AS {service['build']['target']}\n" in (DEPLOY / "Dockerfile").read_text()
    (variable,) = service["environment"]
    monkeypatch.setenv(variable, "a feed")
    name, *arguments = service["command"].split()
    given = get_command(app).commands[name].make_context(name, arguments).params
    assert (given["source"], given["wait"]) == ("a feed", math.inf)
    assert service["volumes"][0].endswith(f":{given['model']}:ro")
