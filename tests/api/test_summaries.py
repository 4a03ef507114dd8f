"""What a result and a model say of themselves."""

import re

import numpy as np
import pytest

import ddlearn
from ddlearn import InputError, limits
from ddlearn.evaluation.wording import readable_choices
from tests.evaluation.test_result import Page
from tests.methods.test_linear_route import CODES, GROUPS, descriptors, frames_of
from tests.toys import Rows


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    store = tmp_path_factory.mktemp("summaries") / "ward.zarr"
    return ddlearn.ingest(frames_of(CODES), store, labels=CODES, groups=GROUPS)


def test_the_linear_classifier_is_named_with_its_own_settings_only(clips):
    result = ddlearn.evaluate(clips, descriptors=descriptors(), splits="folds:2")
    for shown in (str(result), str(ddlearn.fit(clips, descriptors=descriptors()))):
        assert shown.startswith("Linear discriminant: ")
        assert "shrinkage=" in shown
        assert "not calibrated" not in shown
        assert re.search(r"screened_out=(row\d|none)", shown)
        assert not any(name in shown for name in ("n_neighbors", "lds_order", "lbp_ground"))
        assert shown.splitlines()[-1].startswith("Next: ")
    assert set(result.to_dict()["trials"][0]["chosen"]["screened_out"]) <= {0, 1, 2}
    assert readable_choices({"screened_out": [0, 2]}, "abc") == {"screened_out": "a + c"}
    assert "n_neighbors" in result.to_dict()["settings"]
    assert result.source == "ward.zarr"


def test_best_says_so_when_it_had_to_learn_from_distances(clips):
    shown = str(ddlearn.evaluate(clips[:20], descriptors=[Rows()], splits="folds:2"))
    assert shown.startswith("DL-PEGASOS: ")
    assert "n_neighbors=1" in shown
    assert not any(words in shown for words in ("shrinkage", "classifier=linear", "n_impostors"))


def test_scores_that_are_not_calibrated_are_never_called_confidence(clips, tmp_path):
    options = {"preset": "paper", "descriptors": [Rows()]}
    result = ddlearn.evaluate(clips[:40], splits="folds:2", **options)
    assert result.accuracy < 1
    result.report(tmp_path / "r.html", pictures=clips)
    page = "".join(Page((tmp_path / "r.html").read_text(encoding="utf-8")).text)
    for shown in (page, str(result), str(ddlearn.fit(clips[:40], **options))):
        assert "not calibrated" in shown
        assert "confiden" not in shown
    assert result.plot_reliability().axes[0].get_xlabel() == "score"


@pytest.mark.parametrize("call", [ddlearn.evaluate, ddlearn.fit])
def test_too_many_classes_are_refused_before_anything_is_described(clips, call, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CLASSES", 50)
    with pytest.raises(InputError, match="60 classes pass the limit of 50"):
        call(clips.relabel(np.arange(120) // 2), descriptors=[None])
