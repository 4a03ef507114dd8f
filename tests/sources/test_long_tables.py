"""The quick ways through long tables equal the plain ones, and the limits hold."""

from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ddlearn import limits
from ddlearn.errors import InputError
from ddlearn.sources.labels.grids import HEAD_LINES, grid_of
from ddlearn.sources.labels.seconds import column_seconds, decimal_marks, seconds
from ddlearn.sources.labels.tables import read_table
from ddlearn.sources.labels.texts import text_sheets

seeded = settings(derandomize=True, deadline=None, database=None)
TOP = 'A title,"of\ntwo lines",x,y\n\nfile,label\n' + "a.mp4,x\n" * HEAD_LINES
CELLS = [
    "",
    "b",
    " é ",
    '"c,d"',
    '"e""f"',
    'g"h',
    '"i"j',
    ' "k,l"',
    "'=m",
    "n\u200b",
    '"o\np"',
    '"',
    "NA",
]


@patch("ddlearn.sources.labels.texts._LEAST_FOR_ARROW", 0)
def same_grid(text):
    """Compare the two ways to split at commas, and tell whether the quick one was taken."""
    sheet = text_sheets(text)[3]
    for quick, plain in zip(sheet.grid[::2], grid_of(sheet.lines())[::2], strict=True):
        np.testing.assert_array_equal(quick, plain)
    return sheet.at_once() is not None


def test_a_regular_table_is_split_at_once():
    assert same_grid(TOP + '"b, c.mp4", 007\n\n,\nd.mp4,NA\n\n')
    assert not same_grid(TOP + "b.mp4\n")


@settings(seeded, max_examples=150)
@given(rows=st.lists(st.lists(st.sampled_from(CELLS), min_size=2, max_size=2), max_size=3))
def test_splitting_at_once_equals_splitting_by_line(rows):
    same_grid(TOP + "\n".join(map(",".join, rows)))


@pytest.mark.parametrize("unit", ["", "ms", "mm:ss", "hh:mm", "frames"])
@pytest.mark.parametrize(
    "shape", ["{0}", "{0}.{2:03}", "{0},{2}", "{0}:{1:02}", "1:{1:02}:07,{2:03}"]
)
def test_a_column_of_times_equals_its_cells(unit, shape):
    parts = np.random.default_rng(0).integers(0, [2000, 60, 1000], (300, 3))
    texts = ["", *(shape.format(*part) for part in parts)]
    marks, cells = decimal_marks(texts), np.array(texts, object)
    try:
        expected = [seconds(text, unit, marks) for text in texts]
    except InputError:
        with pytest.raises(InputError, match=r"line \d+: "):
            column_seconds(cells, unit, marks, np.arange(301))
    else:
        np.testing.assert_array_equal(column_seconds(cells, unit, marks, np.arange(301)), expected)


def test_an_error_far_down_names_its_line(tmp_path):
    (tmp_path / "long.csv").write_text("file,label,start,end\n" + "a,x,0,1\n\n" * 500 + "a,x,0,1o")
    with pytest.raises(InputError, match="line 1002: '1o' is not a time"):
        read_table(tmp_path / "long.csv")


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet"])
@pytest.mark.parametrize(
    ("limit", "value", "message"),
    [("ROWS", 20, "20 rows"), ("CELLS", 50, "50 cells"), ("BYTES", 600, "0 MiB")],
)
def test_a_table_past_a_limit_is_refused(tmp_path, monkeypatch, suffix, limit, value, message):
    frame = pd.DataFrame({"file": [f"{n:030}.mp4" for n in range(30)], "label": "x"})
    path = tmp_path / f"big{suffix}"
    {".csv": frame.to_csv, ".xlsx": frame.to_excel, ".parquet": frame.to_parquet}[suffix](path)
    assert len(read_table(path).lines) == 30
    monkeypatch.setattr(limits, f"MAX_TABLE_{limit}", value)
    with pytest.raises(InputError, match=rf"big\{suffix}: passes the limit of {message}"):
        read_table(path)
