"""The papers' experiments, with our figures beside the published ones."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from distributed import Client

from ddlearn.api.learning import evaluate
from ddlearn.api.stores import StorePath, ingest
from ddlearn.checks import whole_number
from ddlearn.clips import Clips
from ddlearn.display import percent, summary_html, summary_text
from ddlearn.errors import InputError
from ddlearn.evaluation.result import Result
from ddlearn.evaluation.scores import mean_and_deviation


@dataclass(frozen=True)
class _Experiment:
    """One figure of a paper, as a percentage, and the settings behind it.

    ``baseline`` names the baseline that the figure is of, if it is not of the learned model.
    """

    name: str
    published: float | None
    settings: dict[str, Any]
    splits: str
    trials: int | None
    labelling: str | None = None
    baseline: str | None = None


@dataclass(frozen=True)
class _Study:
    """What a paper did on one data set. ``size`` is the set's items and classes."""

    title: str
    paper: str
    method: str
    metric: str
    size: tuple[int, int]
    experiments: list[_Experiment]
    sweeps: dict[str, list[_Experiment]] = field(default_factory=dict)
    of_images: bool = False


def _steps(m: int, t: int, **others: Any) -> dict[str, Any]:
    """Return DL-PEGASOS's settings. The paper holds k and λ constant, in its footnote 4."""
    constant = {"n_representatives": 1, "regularization": 0.05}
    return {"n_constraints": m, "n_iterations": t, **constant, **others}


def _ucla() -> _Study:
    def fifty(name: str, published: float, **others: Any) -> _Experiment:
        settings = _steps(150, 25, **others)
        return _Experiment(f"50 classes, {name}", published, settings, "official", None, "50")

    def nine(name: str, published: float | None, m: int, t: int, **others: Any) -> _Experiment:
        return _Experiment(name, published, _steps(m, t, **others), "halves", 20, "9")

    per_class = {"weighting": "per_class", "classifier": "logistic"}
    experiments = [
        fifty("shared weights", 99),
        fifty("per-class weights", 99, **per_class),
        replace(fifty("LBP alone", 90), baseline="lbp alone"),
        nine("9 classes, shared weights", 95.6, 100, 25),
        nine("9 classes, per-class weights", 82, 100, 25, **per_class),
        replace(nine("8 classes, shared weights", None, 100, 25), labelling="8"),
    ]
    sweeps = {
        "Fig. 2(a): 9 classes, T = 25 (published: levels off near 95%)": [
            nine(f"m = {m}", None, m, 25) for m in (1, 3, 10, 30, 100, 300, 1000, 7000)
        ],
        "Fig. 2(b): 9 classes, m = 100 (published: levels off near 95%)": [
            nine(f"T = {t}", None, 100, t) for t in (1, 2, 5, 10, 25, 50, 100)
        ],
    }
    return _Study("UCLA", _GHANEM, "pegasos", "accuracy", (200, 50), experiments, sweeps)


def _images(title: str, *, column: int, size: tuple[int, int], splits: str, n_words: int) -> _Study:
    """Return the study of one column of the joint learner's tables."""

    def run(name: str, row: tuple[float, ...], words: int, **others: Any) -> _Experiment:
        settings = {"n_words": words, "regions": "random", "n_regions": 30} | others
        return _Experiment(name, row[column], settings, splits, trials=1)

    joint = run(f"{n_words} words, learned jointly", _JOINT, n_words)
    fixed = run("400 words, fixed dictionary", _FIXED, 400, fixed_dictionary=True)
    sweeps = {
        "Table 1: pooling regions, with 300 words": [
            *(run(f"{n} regions", row, 300, n_regions=n) for n, row in _BY_REGIONS.items()),
            run("pyramid of 21", _PYRAMID, 300, regions="pyramid"),
        ],
        "Table 2: words, with 30 regions": [
            run(f"{n} words", row, n) for n, row in _BY_WORDS.items()
        ],
    }
    experiments = [replace(one, trials=10) for one in (joint, fixed)]
    return _Study(title, _LOBEL, "joint", "balanced_accuracy", size, experiments, sweeps, True)


