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
from ddlearn.learn.joint.responses import pooled_responses
from ddlearn.learn.joint.settings import Settings
from ddlearn.learn.joint.shards import Shards
from ddlearn.learn.joint.temperature import held_out_temperature
from ddlearn.methods.joint_predictor import JointPredictor
from ddlearn.methods.protocol import Setup
from ddlearn.parallel.resident import load_shards


class JointTraining:
    """One training set, its descriptors resident on the workers."""

    def __init__(self, clips: Clips, setup: Setup[Any]) -> None:
        self.settings = Settings.pick(vars(setup.settings))
        self.classes, self._labels = encode_labels(clips.labels)
        self._store, self._runner, self._seed = clips.store, setup.runner, setup.seed
        self.descriptors, self._groups = setup.descriptors, clips.groups
        self._calibrates = setup.settings.calibrate and self.settings.top == "svm"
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
        learned = self.learn()
        dictionaries, temperature = self.finish(learned), self._temperature(learned)
        return JointPredictor(self.classes, self.descriptors, dictionaries, temperature)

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
        found, temperature = scores(learned), self._temperature(learned)
        return Outcome(
            self.classes[found.argmax(axis=1)],
            baselines,
            objective=np.sum(energies, axis=0),
            chosen={"validated_on": "nothing"} if self._calibrates and not temperature else {},
            probabilities=probabilities(found, temperature),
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

    def _temperature(self, learned: Sequence[Progress]) -> float | None:
        if not self._calibrates:
            return None
        blocks = [
            pooled_responses(shards, one.first_words @ one.basis, one.regions, mirror)
            for shards, one, mirror in zip(self._shards, learned, self._mirrors, strict=True)
        ]
        cost = self.settings.top_loss_weight
        return held_out_temperature(blocks, self._labels, self._groups, cost=cost, seed=self._seed)

    def _save(self, name: str, progress: Progress) -> None:
        self._store.put(name, progress.to_bytes())
        done, most = len(progress.energy) - 1, self.settings.max_rounds
        status = f"round {done} of at most {most}, energy {progress.energy[-1]:.4g}"
        self._runner.monitor.update(status, done / most)
