import json
import os
import subprocess
import sys

import pytest

from tests.toys import ROOT


@pytest.mark.slow
def test_an_install_runs_the_demo_outside_the_checkout(tmp_path):
    def run(*command, **variables):
        options = {"cwd": tmp_path, "env": os.environ | variables, "stdout": subprocess.PIPE}
        return subprocess.run(command, check=True, **options).stdout

    pip, target = (sys.executable, "-m", "pip", "--quiet"), tmp_path / "site"
    run(*pip, "wheel", "--no-deps", f"git+{ROOT.as_uri()}")  # of committed files alone
    (package,) = tmp_path.glob("*.whl")
    run(*pip, "install", "--no-deps", "--target", target, package)

    demo = (target / "bin" / "ddlearn", "demo", "--json", "--report", "report.html")
    result = json.loads(run(*demo, PYTHONPATH=str(target), TMPDIR=str(tmp_path)))
    assert result["accuracy"] > 0.9
    assert "peaks" in result["descriptors"], "the demo runs the default preset"
    assert result["detection"]["events"]["found"] >= 12
    home = tmp_path / result["folder"]
    assert (tmp_path / "report.html").exists() and (home / "events.html").exists()
    assert len(list(home.glob("found/*.mp4"))) >= 3

    kernel = "from ddlearn.descriptors import Jet; Jet().describe(numpy.zeros((3, 8, 8), 'u1'))"
    run(sys.executable, "-c", f"import numpy; {kernel}", PYTHONPATH=str(target))
    assert list(target.rglob("*.nbc")), "the installed copy is the one that compiled its kernels"
