"""A compiled kernel is reused only where it would compile to the same code."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import ddlearn
from ddlearn import _jit

PACKAGE = Path(ddlearn.__file__).parent

PROBE = """
import numpy as np
from ddlearn._jit import VECTOR_BYTES, kernel
from ddlearn.middle import (
    GAIN,
)

@kernel
def probe(value):
    return np.full(VECTOR_BYTES, GAIN * value)

@kernel
def hashed(value):
    return hash(str(value))
"""

JOB = """
import sys, numba.core.codegen
numba.core.codegen.get_host_cpu_features = lambda: sys.argv[1]
from ddlearn import probe
print(len(probe.probe(1)), probe.probe(1)[0], len(probe.probe.stats.cache_hits))
"""


@pytest.fixture
def install(tmp_path):
    (package := tmp_path / "ddlearn").mkdir()
    for name in "_jit.py", "_atomic.py":
        shutil.copy(PACKAGE / name, package)
    files = {"__init__": "", "probe": PROBE, "middle": "from ddlearn.deep import GAIN"}
    for name, text in (files | {"deep": "GAIN = 2", "unrelated": ""}).items():
        (package / f"{name}.py").write_text(text)
    return package


def run(package, features="", then="", processor="generic"):
    """Return the vector width, the gain, and whether the kernel came from the cache."""
    variables = {name: value for name, value in os.environ.items() if "NUMBA" not in name}
    variables |= {"NUMBA_CPU_NAME": processor, "NUMBA_CPU_FEATURES": ""}
    command = [sys.executable, "-B", "-c", JOB + then, features]
    output = subprocess.check_output(command, cwd=package.parent, env=variables)
    return tuple(map(int, output.split()))


@pytest.mark.slow
def test_another_width_processor_or_source_compiles_anew(install):
    assert run(install, "+avx512bw") == (64, 2, False)
    assert run(install) == (32, 2, False)
    (install / "unrelated.py").write_text("EDITED = True")
    assert run(install, "+avx512bw") == (64, 2, True)
    if os.uname().machine == "x86_64":
        assert run(install, processor="x86-64") == (32, 2, False)
    (install / "deep.py").write_text("GAIN = 3")
    assert run(install) == (32, 3, False)


@pytest.mark.slow
def test_a_cached_kernel_loads_the_compiler_only_if_it_needs_it(install):
    run(install, then="probe.hashed(1)")
    then = "assert 'scipy.linalg' not in sys.modules\n"
    then += "assert probe.hashed(1) == hash('1') and probe.hashed.stats.cache_hits"
    assert run(install, then=then) == (32, 2, True)
    for entry in install.rglob("*.nbc"):
        entry.write_bytes(entry.read_bytes()[:-100] + bytes(100))
    assert run(install) == (32, 2, False)


def test_the_key_sees_every_import_of_a_kernels_file():
    assert PACKAGE / "metrics/_simd.py" in _jit._read_source(PACKAGE / "metrics/_emd.py")[1]
    for path in PACKAGE.rglob("*.py"):
        assert not re.search(r"^\s*from \.", path.read_text("utf-8"), re.MULTILINE), path
