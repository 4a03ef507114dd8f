"""Kernels must compile wherever the package is installed, and for any processor."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import ddlearn

pytestmark = pytest.mark.before_release

JOB = """
import json, sys
import numpy as np
import ddlearn
from ddlearn.descriptors.lbp import LBP
from ddlearn.descriptors.martin import Martin
from ddlearn.descriptors.phog import PHOG

assert ddlearn.__file__.startswith(sys.argv[1])
clips = np.random.default_rng(0).integers(0, 256, (19, 8, 12, 12), np.uint8)
results = []
for descriptor in LBP(), PHOG(), Martin(3):
    found = [descriptor.describe(clip) for clip in clips]
    if descriptor.name == "martin":
        block = {field: np.stack([one[field] for one in found]) for field in found[0]}
    else:
        block = np.stack(found)
    results.append(descriptor.distance(block, block).tolist())
print(json.dumps(results))
"""


def install(folder):
    source = Path(ddlearn.__file__).parent
    shutil.copytree(source, folder / "ddlearn", ignore=shutil.ignore_patterns("__pycache__"))
    return folder


def start(folder, prelude="", **variables):
    inherited = {name: value for name, value in os.environ.items() if "NUMBA" not in name}
    command = [sys.executable, "-c", prelude + JOB, str(folder)]
    return subprocess.Popen(command, cwd=folder, env=inherited | variables, stdout=subprocess.PIPE)


def finish(process):
    output, _ = process.communicate(timeout=300)
    assert process.returncode == 0
    return np.array(json.loads(output))


@pytest.fixture(scope="module")
def raced(tmp_path_factory):
    """An install on which two processes started together, and what they computed."""
    folder = install(tmp_path_factory.mktemp("cold"))
    return folder, [finish(process) for process in [start(folder), start(folder)]]


def test_two_processes_share_a_cold_cache(raced):
    folder, (first, second) = raced
    cached = {path: path.stat().st_mtime_ns for path in folder.rglob("*.nb[ci]")}
    assert cached
    assert first.any(axis=(1, 2)).all()
    np.testing.assert_array_equal(first, second)
    np.testing.assert_array_equal(first, finish(start(folder)))
    assert cached == {path: path.stat().st_mtime_ns for path in folder.rglob("*.nb[ci]")}


def test_an_install_with_nowhere_to_cache(raced, tmp_path):
    # Permissions do not bind root, so files stand where the cache folders would go.
    for module in list(install(tmp_path).rglob("*.py")):
        (module.parent / "__pycache__").touch()
    (home := tmp_path / "home").touch()
    found = finish(start(tmp_path, HOME=str(home), XDG_CACHE_HOME=str(home)))
    np.testing.assert_array_equal(found, raced[1][0])
    assert not list(tmp_path.rglob("*.nb[ci]"))


def test_wide_vectors_on_a_baseline_processor(raced, tmp_path):
    prelude = "import numba.core.codegen as c; c.get_host_cpu_features = lambda: '+avx512bw'"
    prelude += "\nfrom ddlearn.metrics._simd import VECTOR_BYTES; assert VECTOR_BYTES == 64"
    found = finish(start(install(tmp_path), prelude, NUMBA_CPU_NAME="generic"))
    np.testing.assert_allclose(found, raced[1][0], rtol=1e-3)