_GHANEM = "Ghanem and Ahuja, ECCV 2010"
_LOBEL = "Lobel, Vidal and Soto, ICCV 2013"

# Lobel, Vidal and Soto's Tables 1 to 3. The columns are Caltech101, 15 Scenes and MIT67.
# The 15 Scenes figures for 300 words and 30 regions differ between the tables as published.
_BY_REGIONS = {
    10: (65.7, 70.2, 30.5),
    20: (71.5, 80.4, 35.6),
    30: (72.9, 84.6, 39.5),
    40: (72.7, 84.1, 39.3),
    50: (72.0, 82.3, 38.9),
    60: (70.1, 80.9, 38.2),
}
_PYRAMID = (70.7, 78.1, 33.2)
_BY_WORDS = {
    50: (58.7, 72.1, 31.3),
    100: (64.3, 80.5, 35.2),
    200: (70.1, 84.6, 38.5),
    300: (72.9, 83.5, 39.5),
    400: (72.3, 83.2, 39.3),
    500: (71.8, 82.8, 39.1),
}
_JOINT = (72.9, 84.6, 39.5)
_FIXED = (63.9, 78.1, 33.2)

_DYNTEX = _Experiment("shared weights", 63.7, _steps(2000, 100), "halves", 20)
_STUDIES = {
    "dyntex++": _Study("DynTex++", _GHANEM, "pegasos", "accuracy", (3600, 36), [_DYNTEX]),
    "ucla": _ucla(),
    "scenes15": _images("15 Scenes", column=1, size=(4485, 15), splits="train:100", n_words=200),
    "caltech101": _images("Caltech101", column=0, size=(9144, 102), splits="train:30", n_words=300),
    "mit67": _images("MIT67", column=2, size=(6700, 67), splits="official", n_words=300),
}


@dataclass(frozen=True)
class Comparison:
    """Our figure for one experiment, and the paper's.

    Attributes
    ----------
    table, experiment : str
    ours : float
        The mean over trials, from 0 to 1.
    deviation : float or None
        The standard deviation over trials, if there were several.
    published : float or None
        From 0 to 1. None where the paper prints no number.
    result : Result
        The evaluation behind our figure.
    """

    table: str
    experiment: str
    ours: float
    deviation: float | None
    published: float | None
    result: Result = field(repr=False)


@dataclass(frozen=True, repr=False)
class Reproduction:
    """A paper's experiments on one data set. `reproduce` returns one.

    Attributes
    ----------
    dataset : str
    comparisons : list of Comparison
    notes : list of str
    """

    dataset: str
    comparisons: list[Comparison]
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        """Return the figures, and the results behind them, as JSON values."""
        study = _STUDIES[self.dataset]
        return {
            "dataset": self.dataset,
            "paper": study.paper,
            "metric": study.metric,
            "comparisons": [vars(c) | {"result": c.result.to_dict()} for c in self.comparisons],
            "notes": self.notes,
        }

    def __repr__(self) -> str:
        return summary_text(*self._summary(), notes=self.notes)

    def _repr_html_(self) -> str:
        return summary_html(*self._summary(), notes=self.notes)

    def _summary(self) -> tuple[str, dict[str, Any], dict[str, list[dict[str, Any]]]]:
        study = _STUDIES[self.dataset]
        tables: dict[str, list[dict[str, Any]]] = {}
        for one in self.comparisons:
            tables.setdefault(one.table, []).append(
                {
                    "": one.experiment,
                    "ours": percent(one.ours, one.deviation),
                    "published": "–" if one.published is None else percent(one.published),
                    "splits": one.result.splits,
                    "trials": len(one.result.trials),
                }
            )
        facts = {
            "paper": study.paper,
            "figures": f"{study.metric.replace('_', ' ')}, mean ± standard deviation over trials",
            "preset": "paper; docs/departures.md lists where it differs from the paper",
        }
        return f"The {study.title} experiments", facts, tables


