"""The words and tables in which a result shows itself."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from ddlearn.display import as_text, name_some, percent, rounded, summary_html, summary_text
from ddlearn.evaluation.findings import Findings
from ddlearn.evaluation.intervals import Interval
from ddlearn.evaluation.scores import Score, mean_and_deviation
from ddlearn.evaluation.splits import on_both_sides
from ddlearn.evaluation.wording import readable_choices
from ddlearn.viz.fonts import can_draw
from ddlearn.viz.names import short_labels

Rows = list[dict[str, Any]]

_MOST_CLASSES = 12


def title(result: Findings) -> str:
    """Return the headline."""
    low, high = (f"{end:.1%}" for end in result.pooled.interval)
    accuracy = percent(result.pooled.accuracy)
    return f"{result.wording.title}: {accuracy} accuracy (95% interval {low} to {high})"


def text(result: Findings) -> str:
    """Return the view for a terminal."""
    tables = _tables(result) | {"Weights": _weights(result)}
    found = summary_text(title(result), facts(result) | method(result), tables, notes=result.notes)
    return f"{found}\n\nNext: {next_step(result)}"


def html(result: Findings, figures: Sequence[str], weights: Sequence[str]) -> str:
    """Return the view for a notebook. Figures are ``<img>`` tags."""
    found = summary_html(
        title(result), facts(result), _tables(result), notes=notes(result), figures=figures
    )
    return found + summary_html("Method", method(result), figures=weights)


def next_step(result: Findings) -> str:
    """Say what is most worth doing, given these figures."""
    if result.pooled.balanced_interval[0] <= 1 / len(result.held_out.members):
        more = "clips" if result.item_groups is None else "groups"
        return f"this cannot be told from chance. Label more {more}, or try another --preset."
    if result.item_groups is None and result.splits not in ("official", "test store"):
        return (
            "if some clips share a camera or a person, evaluate again with groups (--labels, "
            "--group-by). If not, train on all of them with `ddlearn fit`."
        )
    look = (
        ""
        if result.pooled.accuracy == 1
        else "see the mistakes with --report FILE.html --pictures, or "
    )
    return f"{look}train on all the clips with `ddlearn fit`."


def share(value: float | None, interval: Interval | None = None) -> str:
    """Write a share as a percentage, with its interval if given."""
    if value is None:
        return "–"
    if interval is None:
        return percent(value)
    return f"{percent(value)} ({100 * interval[0]:.1f} to {100 * interval[1]:.1f})"


def area(value: float | None, interval: Interval | None = None) -> str:
    """Write an AUC, with its interval if given."""
    if value is None:
        return "–"
    ends = "" if interval is None else f" ({interval[0]:.2f} to {interval[1]:.2f})"
    return rounded(value, 3) + ends


def _tables(result: Findings) -> dict[str, Rows]:
    scores = result.per_class
    caption, shown = "Classes", list(scores)
    if len(scores) > _MOST_CLASSES:
        caption = f"The {_MOST_CLASSES} classes of lowest recall, of {len(scores):,}"
        tested = [label for label in scores if scores[label].items]
        shown = sorted(tested, key=lambda label: scores[label].recall or 0)[:_MOST_CLASSES]
    classes = [
        {
            "": label,
            "tested": f"{scores[label].items:,}",
            "recall (95% interval)": share(scores[label].recall, scores[label].recall_interval),
            "specificity": share(scores[label].specificity),
            "precision": share(scores[label].precision),
        }
        for label in shown
    ]
    return {caption: classes, "Baselines": baselines(result)}


def facts(result: Findings) -> dict[str, Any]:
    """Return what was tested, and the main figures."""
    trials, pooled = result.trials, result.pooled
    train, test = _span([len(t.train) for t in trials]), _span([len(t.test) for t in trials])
    count = "1 trial" if len(trials) == 1 else f"{len(trials)} trials"
    shown: dict[str, Any] = {
        "items": f"{len(result.ids):,} in {len(result.classes)} classes",
        "groups": _grouping(result),
        "splits": f"{result.splits}: {count} of {train} training and {test} test items",
        "balanced accuracy": share(pooled.balanced_accuracy, pooled.balanced_interval),
    }
    if pooled.auc is not None:
        shown["ROC AUC"] = area(pooled.auc, pooled.auc_interval)
    if pooled.calibration_error is not None:
        shown["calibration error"] = f"{pooled.calibration_error:.3f}"
        shown |= result.wording.caveats()
    # Papers quote this mean. Over uneven test sets it would mislead, so only the JSON has it then.
    sizes = [len(trial.test) for trial in trials]
    if len(trials) > 1 and max(sizes) <= 1.25 * min(sizes):
        spread = percent(*mean_and_deviation([trial.accuracy for trial in trials]))
        shown["per trial"] = f"{spread} (mean ± standard deviation)"
    if result.video_accuracy is not None:
        shown["per video"] = f"{percent(result.video_accuracy)} right, by the vote of their clips"
    if (level := result.group_level) and any(one.items > 1 for one in level.predictions.values()):
        right = sum(one.predicted == one.label for one in level.predictions.values())
        shown["per group"] = (
            f"{right:,} of {len(level.predictions):,} right, "
            f"{share(level.pooled.accuracy, level.pooled.interval)}, by mean score"
        )
        if level.mixed:
            shown["per group"] += f"; groups of mixed labels, left out: {level.mixed:,}"
    return shown


def method(result: Findings) -> dict[str, Any]:
    """Return what was trained."""
    shown: dict[str, Any] = {"descriptors": result.descriptors}
    shown["settings"] = result.wording.applied(result.settings)
    if chosen := _chosen(result):
        shown["chosen in training"] = chosen
    shown["time"] = f"{result.seconds:,.1f} s"
    return shown


def _grouping(result: Findings) -> str:
    if (groups := result.item_groups) is None:
        return "none, so items of one camera or person may be both trained and tested on"
    words = f"{result.groups:,}"
    if result.grouped_by not in (None, "group"):
        words += f" by {result.grouped_by}"
    if divided := on_both_sides([(trial.train, trial.test) for trial in result.trials], groups):
        words += f", with {len(divided):,} on both sides of a split ({name_some(divided, limit=3)})"
    else:
        words += ", each kept on one side of every split"
    if alone := groups.count(None):
        words += f"; items without a group: {alone:,}"
    return words


def notes(result: Findings) -> list[str]:
    """Return the result's notes, and the key to classes that plots can only number."""
    names = zip(short_labels(result.classes), map(as_text, result.classes), strict=True)
    key = [f"{name} is {label}" for name, label in names if name[:1] == "#" and not can_draw(label)]
    note = f"No installed font can draw some labels, so the plots number them: {'; '.join(key)}."
    return [*result.notes, note] if key else result.notes


