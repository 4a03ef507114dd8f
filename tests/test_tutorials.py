"""The tutorials and the README run as written, and print what they show but for the numbers."""

import re
import shlex
import signal

import pytest

from ddlearn.cli import app
from ddlearn.cli.demo import write_footage
from tests.toys import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/tutorials/*.md"))]
SCHEDULER = "tcp://127.0.0.1:8786"


@pytest.fixture(scope="module")
def tour(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tour")
    write_footage(folder)
    return folder


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def without_numbers(line):
    return re.sub(r"[-+]?\d[\d,.]*", "0", " ".join(line.split()))


def marked(page):
    mark = pytest.mark.before_release if page.stem == "papers" else pytest.mark.slow
    return pytest.param(page, marks=mark, id=page.stem)


@pytest.mark.parametrize("page", [marked(page) for page in PAGES])
def test_a_page_runs_as_written(page, tour, request, monkeypatch, capsys):
    monkeypatch.chdir(tour)
    monkeypatch.setattr(signal, "signal", lambda *_: None)  # watch would keep Ctrl-C for good
    steps = "".join(blocks(page, "console")).split("$ ddlearn ")[1:]
    assert steps
    for command, *sample in map(str.splitlines, steps):
        if SCHEDULER in command:
            own = request.getfixturevalue("cluster").scheduler_address
            command = command.replace(SCHEDULER, own)
        assert not app(shlex.split(command, comments=True), standalone_mode=False)
        printed = capsys.readouterr().out
        shown = set(map(without_numbers, filter(None, sample)))
        assert shown <= set(map(without_numbers, printed.splitlines())), printed
    for program in blocks(page, "python"):
        exec(program, {})
