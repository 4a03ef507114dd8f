"""The examples in docstrings, and so in the API reference, run as written."""

import doctest
import importlib
import inspect

import numpy as np
import pytest

import ddlearn
from tests.toys import ROOT

EXAMPLES = [
    example
    for path in sorted(ROOT.glob("ddlearn/**/*.py"))
    if ">>>" in path.read_text("utf-8")
    for example in doctest.DocTestFinder().find(
        importlib.import_module(".".join(path.relative_to(ROOT).with_suffix("").parts))
    )
    if example.examples
]


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_an_example_runs_as_written(example, tmp_path):
    example.globs |= {"ddlearn": ddlearn, "np": np, "folder": tmp_path}
    assert not doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(example).failed


def test_every_public_function_has_an_example():
    modules = (ddlearn, ddlearn.descriptors, ddlearn.metrics, ddlearn.generated)
    public = [getattr(module, name) for module in modules for name in module.__all__]
    without = [f.__name__ for f in public if inspect.isfunction(f) and ">>>" not in f.__doc__]
    assert without == ["reproduce"]  # which needs a published data set
