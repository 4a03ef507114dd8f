"""DL-PEGASOS on the features in a store, at a cost that is linear in the number of clips."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ddlearn.checks import positive_number, whole_number
from ddlearn.clips import Clips
from ddlearn.compute.description import describe
from ddlearn.compute.features import FeatureSet, ensure_features
from ddlearn.compute.scoring import map_blocks
from ddlearn.descriptors.blocks import Block
from ddlearn.descriptors.colour import Colour
from ddlearn.descriptors.traits import traits_of
from ddlearn.display import name_some
from ddlearn.errors import InputError
from ddlearn.evaluation.trial import Outcome
from ddlearn.learn.linear import training
from ddlearn.learn.linear.discriminant import Sums
from ddlearn.learn.linear.folds import even_sample
from ddlearn.learn.linear.scaling import Scaling, blocks_of
from ddlearn.learn.linear.training import Options, Trained
from ddlearn.methods.deferred import Deferred
from ddlearn.methods.linear_predictor import LinearPredictor, compact, scaled_features
from ddlearn.methods.pegasos_settings import PegasosSettings
from ddlearn.methods.protocol import Setup, Sides, Tester
from ddlearn.parallel import Runner

# Sums grow with the square of the features. These three bound the driver's memory.
_MOST_SUMMED_FEATURES = 7000
_STRIP = 4096
_STRIPS_IN_FLIGHT = 4
_EXAMPLE_BYTES = 256 << 20

_UNEQUAL = 3


def obstacle(clips: Clips, setup: Setup[PegasosSettings]) -> str | None:
    """Say why `clips` cannot be learned this way, if they cannot."""
    if need := setup.settings.need_for_matrix(setup.descriptors):
        return need
    _options(setup)  # bad settings are refused before the long work
    _priors(setup.settings.class_weight, *np.unique(clips.labels, return_counts=True))
    if len(clips) > training.SAMPLE:
        widths = ensure_features(clips, setup.fitted_on(clips).descriptors, setup.runner).widths
        if sum(widths) > _MOST_SUMMED_FEATURES:
            return f"{sum(widths):,} features are too many to sum over so many clips"
    return None


def fit(clips: Clips, setup: Setup[PegasosSettings]) -> LinearPredictor:
    """Learn from all of `clips`."""
    _mention_imbalance(clips, setup)
    classes, codes, features, trained = _train(clips, setup, with_baselines=False)
    most = _EXAMPLE_BYTES // (2 * sum(features.widths))
    kept = even_sample(codes, most, np.random.default_rng(setup.seed))
    known, rows = features.select(kept), np.empty((len(kept), sum(features.widths)), np.float16)
    blocks = zip(setup.descriptors, blocks_of(features.widths), strict=True)
    colours, knows_grey = [block for one, block in blocks if isinstance(one, Colour)], False
    for strip in known.strips(_STRIP):
        rows[strip] = compact(trained.scaling(taken := known.take(strip)))
        knows_grey |= any(not np.all(taken[:, block].any(axis=1)) for block in colours)
    examples = {"ids": clips.ids[kept], "labels": classes[codes[kept]], "features": rows}
    return LinearPredictor(
        classes,
        setup.descriptors,
        trained.scaling,
        trained.classifier,
        trained.chosen.weights,
        _choices(trained),
        {name: Deferred.of(values) for name, values in examples.items()},
        knows_grey,
    )


def tester(trials: Sequence[Sides], setup: Setup[PegasosSettings]) -> Tester:
    """Return what runs a trial, having described the clips of all trials in one pass."""
    _mention_imbalance(trials[0][0], setup)
    views = [view for sides in trials for view in sides]
    is_one_store = all(view.catalog is views[0].catalog for view in views)
    if is_one_store and not any(traits_of(descriptor).learns for descriptor in setup.descriptors):
        involved = np.unique(np.concatenate([view.slots for view in views]))
        describe(views[0].at(involved), setup.descriptors, setup.runner)
    return _test


def _test(train: Clips, test: Clips, setup: Setup[PegasosSettings]) -> Outcome:
    classes, _, features, trained = _train(train, setup, with_baselines=True)
    stored = describe(test, setup.descriptors, setup.runner)
    scorer = partial(_answers, setup.descriptors, trained)
    answers = map_blocks("predict", scorer, stored, test.slots, setup.runner)
    probabilities, guesses = np.split(answers, [len(classes)], axis=1)
    names = ["equal weights", *(f"{name} alone" for name in features.names)]
    return Outcome(
        classes[probabilities.argmax(axis=1)],
        dict(zip(names, classes[guesses.T.astype(int)], strict=True)),
        trained.chosen.weights,
        trained.objective,
        _choices(trained),
        probabilities=probabilities,
    )


def _answers(descriptors: Sequence[Any], trained: Trained, blocks: Sequence[Block]) -> np.ndarray:
    """Return the probabilities, followed by the class that each baseline picks."""
    scaled = scaled_features(descriptors, trained.scaling, blocks)
    guesses = [baseline.scores(scaled).argmax(axis=1) for baseline in trained.baselines]
    return np.column_stack([trained.classifier.probabilities(scaled), *guesses])


def _train(
    clips: Clips, setup: Setup[PegasosSettings], *, with_baselines: bool
) -> tuple[np.ndarray, np.ndarray, FeatureSet, Trained]:
    classes, codes = np.unique(np.array(clips.labels.tolist()), return_inverse=True)
    if len(classes) < 2:
        raise InputError(f"Training needs two classes or more; the labels hold {classes.tolist()}.")
    priors = _priors(setup.settings.class_weight, classes, np.bincount(codes))
    features = ensure_features(clips, setup.descriptors, setup.runner)
    rows, options = _StoredRows(features, setup.runner), _options(setup)
    found = training.train(
        rows, codes, clips.groups, priors, options, with_baselines=with_baselines
    )
    return classes, codes, features, found


def _options(setup: Setup[PegasosSettings]) -> Options:
    given = setup.settings
    if not isinstance(given.screen, bool | np.bool_):
        raise InputError(f"screen must be True or False, not {given.screen!r}.")
    regularization = (
        Options.regularization if given.regularization == "auto" else given.regularization
    )
    shrinkages = training.SHRINKAGES if given.shrinkage == "auto" else [given.shrinkage]
    return Options(
        regularization=positive_number("regularization", regularization),
        n_constraints=whole_number("n_constraints", given.n_constraints),
        n_iterations=whole_number("n_iterations", given.n_iterations),
        screen=given.screen,
        shrinkages=[positive_number("shrinkage", value) for value in shrinkages],
        seed=setup.seed,
    )


def _priors(class_weight: Any, classes: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return each class's count times the weight of one of its items, as scikit-learn means it."""
    if class_weight == "balanced":
        return np.ones(len(classes))
    if class_weight is None:
        return counts
    if not isinstance(class_weight, Mapping):
        raise InputError(
            "class_weight must be 'balanced', None or a mapping of labels to weights, "
            f"not {class_weight!r}."
        )
    names = [str(label) for label in classes]  # JSON has only text for keys
    weights = {str(label): weight for label, weight in class_weight.items()}
    # A split may lack a class, so a strange name is a mistake only if it leaves a class unnamed.
    if (strange := sorted(weights.keys() - names)) and set(names) - weights.keys():
        raise InputError(
            f"class_weight names {name_some(strange)}, but the classes are {name_some(names)}."
        )
    return counts * [positive_number(f"The weight of {n}", weights.get(n, 1)) for n in names]


