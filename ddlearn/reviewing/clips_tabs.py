"""The galleries of the served page that follow the labels and the model."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from ddlearn.exploration.label_errors import find_label_errors
from ddlearn.exploration.report import doubtful_tab, list_tab, queue_tab
from ddlearn.exploration.suggestions import worth_labelling
from ddlearn.reviewing.clips_training import Answer, ClipTraining
from ddlearn.viz.gallery import Group, Tab

# Few, so that the next batch soon learns from this one's labels.
_QUEUE = 10
_MOST_MISTAKES = 200
_CARDS_OF_A_CLASS = 24


def label_tabs(points: np.ndarray, labels: Sequence[str | None]) -> tuple[Tab, Tab]:
    """Return the queue and the doubtful labels, as `suggest` and `explore` would give them."""
    classes = sorted({label for label in labels if label is not None})
    code_of = {None: -1} | {label: code for code, label in enumerate(classes)}
    codes = np.array([code_of[label] for label in labels])
    doubted, suggested, _ = find_label_errors(points, codes)
    return (
        queue_tab(worth_labelling(points, codes, _QUEUE, seed=0).tolist()),
        doubtful_tab(doubted.tolist(), [classes[code] for code in suggested]),
    )


def model_tabs(
    training: ClipTraining,
    labels: Sequence[str | None],
    position_of: Mapping[str, int],
    keys: list[list[str]],
) -> list[Tab]:
    """Return a model's mistakes and predictions, less those that have been dealt with since."""
    renamed = {former: names[0] for names in keys for former in names[1:]}

    def on_page(answers: list[Answer]) -> list[tuple[int, Answer]]:
        return [
            (position_of[one.id], one._replace(label=renamed.get(one.label, one.label)))
            for one in answers
            if one.id in position_of
        ]

    mistakes = [(c, a) for c, a in on_page(training.mistakes) if labels[c] not in (None, a.label)]
    tested = "Each was held out of training" if training.figures else "The model disagrees"
    wrong = list_tab(
        "Mistakes",
        f"{tested}. The surest come first: there, the label may be what is wrong.",
        [clip for clip, _ in mistakes],
        [f"taken for {one.label}, {one.confidence:.0%}" for _, one in mistakes],
        _MOST_MISTAKES,
    )
    by_class = defaultdict(list)
    for clip, one in sorted(on_page(training.predictions), key=lambda pair: pair[1].confidence):
        if labels[clip] is None:
            by_class[one.label].append((clip, f"{one.confidence:.0%} sure"))
    groups = []
    for label, pairs in sorted(by_class.items()):
        members, captions = map(list, zip(*pairs, strict=True))
        shown = members[:_CARDS_OF_A_CLASS], captions[:_CARDS_OF_A_CLASS]
        groups.append(Group(f"Taken for {label}", members, *shown, label=label))
    about = "What the model makes of those with no label. The least sure come first."
    return [wrong, Tab("Predicted", sum(map(len, by_class.values())), about, groups)]
