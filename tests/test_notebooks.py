import re
from pathlib import Path

import pytest

nbclient = pytest.importorskip("nbclient", reason="needs the dev extra")
nbformat = pytest.importorskip("nbformat", reason="needs the dev extra")

FOLDER = Path(__file__).parents[1] / "notebooks"
NOTEBOOKS = sorted(path.name for path in FOLDER.glob("*.ipynb"))


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def test_notebooks_start_with_their_settings_and_hold_no_outputs():
    assert NOTEBOOKS
    for name in NOTEBOOKS:
        cells = code_cells(nbformat.read(FOLDER / name, as_version=4))
        assert re.findall(r"^(\w+) =", cells[0].source, re.M) == ["SCHEDULER", "DATA", "STORE"]
        assert not any(cell.outputs for cell in cells), name


def marked(name):
    """CI runs the first. The others do jobs that it runs in tutorials and tests."""
    mark = pytest.mark.slow if name == NOTEBOOKS[0] else pytest.mark.before_release
    return pytest.param(name, marks=mark)


@pytest.mark.parametrize("name", [marked(name) for name in NOTEBOOKS])
def test_a_notebook_runs_as_it_is_and_shows_its_plots(name, tmp_path):
    notebook = nbformat.read(FOLDER / name, as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell("client.close()"))
    nbclient.execute(notebook, cwd=tmp_path, timeout=600)
    plots = 0
    for cell in code_cells(notebook)[:-1]:
        # Dask's notes on a busy machine's timing are no fault of the notebook.
        stderr = "".join(out.text for out in cell.outputs if out.get("name") == "stderr")
        assert not re.search(r"\w+Warning:|Traceback|[Uu]nmanaged memory", stderr), stderr
        if ".plot_" in cell.source:
            assert any("image/png" in out.get("data", {}) for out in cell.outputs), cell.source
            plots += 1
    assert plots