def reproduce(
    dataset: str,
    source: StorePath,
    store: StorePath,
    *,
    trials: int | None = None,
    sweeps: bool = True,
    seed: int = 0,
    storage_options: Mapping[str, Any] | None = None,
    client: Client | None = None,
) -> Reproduction:
    """Ingest a published data set, and run a paper's experiments on it.

    Parameters
    ----------
    dataset : {"dyntex++", "ucla", "scenes15", "caltech101", "mit67"}
    source : path
        The folder of the data set, as distributed.
    store : path or URL
    trials : int, optional
        Random splits per experiment. By default as many as in the paper, but one for each point
        of the joint learner's sweeps. Official splits are always used whole.
    sweeps : bool
        Also vary m and T on UCLA, or the regions and words on a set of images.
    seed, storage_options, client
        As for `evaluate` and `ingest`.

    Returns
    -------
    Reproduction
    """
    dataset = str(dataset).lower()
    if dataset not in _STUDIES:
        raise InputError(
            f"dataset must be one of {', '.join(_STUDIES)}, not {dataset!r}. For any other, run "
            "ingest, and then evaluate with --preset paper."
        )
    study = _STUDIES[dataset]
    trials = None if trials is None else whole_number("trials", trials)
    clips = ingest(source, store, storage_options=storage_options, client=client)
    _check_layout(study, clips, source)
    notes = _differences(study, clips)

    tables = {"Main results": study.experiments, **(study.sweeps if sweeps else {})}
    results: dict[str, Result] = {}
    comparisons = []
    for table, experiments in tables.items():
        for one in experiments:
            if one.labelling and one.labelling not in clips.catalog.labellings:
                notes.append(f"These files give no {one.labelling}-class labels to test on.")
                continue
            draws = None if one.splits == "official" else trials or one.trials
            key = repr((one.labelling, one.settings, draws))  # the tables share some runs
            if key not in results:
                result = evaluate(
                    clips.relabel(one.labelling) if one.labelling else clips,
                    method=study.method,
                    preset="paper",
                    settings=one.settings,
                    splits=one.splits,
                    trials=draws,
                    seed=seed,
                    client=client,
                )
                assert isinstance(result, Result)
                results[key] = result
            comparisons.append(_compare(table, one, results[key], study.metric))
            notes += results[key].notes
    return Reproduction(dataset, comparisons, list(dict.fromkeys(notes)))


def _check_layout(study: _Study, clips: Clips, source: StorePath) -> None:
    """Refuse a folder that cannot be the data set."""
    first = study.experiments[0]
    if (clips.catalog.kind == "images") != study.of_images:
        lack = f"it holds {clips.catalog.kind}"
    elif first.labelling and first.labelling not in clips.catalog.labellings:
        lack = "its files are not named as that set's are"
    elif first.splits == "official" and not clips.official_splits:
        lack = "the files that list its official splits are missing"
    else:
        return
    raise InputError(
        f"{source} is not laid out as {study.title}: {lack}. Give the folder as it is "
        "distributed, and a new store."
    )


def _differences(study: _Study, clips: Clips) -> list[str]:
    """Say how the files differ from those behind the published figures."""
    notes = []
    if (len(clips), len(clips.classes)) != study.size:
        notes.append(
            f"These are {len(clips):,} items in {len(clips.classes)} classes, but {study.title} "
            f"has {study.size[0]:,} in {study.size[1]}, so the figures cannot be compared."
        )
    if study is _STUDIES["ucla"] and tuple(clips.frame_shape) != (48, 48):
        notes.append("The paper used the 48 × 48 patches of ucla_patches.mat, not whole frames.")
    return notes


def _compare(table: str, experiment: _Experiment, result: Result, metric: str) -> Comparison:
    name = experiment.baseline
    scores = [getattr(t.baselines[name] if name else t, metric) for t in result.trials]
    published = experiment.published and round(experiment.published / 100, 3)
    return Comparison(table, experiment.name, *mean_and_deviation(scores), published, result)
