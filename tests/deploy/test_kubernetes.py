import importlib.util
import json
import time
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest
import yaml
from distributed import Client

from tests.processes import DEPLOY, free_port, running, wait_for_port

MANIFESTS = {m["kind"]: m for m in yaml.safe_load_all((DEPLOY / "kubernetes.yaml").read_text())}


def closed(schema):
    """Forbid unknown fields, which Kubernetes would drop without a word."""
    if "items" in schema:
        return schema | {"items": closed(schema["items"])}
    if "properties" in schema:
        properties = {name: closed(inner) for name, inner in schema["properties"].items()}
        return schema | {"properties": properties, "additionalProperties": False}
    return schema


@pytest.mark.before_release
@pytest.mark.parametrize("kind", ["DaskCluster", "DaskAutoscaler"])
def test_manifests_fit_the_operators_schemas(kind):
    jsonschema = pytest.importorskip("jsonschema")
    package = importlib.util.find_spec("dask_kubernetes")
    if package is None:
        pytest.skip("needs the operator's schemas: pip install --no-deps dask-kubernetes")
    (definition,) = Path(package.origin).parent.glob(f"**/crds/{kind.lower()}.yaml")
    (version,) = yaml.safe_load(definition.read_text())["spec"]["versions"]
    schema = closed(version["schema"]["openAPIV3Schema"]["properties"]["spec"])
    validator = jsonschema.Draft4Validator(schema)
    validator.validate(MANIFESTS[kind]["spec"])
    assert not validator.is_valid(MANIFESTS[kind]["spec"] | {"misspelt": 1})


@pytest.mark.before_release
def test_the_pods_commands_make_a_cluster_that_the_operator_can_scale():
    spec = MANIFESTS["DaskCluster"]["spec"]
    (scheduler,), (worker,) = (spec[role]["spec"]["containers"] for role in ("scheduler", "worker"))
    port, http = free_port(), free_port()
    address = f"tcp://127.0.0.1:{port}"
    local = {"0.0.0.0": "127.0.0.1", "8786": str(port), "0.0.0.0:8787": f"127.0.0.1:{http}"}
    scheduler_command = [local.get(word, word) for word in scheduler["args"]]
    assert not any("0.0.0.0" in word for word in scheduler_command)
    worker_command = [*worker["args"], "--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]

    def ask(path, body=None):
        with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{http}{path}", body) as reply:
            return reply.read()

    with (
        running(scheduler_command, **{item["name"]: item["value"] for item in scheduler["env"]}),
        running(worker_command, DASK_SCHEDULER_ADDRESS=address),
    ):
        wait_for_port(port)
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(1, timeout=60)
            assert ask(scheduler["readinessProbe"]["httpGet"]["path"]) == b"ok"
            backlog = client.map(time.sleep, [0.5] * 200, pure=False)
            backlog[0].result()
            assert json.loads(ask("/api/v1/adaptive_target"))["workers"] > 1
            client.cancel(backlog)
