"""The report of an evaluation: every class, group and trial, the plots, and the mistakes."""

from __future__ import annotations

import shlex
from collections.abc import Mapping
from datetime import datetime
from typing import TYPE_CHECKING, Any

import numpy as np

from ddlearn.display import as_text, percent
from ddlearn.evaluation import summary
from ddlearn.evaluation.findings import Findings
from ddlearn.evaluation.mistakes import list_mistakes
from ddlearn.evaluation.scores import rarest
from ddlearn.evaluation.summary import Rows, area, share
from ddlearn.viz import page
from ddlearn.viz.names import short_labels

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_ROWS = 2000

_HOW_TO_READ = {
    "Confusion": "Each row is a true class, shared out among the answers that it got. "
    "Whatever lies off the diagonal is a mistake.",
    "ROC": "How much of a class is found, against false alarms, as its threshold falls. "
    "The top left corner is perfect, and the dotted line is chance.",
    "Reliability": "How often answers of each score were right. "
    "Below the dotted line, the method is too sure of itself.",
    "Weights": "How much each descriptor counts, as a mean over the trials.",
    "Convergence": "What training minimises, with a line for each trial. It should level off.",
    "Distances": "The distance between every two items, in order of class. "
    "Dark blocks along the diagonal show a descriptor that keeps the classes apart.",
}
_OF_THE_METHOD = ("Weights", "Convergence", "Distances")


def body(result: Findings, figures: Mapping[str, Figure], footage: str) -> str:
    """Return the page's HTML. ``figures`` go by name, and ``footage`` is HTML."""
    plots = {name: page.plot(figure, name, _HOW_TO_READ[name]) for name, figure in figures.items()}
    of_the_method = [plots.pop(name) for name in _OF_THE_METHOD if name in plots]
    sections = [
        page.header(
            summary.title(result), _origin(result), summary.facts(result), summary.notes(result)
        ),
        page.section("Plots", "", *plots.values()),
        page.section(
            "Classes",
            "Recall is the share of a class that was found, specificity the share of the rest that "
            "was not taken for it, and precision the share of its answers that were right. "
            "95% intervals are in brackets.",
            page.table(_classes(result)),
        ),
        _thresholds(result),
        page.section(
            "Baselines",
            "Simpler classifiers on the same splits.",
            page.table(summary.baselines(result)),
        ),
        footage,
        _worst_first("Mistakes", "The highest score first.", _mistakes(result)),
        _groups(result),
        _worst_first("Videos", "The worst first.", _videos(result)),
        page.section("Method", "", page.pairs(summary.method(result)), *of_the_method),
        page.section("Trials", "", page.table(_trials(result))),
    ]
    return "".join(sections)


def _origin(result: Findings) -> str:
    when = f" on {datetime.fromisoformat(result.date):%Y-%m-%d at %H:%M %Z}" if result.date else ""
    return f"Evaluation of {result.source or 'unnamed data'}{when}."


def _worst_first(heading: str, explanation: str, rows: Rows) -> str:
    if len(rows) > _MOST_ROWS:
        explanation += f" These are {_MOST_ROWS:,} of {len(rows):,}; --predictions writes them all."
    return page.section(heading, explanation, page.table(rows[:_MOST_ROWS]))


def _classes(result: Findings) -> Rows:
    wrong, names = result.confusion, short_labels(result.classes)
    np.fill_diagonal(wrong, 0)
    is_numbered = any(
        name.startswith("#") and name != as_text(label)
        for name, label in zip(names, result.classes, strict=True)
    )
    return [
        ({"#": number} if is_numbered else {})
        | {
            "class": label,
            "tested": f"{found.items:,}",
            "recall": share(found.recall, found.recall_interval),
            "specificity": share(found.specificity, found.specificity_interval),
            "precision": share(found.precision, found.precision_interval),
            "AUC": area(found.auc, found.auc_interval),
            "most often taken for": result.classes[row.argmax()] if row.any() else "",
        }
        for number, ((label, found), row) in enumerate(
            zip(result.per_class.items(), wrong, strict=True), start=1
        )
    ]


def _thresholds(result: Findings) -> str:
    if len(result.classes) != 2:
        return ""
    label = rarest(result.labels)
    rows = [
        {
            "threshold": least,
            "found": f"{found.found:,}",
            "missed": f"{found.missed:,}",
            "false alarms": f"{found.false_alarms:,}",
            "recall": share(found.recall),
            "specificity": share(found.specificity),
            "precision": share(found.precision),
        }
        for least, found in result.thresholds(label).items()
    ]
    example = shlex.quote(f"{label}=0.3")
    return page.section(
        f"Thresholds for {label}",
        f"The answers of all trials, had {label} been given whenever its score reached the "
        "threshold. The row that looks best here will do a little worse on new footage. "
        f"To apply one: ddlearn predict MODEL FILES --threshold {example}",
        page.table(rows),
    )


def _mistakes(result: Findings) -> Rows:
    wording = result.wording
    return [
        {
            "item": mistake.id,
            "class": mistake.label,
            "taken for": mistake.answer,
            wording.confidence: "–"
            if mistake.confidence is None
            else wording.written(mistake.confidence),
            "wrong": f"{mistake.wrong} of {mistake.tested}",
        }
        for mistake in list_mistakes(result)
    ]


def _groups(result: Findings) -> str:
    predictions = result.group_level.predictions if result.group_level else {}
    rows = []
    for group, found in sorted(result.per_group.items(), key=lambda pair: pair[1].accuracy):
        row: dict[str, Any] = {
            "group": group,
            "tested": found.items,
            "right": percent(found.accuracy),
        }
        if whole := predictions.get(group):
            row |= {
                "class": whole.label,
                "answer": whole.predicted,
                result.wording.confidence: result.wording.written(whole.confidence),
            }
        rows.append(row)
    answers = " A group of one class gets the answer of highest mean score." * bool(predictions)
    return _worst_first("Groups", f"The worst first.{answers}", rows)


def _videos(result: Findings) -> Rows:
    by_video = {} if result.videos == result.item_groups else result.accuracy_by_video
    return [
        {"video": video, "clips right": percent(accuracy)}
        for video, accuracy in sorted(by_video.items(), key=lambda pair: pair[1])
    ]


def _trials(result: Findings) -> Rows:
    return [
        {
            "trial": number,
            "trained on": f"{len(trial.train):,}",
            "tested": f"{len(trial.test):,}",
            "accuracy": percent(trial.accuracy),
            "balanced": percent(trial.balanced_accuracy),
        }
        for number, trial in enumerate(result.trials)
    ]
