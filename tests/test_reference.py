"""The manual builds with no broken link, and its reference holds every exported name."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import ddlearn
from tests.release.record import INTERNAL


@pytest.mark.slow
def test_every_exported_name_is_in_the_reference(tmp_path):
    pytest.importorskip("mkdocstrings")
    command = [sys.executable, "-m", "mkdocs", "build", "--site-dir", tmp_path]
    built = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
    anchors = set(re.findall(r'id="(ddlearn[\w.]*)"', (tmp_path / "index.html").read_text("utf-8")))
    modules = (ddlearn, ddlearn.descriptors, ddlearn.metrics, ddlearn.generated)
    exported = {f"{module.__name__}.{name}" for module in modules for name in module.__all__}
    assert exported - anchors <= {"ddlearn.__version__"}
    internal = {f"ddlearn.{name}" for name in INTERNAL if name.startswith(("Model.", "Detector."))}
    assert {"ddlearn.Model.events", "ddlearn.Detector.events"} <= anchors
    assert not internal & anchors
