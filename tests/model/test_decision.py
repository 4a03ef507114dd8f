import numpy as np
import pytest

import ddlearn
from ddlearn import InputError
from ddlearn.model.decision import Decision
from tests.methods.test_linear_route import CODES, descriptors, frames_of


def test_a_class_with_a_threshold_is_the_answer_exactly_when_it_reaches_it():
    scores = np.array([[0.1, 0.3, 0.6], [0.5, 0.29, 0.21], [0.05, 0.8, 0.15]])
    classes = np.array(["a", "b=c", "d"])
    assert Decision.of(classes, None).choose(scores).tolist() == [2, 0, 1]
    assert Decision.of(classes, "b=c=0.3").choose(scores).tolist() == [1, 0, 1]
    assert Decision.of(classes, {"b=c": 0.9}).choose(scores).tolist() == [2, 0, 2]


@pytest.mark.parametrize(
    ("threshold", "cause"),
    [("0.3", "such as b=0.3"), (0.3, "one class"), ("c=0.3", "classes are"), ("a=30", "a share")],
)
def test_an_unclear_threshold_is_refused(threshold, cause):
    with pytest.raises(InputError, match=cause):
        Decision.of(np.array(["a", "b"]), threshold)


def test_a_model_does_at_a_threshold_what_the_table_of_thresholds_says(tmp_path):
    clips = ddlearn.ingest(frames_of(CODES), tmp_path / "clips.zarr", labels=CODES)
    split = np.arange(60), np.arange(60, 120)
    table = ddlearn.evaluate(clips, descriptors=descriptors(), splits=[split]).thresholds(1)
    model = ddlearn.fit(clips[:60], descriptors=descriptors())
    for least in (0.1, 0.9):
        answers = model.predict(clips[60:], threshold={1: least})
        assert answers.sum() == table[least].found + table[least].false_alarms
        rows = model.predict_table(clips[60:], threshold=f"1={least}")
        assert rows["label"].tolist() == answers.tolist()
    assert table[0.1].found > table[0.9].found
