import json
import subprocess
import sys
from html.parser import HTMLParser
from itertools import pairwise

import numpy as np
import pytest
from sklearn import metrics

from ddlearn.display import percent, summary_html, summary_text
from ddlearn.errors import InputError
from ddlearn.evaluation.result import Result
from ddlearn.evaluation.splits import Splits, make_splits
from ddlearn.evaluation.trial import Outcome
from ddlearn.evaluation.wording import Wording
from ddlearn.viz import plots

AWKWARD = ["<b>bold</b>", r"$\notmath{$", '_é & "x"']


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text.append(data)


def gather(labels, splits, outcomes, *, videos=None, method="pegasos"):
    return Result.gather(
        method=method,
        settings={"regularization": np.float32(0.5), "representative": gather},
        descriptors=["lbp", "phog"],
        ids=[f"<i>{n}</i>.avi" for n in range(len(labels))],
        labels=labels,
        videos=videos,
        splits=splits
        if isinstance(splits, Splits)
        else Splits("given", [tuple(map(np.array, splits))]),
        outcomes=outcomes,
        seconds=1,
        wording=Wording("DL-PEGASOS", "learned weights"),
    )


def guessed(classes):
    """A result whose answers are partly random."""
    rng = np.random.default_rng(0)
    labels = np.repeat(classes, [8, 20, 12])
    splits = make_splits("halves", ids=range(40), labels=labels, trials=3)
    outcomes = [
        Outcome(
            np.where(rng.random(20) < 0.5, labels[test], rng.choice(classes, 20)),
            baselines={"equal weights": labels[test]},
            weights=rng.random((3, 2)),
            objective=np.array([3.0, 2.0, 1.5]),
            chosen={"classifier": "knn" if n else "svm"},
        )
        for n, (_, test) in enumerate(splits.pairs)
    ]
    return gather(labels.astype(object), splits, outcomes), labels, splits, outcomes


@pytest.mark.parametrize("classes", [["b", "a", "007"], [10, 9, -1]])
def test_scores_match_scikit_learn(classes):
    result, labels, splits, outcomes = guessed(classes)
    answers = [(labels[t], o.predicted) for (_, t), o in zip(splits.pairs, outcomes, strict=True)]
    for found, reference in [
        (result.accuracy, metrics.accuracy_score),
        (result.balanced_accuracy, metrics.balanced_accuracy_score),
    ]:
        assert found == pytest.approx(np.mean([reference(*pair) for pair in answers]))
    np.testing.assert_array_equal(
        result.confusion, sum(metrics.confusion_matrix(*pair) for pair in answers)
    )
    assert result.baselines == {
        "equal weights": (1, 1),
        "majority class": pytest.approx((0.5, 1 / 3)),
    }
    saved = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert saved["classes"] == sorted(classes)
    assert saved["settings"] == {"regularization": 0.5, "representative": "gather"}
    assert [trial["accuracy"] for trial in saved["trials"]] == [t.accuracy for t in result.trials]


def test_the_majority_class_comes_from_the_training_items():
    result = gather(list("aabbbb"), ([0, 1, 2], [3, 4, 5]), [Outcome(np.array(list("bbb")))])
    assert result.baselines["majority class"].accuracy == 0


def test_videos_are_scored_by_vote_and_a_tie_is_wrong():
    pair, outcomes = ([0, 1], range(2, 7)), [Outcome(np.array(list("aabab")))]
    result = gather(list("abaaabb"), pair, outcomes, videos=list("pqrrrss"))
    assert result.video_accuracy == 0.5
    assert result.accuracy_by_video == {"r": pytest.approx(2 / 3), "s": 0.5}
    assert "per video" in str(result)
    assert result.notes == []
    leaky = gather(list("abaaabb"), pair, outcomes, videos=list("rqrrrss"))
    assert "both sides of a split, so expect less on new videos: 'r'." in str(leaky)
    assert gather(list("abaaabb"), pair, outcomes, videos=[None] * 7).video_accuracy is None


def test_per_class_weights_skip_a_class_that_was_not_trained():
    outcome = Outcome(np.array(["a"]), weights=np.array([[1.0, 2.0], [3.0, 4.0]]))
    result = gather(list("abc"), ([0, 2], [1]), [outcome])
    assert result.to_dict()["weights"] == [[1, 2], [None, None], [3, 4]]
    assert "<img" in result._repr_html_()


def test_both_views_show_baselines_and_settings():
    result, *_ = guessed(["a", "b", "c"])
    for view in (str(result), "".join(Page(result._repr_html_()).text)):
        for words in ("learned weights", "equal weights", "majority class", "regularization=0.5"):
            assert words in view
        assert "classifier=knn (2×) or svm (1×)" in view