def _mention_imbalance(clips: Clips, setup: Setup[PegasosSettings]) -> None:
    counts = np.unique(clips.labels, return_counts=True)[1]
    if setup.settings.class_weight is None and counts.max() >= _UNEQUAL * counts.min():
        setup.runner.say(
            f"Classes have from {counts.min():,} to {counts.max():,} training items, so doubtful "
            "clips go to the common ones. --set class_weight=balanced treats all classes alike."
        )


def _choices(trained: Trained) -> dict[str, Any]:
    return {
        "classifier": "linear",
        "shrinkage": trained.chosen.shrinkage,
        "screened_out": np.flatnonzero(~trained.kept).tolist(),
        "validated_on": trained.validated_on,
    }


@dataclass(frozen=True)
class _StoredRows:
    """Features in a store. The workers read and sum them."""

    features: FeatureSet
    runner: Runner

    @property
    def widths(self) -> Sequence[int]:
        return self.features.widths

    def take(self, positions: np.ndarray) -> np.ndarray:
        return self.features.take(positions)

    def sums(
        self, positions: np.ndarray, codes: np.ndarray, n_classes: int, scaling: Scaling
    ) -> Iterator[Sums]:
        members = self.features.select(positions)
        return self.runner.stream(
            "sum-features",
            partial(_sum, scaling, n_classes),
            ((members.select(strip), codes[strip]) for strip in members.strips(_STRIP)),
            unit="items",
            total=len(positions),
            size=lambda strip: len(strip[0]),
            ahead=_STRIPS_IN_FLIGHT,
        )


def _sum(scaling: Scaling, n_classes: int, strip: tuple[FeatureSet, np.ndarray]) -> Sums:
    features, codes = strip
    return Sums.of(scaling(features.take()), codes, n_classes)
