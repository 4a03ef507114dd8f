"""Answering needs only the packages in deploy/requirements-small.txt."""

import json
import os
import subprocess
import sys
import tomllib
import venv

import pytest

import ddlearn
from tests.feeds.cameras import content, ended
from tests.processes import DEPLOY
from tests.toys import ROOT

REQUIREMENTS = DEPLOY / "requirements-small.txt"
HEAVY = {"bokeh", "dask", "distributed", "matplotlib", "pandas", "sklearn", "xarray", "zarr"}

# Runs commands in one process, and prints what each printed, and then the modules.
PROGRAM = """
import contextlib, io, json, sys
from ddlearn.cli import app
printed = []
for command in sys.argv[1:]:
    with contextlib.redirect_stdout(io.StringIO()) as output:
        app([*command.split(), "--json"], standalone_mode=False)
    printed.append(output.getvalue())
print(json.dumps([printed, list(sys.modules)]))
"""


def test_the_small_requirements_are_some_of_the_packages_own():
    full = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    small = {line for line in REQUIREMENTS.read_text().splitlines() if not line.startswith("#")}
    assert small and small < set(full)


@pytest.mark.before_release
def test_a_small_install_answers_as_the_full_one_does_with_each_kind_of_model(yard, tmp_path):
    ddlearn.generated.recordings(tmp_path / "usual", count=2, labels=())
    ddlearn.fit(tmp_path / "usual", normal=True, store=tmp_path / "a").save(yard / "normal")
    clips, labels = ddlearn.generated.clips(per_class=2, shape=(32, 16, 16))
    ddlearn.fit(ddlearn.ingest(clips, tmp_path / "b", labels=labels)).save(yard / "clips")
    (yard / "00.ts").write_bytes(content(yard / "00.mp4"))
    commands = ["predict clips 00.mp4"]
    for model in ("events", "normal", "clips"):
        commands += [f"scan {model} 00.mp4 --events", f"watch {model} 00.ts --wait 0"]

    def run(python, *arguments, check=True, **variables):
        settings = {"cwd": yard, "env": os.environ | variables, "capture_output": True}
        done = subprocess.run([python, *arguments], text=True, **settings)
        assert not (check and done.returncode), done.stderr
        return done

    def answers(python, **variables):
        printed, modules = json.loads(run(python, "-c", PROGRAM, *commands, **variables).stdout)
        assert not HEAVY & set(modules)
        scans = [ended(e | {"state": "ended"} for e in json.loads(one)) for one in printed[1::2]]
        assert all(scans)
        assert scans == [ended(map(json.loads, one.splitlines())) for one in printed[2::2]]
        return json.loads(printed[0])[0]["label"], [[e["start"] for e in one] for one in scans]

    venv.create(tmp_path / "small")
    small = tmp_path / "small" / "bin" / "python"
    install = ("-m", "pip", "--quiet", "--python", small, "install")
    run(sys.executable, *install, "--no-compile", "-r", REQUIREMENTS, PYTHONPATH="")
    run(sys.executable, *install, "--no-deps", ROOT, PYTHONPATH="")
    assert answers(small, PYTHONPATH="") == answers(sys.executable, PYTHONPATH=str(ROOT))
    refused = run(small, "-m", "ddlearn", "demo", check=False, PYTHONPATH="")
    assert refused.stderr.splitlines()[-1].startswith("Error: This needs the module")
