"""DL-PEGASOS as published: on the matrix of distances in a store."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ddlearn.clips import Clips
from ddlearn.compute.pairs import ensure_pairs, nearest, read_pairs
from ddlearn.descriptors.protocol import Descriptor
from ddlearn.descriptors.traits import traits_of
from ddlearn.evaluation.trial import Outcome
from ddlearn.learn.inputs import encode_labels
from ddlearn.learn.pegasos import DLPegasos
from ddlearn.learn.pegasos.checks import check_settings
from ddlearn.methods.matrix_predictor import MatrixPredictor, votes_by_neighbors
from ddlearn.methods.pegasos_settings import PegasosSettings
from ddlearn.methods.protocol import Setup, Sides, Tester
from ddlearn.parallel import Runner
from ddlearn.parallel.config import matrix_memory
from ddlearn.store import Rectangle


def fit(clips: Clips, setup: Setup[PegasosSettings]) -> MatrixPredictor:
    """Learn from all of `clips`."""
    estimator = _estimator(setup)
    encode_labels(clips.labels)
    _train(estimator, clips, setup.descriptors, setup.runner)
    return MatrixPredictor.on(clips, setup.descriptors, estimator, setup.runner)


def tester(trials: Sequence[Sides], setup: Setup[PegasosSettings]) -> Tester:
    """Return what runs a trial. Where it can, it reads the distances once for all of them."""
    _estimator(setup)  # bad settings are refused before the long work
    views, chosen = [view for sides in trials for view in sides], setup.descriptors
    is_one_store = all(view.catalog is views[0].catalog for view in views)
    trained = np.unique(np.concatenate([train.slots for train, _ in trials]))
    involved = np.unique(np.concatenate([view.slots for view in views]))
    learns = any(traits_of(descriptor).learns for descriptor in chosen)
    if learns or not is_one_store or not _fits_in_memory(len(involved), len(trained), chosen):
        return _test_by_tiles
    table = _table(views[0].at(involved), views[0].at(trained), chosen, setup.runner)

    def test_by_table(train: Clips, test: Clips, setup: Setup[PegasosSettings]) -> Outcome:
        columns = table.take(np.searchsorted(trained, train.slots), axis=1)
        known = columns[np.searchsorted(involved, train.slots)]
        rivals = _rivals(_estimator(setup).fit(known, train.labels, train.groups), chosen)
        unseen = columns[np.searchsorted(involved, test.slots)]
        return _outcome(rivals, [rival.predict_proba(unseen) for rival in rivals.values()])

    return test_by_table


def _test_by_tiles(train: Clips, test: Clips, setup: Setup[PegasosSettings]) -> Outcome:
    """Train on one view and test on another, of any size and in any store."""
    estimator, runner = _estimator(setup), setup.runner
    _train(estimator, train, setup.descriptors, runner)
    rivals = _rivals(estimator, setup.descriptors)
    matrices, _ = ensure_pairs(test, train, setup.descriptors, runner)
    answers = {}
    if voters := {name: rival for name, rival in rivals.items() if votes_by_neighbors(rival)}:
        weights = np.array([voter.combination() for voter in voters.values()])
        found = nearest(matrices, test, train, weights, estimator.neighbors_needed_, runner)
        for (name, voter), indices, distances in zip(voters.items(), *found, strict=True):
            answers[name] = voter.proba_neighbors(indices, distances)
    if "learned" not in answers:
        step = max(matrix_memory() // (16 * len(train) * len(matrices)), 1)
        strips = np.split(test.slots, range(step, len(test), step))
        tables = (read_pairs(matrices, [(rows, train.slots)], runner)[0] for rows in strips)
        answers["learned"] = np.vstack([estimator.predict_proba(table) for table in tables])
    return _outcome(rivals, [answers[name] for name in rivals])


def _estimator(setup: Setup[PegasosSettings]) -> DLPegasos:
    known = DLPegasos().get_params()
    settings = {name: value for name, value in vars(setup.settings).items() if name in known}
    estimator = DLPegasos(**settings, random_state=setup.seed)
    check_settings(estimator.get_params())
    return estimator


def _fits_in_memory(rows: int, columns: int, descriptors: Sequence[Descriptor]) -> bool:
    return 4 * rows * columns * len(descriptors) <= matrix_memory()


def _table(
    query: Clips, reference: Clips, descriptors: Sequence[Descriptor], runner: Runner
) -> np.ndarray:
    matrices, _ = ensure_pairs(query, reference, descriptors, runner)
    return read_pairs(matrices, [(query.slots, reference.slots)], runner)[0]


def _train(
    estimator: DLPegasos, clips: Clips, descriptors: Sequence[Descriptor], runner: Runner
) -> None:
    if _fits_in_memory(len(clips), len(clips), descriptors):
        estimator.fit(_table(clips, clips, descriptors, runner), clips.labels, clips.groups)
        return

    def read(requests: list[Rectangle]) -> Iterator[np.ndarray]:
        rectangles = [(clips.slots[rows], clips.slots[columns]) for rows, columns in requests]
        matrices, _ = ensure_pairs(clips, clips, descriptors, runner, rectangles)
        sizes = np.cumsum([4 * len(r) * len(c) * len(descriptors) for r, c in rectangles])
        loads = sizes // max(matrix_memory() // 4, 1)
        for load in np.unique(loads):
            wanted = [rectangles[index] for index in np.flatnonzero(loads == load)]
            yield from read_pairs(matrices, wanted, runner)

    runner.say(
        f"The matrix of {len(clips):,} training items is larger than ddlearn.matrix-memory, so "
        "training uses sampled pairs and within-class blocks."
    )
    estimator.fit_blocks(read, clips.labels, clips.groups)


def _rivals(estimator: DLPegasos, descriptors: Sequence[Descriptor]) -> dict[str, DLPegasos]:
    """Return the learned estimator first, then its baselines."""
    alone = zip(descriptors, np.eye(len(descriptors)), strict=True)
    return {
        "learned": estimator,
        "equal weights": estimator.with_weights(np.ones(len(descriptors))),
        **{f"{descriptor.name} alone": estimator.with_weights(w) for descriptor, w in alone},
    }


def _outcome(rivals: Mapping[str, DLPegasos], confidences: Sequence[np.ndarray]) -> Outcome:
    learned = rivals["learned"]
    answers = {
        name: learned.classes_[confidence.argmax(axis=1)]
        for name, confidence in zip(rivals, confidences, strict=True)
    }
    predicted = answers.pop("learned")
    is_knn = learned.chosen_["classifier"] == "knn"
    return Outcome(
        predicted,
        answers,
        learned.weights_,
        learned.objective_,
        learned.chosen_ if is_knn else learned.chosen_ | {"baselines' classifier": "knn"},
        probabilities=confidences[0],
    )