def test_a_result_without_weights_says_so():
    result = gather(list("abab"), ([0, 1], [2, 3]), [Outcome(np.array(["a", "b"]))], method="joint")
    assert Page(result._repr_html_()).tags.count("img") == 1
    for plot in (
        result.plot_weights,
        result.plot_convergence,
        result.plot_roc,
        result.plot_reliability,
    ):
        with pytest.raises(InputError, match="has no"):
            plot()


def test_the_report_stands_alone_and_keeps_names_as_text(tmp_path):
    result, *_ = guessed(AWKWARD)
    frames = dict.fromkeys(AWKWARD, np.zeros((4, 8, 8), np.uint8))
    result.report(tmp_path / "r.html", frames=frames, distances=np.zeros((40, 40, 2)))
    page = Page((tmp_path / "r.html").read_text(encoding="utf-8"))
    assert set(AWKWARD) <= set(page.text)
    assert set(result.ids) & set(page.text)
    assert not {"b", "i", "script", "link"} & set(page.tags)
    kinds = sorted(link.partition(";")[0] for link in page.links)
    assert kinds == ["data:image/png"] * 4 + ["data:image/webp"] * 3


def test_an_answer_outside_the_training_classes_never_passes_for_right():
    labels, pair = ["a", "b", "a", "unknown"], ([0, 1], [2, 3])
    result = gather(labels, pair, [Outcome(np.array(["a", "b"]), probabilities=np.eye(2))])
    assert (result.accuracy, result.per_class["unknown"].recall) == (0.5, 0)
    assert result.predictions["p_unknown"].tolist() == [0, 0]
    assert "do not train on: 'unknown'" in str(result)
    for stray in ("unknown", "c"):
        with pytest.raises(InputError, match="trained on no such class"):
            gather(labels, pair, [Outcome(np.array(["a", stray]))])


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.9996, "99.96%"),
        (0.999996, "99.9996%"),
        (1 - 1e-16, "100.0%"),
        (0.0003, "0.03%"),
        (0, "0.0%"),
        (0.5, "50.0%"),
    ],
)
def test_a_share_never_rounds_to_all_or_nothing(value, text):
    assert percent(value) == text


def test_a_report_that_cannot_be_written(tmp_path):
    result = gather(list("abab"), ([0, 1], [2, 3]), [Outcome(np.array(["a", "b"]))])
    with pytest.raises(InputError, match=r"Cannot write .*no folder .*missing"):
        result.report(tmp_path / "missing" / "r.html")


def test_summaries_keep_every_string_as_text():
    name = "<u>a\x1b[2J\n</u>"
    parts = (name, {name: name}, {name: [{name: name}]})
    assert Page(summary_html(*parts, notes=[name])).text == [r"<u>a\x1b[2J\n</u>"] * 7
    assert summary_text(*parts, notes=[name]).count(r"<u>a\x1b[2J\n</u>") == 7


@pytest.mark.parametrize("n_classes", [2, 36, 102])
def test_class_names_neither_overlap_nor_leave_the_figure(n_classes):
    classes = [f"{'a long name ' * (n % 5)}{n}" for n in range(n_classes)]
    for figure in (
        plots.plot_confusion(np.eye(n_classes), classes),
        plots.plot_weights(np.ones((n_classes, 2)), ["lbp", "phog"], classes),
    ):
        figure.draw_without_rendering()
        boxes = [label.get_window_extent() for label in figure.axes[0].get_yticklabels()]
        assert len(boxes) == n_classes
        assert min(box.x0 for box in boxes) >= 0
        assert not any(box.overlaps(other) for box, other in pairwise(boxes))


def test_the_most_classes_allowed_give_a_figure_of_bounded_size():
    figure = plots.plot_confusion(np.eye(2000), range(2000))
    assert figure.get_size_inches().max() < 15


def test_distances_are_sampled_and_ordered_by_class():
    import dask.array
    import xarray

    labels = np.arange(1000) % 2
    matrix = (labels[:, None] != labels)[..., None].astype(float)
    figure = plots.plot_distances(xarray.DataArray(dask.array.from_array(matrix)), labels, ["d"])
    expected = np.kron([[0, 1], [1, 0]], np.ones((200, 200)))
    np.testing.assert_array_equal(figure.axes[0].images[0].get_array(), expected)
    with pytest.raises(InputError, match="same items"):
        plots.plot_distances(matrix, labels[1:], ["d"])


def test_figures_show_in_a_notebook_without_pyplot():
    code = """
import sys
from IPython.core.formatters import DisplayFormatter
from ddlearn.viz import plots
assert "matplotlib" not in sys.modules
assert "image/png" in DisplayFormatter().format(plots.plot_convergence([[2.0, 1.0]]))[0]
assert "matplotlib.pyplot" not in sys.modules
"""
    pytest.importorskip("IPython")
    subprocess.run([sys.executable, "-c", code], check=True)
