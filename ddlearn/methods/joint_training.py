"""Training the joint learner on a store, round by round, and testing it."""

import hashlib
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ddlearn.clips import Clips
from ddlearn.compute.description import describe
from ddlearn.descriptors.identity import key_of
from ddlearn.descriptors.traits import traits_of
from ddlearn.evaluation.trial import Outcome
from ddlearn.learn.inputs import encode_labels
from ddlearn.learn.joint.learner import Learner, Progress
from ddlearn.learn.joint.model import Dictionary, finish, probabilities
from ddlearn.learn.joint.settings import Settings
from ddlearn.learn.joint.shards import Shards
from ddlearn.methods.joint_predictor import JointPredictor
from ddlearn.methods.protocol import Setup
from ddlearn.parallel.resident import load_shards


class Training:
    """One training set, its descriptors resident on the workers."""

    def __init__(self, clips: Clips, setup: Setup[Any]) -> None:
        self.settings = Settings.pick(vars(setup.settings))
        self.classes, self._labels = encode_labels(clips.labels)
        self._store, self._runner, self._seed = clips.store, setup.runner, setup.seed
        self.descriptors = setup.descriptors
        self._mirrors = [
            np.asarray(d.mirror_order())
            if setup.settings.mirror and traits_of(d).has_mirror
            else None
            for d in self.descriptors
        ]
        self._runner.hold(clips.store)
        self._shards = self.load(clips)
        problem = repr((clips.slots.tolist(), self._labels.tolist(), self.settings, self._seed))
        digest = hashlib.sha256(problem.encode()).hexdigest()[:16]
        self.checkpoints = [f"joint-{key_of(d)}-{digest}" for d in self.descriptors]

    def predictor(self) -> JointPredictor:
        """Learn, going on from the last round of an interrupted run."""
        return JointPredictor(self.classes, self.descriptors, self.finish(self.learn()))

    def test(self, clips: Clips) -> Outcome:
        """Learn, and judge `clips`, with the fixed dictionary as a baseline."""
        learned, shards = self.learn(), self.load(clips)

        def scores(learned: Sequence[Progress]) -> np.ndarray:
            pairs = zip(self.finish(learned), shards, strict=True)
            return np.sum([dictionary.scores(part) for dictionary, part in pairs], axis=0)

        baselines = {}
        if not self.settings.fixed_dictionary:
            baselines["fixed dictionary"] = self.classes[
                scores(self.unlearn(learned)).argmax(axis=1)
            ]
        rounds = max(len(progress.energy) for progress in learned)
        energies = [np.pad(p.energy, (0, rounds - len(p.energy)), "edge") for p in learned]
        found = scores(learned)
        return Outcome(
            self.classes[found.argmax(axis=1)],
            baselines,
            objective=np.sum(energies, axis=0),
            probabilities=probabilities(found),
        )

    def drop_checkpoints(self) -> None:
        """Forget the saved rounds."""
        for name in self.checkpoints:
            self._store.drop(name)

    def load(self, clips: Clips) -> list[Shards]:
        """Describe `clips` where that is still to do, and load each descriptor's grids."""
        stored = zip(describe(clips, self.descriptors, self._runner), self.descriptors, strict=True)
        return [load_shards(one, clips.slots, d.name, self._runner) for one, d in stored]

    def learn(self) -> list[Progress]:
        """Learn each descriptor's dictionary, saving every round."""
        learned = []
        for d, shards, name in zip(self.descriptors, self._shards, self.checkpoints, strict=True):
            saved = self._store.get(name)
            resume = None if saved is None else Progress.from_bytes(saved)
            if resume is not None:
                self._runner.say(f"Resuming {d.name} after round {len(resume.energy) - 1}.")
            learner = Learner(shards, self._labels, self.settings, self._seed)
            learned.append(learner.run(resume, partial(self._save, name)))
            first, last = learned[-1].energy[[0, -1]]
            rounds = len(learned[-1].energy) - 1
            self._runner.announce(f"{d.name}: energy {first:.4g} to {last:.4g} in {rounds} rounds.")
        return learned

    def unlearn(self, learned: Sequence[Progress]) -> list[Progress]:
        """Return to the first dictionaries, each with its own W."""
        return [
            Learner(shards, self._labels, self.settings, self._seed).rewind(progress)
            for shards, progress in zip(self._shards, learned, strict=True)
        ]

    def finish(self, learned: Sequence[Progress]) -> list[Dictionary]:
        """Fit the top layer."""
        return finish(learned, self._shards, self._mirrors, self._labels, self.settings)

    def _save(self, name: str, progress: Progress) -> None:
        self._store.put(name, progress.to_bytes())
        done, most = len(progress.energy) - 1, self.settings.max_rounds
        status = f"round {done} of at most {most}, energy {progress.energy[-1]:.4g}"
        self._runner.monitor.update(status, done / most)