def _span(sizes: list[int]) -> str:
    return f"{min(sizes):,}" if min(sizes) == max(sizes) else f"{min(sizes):,} to {max(sizes):,}"


def _chosen(result: Findings) -> dict[str, str]:
    """Tally what the trials chose, less whatever only repeats a setting."""
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    for trial in result.trials:
        for name, value in readable_choices(trial.chosen, result.descriptors).items():
            tallies[name][as_text(value)] += 1
    return {
        name: " or ".join(v if len(tally) == 1 else f"{v} ({n}×)" for v, n in tally.most_common())
        for name, tally in tallies.items()
        if list(tally) != [as_text(result.settings.get(name))]
    }


def baselines(result: Findings) -> Rows:
    """Return a row for the method, and one for each baseline."""
    learned = Score(result.pooled.accuracy, result.pooled.balanced_accuracy)
    return [
        {
            "": name,
            "accuracy": percent(found.accuracy),
            "balanced": percent(found.balanced_accuracy),
        }
        for name, found in [(result.wording.learned, learned), *result.pooled_baselines.items()]
    ]


def _weights(result: Findings) -> Rows:
    if (weights := result.weights) is None:
        return []
    if weights.ndim == 1:
        pairs = zip(result.descriptors, weights, strict=True)
        return [{"descriptor": name, "weight": f"{weight:.2f}"} for name, weight in pairs]
    return [
        {"": label} | {name: f"{w:.2f}" for name, w in zip(result.descriptors, row, strict=True)}
        for label, row in zip(result.classes, weights, strict=True)
    ]
