"""Block-coordinate descent on the dictionary Θ and the classifiers W.

A round moves Θ, takes the latent step and solves for W. It is accepted only if the energy, with
the exact hinge, has fallen.
"""

import io
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from ddlearn.learn.joint.hinge import hinge, solve_weights
from ddlearn.learn.joint.norm_step import LatentBound, solve_words
from ddlearn.learn.joint.pooling import Pooled, max_pool
from ddlearn.learn.joint.regions import pyramid_regions, random_regions
from ddlearn.learn.joint.responses import pooled_responses
from ddlearn.learn.joint.settings import Settings
from ddlearn.learn.joint.shards import Shard, Shards, in_order
from ddlearn.learn.joint.spread_step import spread, spread_gradient
from ddlearn.learn.joint.start import learning_basis, sample_descriptors, starting_words
from ddlearn.npy import read_member

FIRST_STEP = 0.1  # as a share of the dictionary's norm; a rejected round halves it
LEAST_STEP = FIRST_STEP / 10
MOMENTUM = 0.5
BOUND_PASSES = 6


@dataclass(frozen=True)
class Progress:
    """All that is needed to go on after a round."""

    regions: np.ndarray
    basis: np.ndarray  # the dictionary for stored descriptors is words @ basis
    first_words: np.ndarray
    words: np.ndarray
    last_move: np.ndarray
    weights: np.ndarray  # (classes, regions * words)
    slopes: np.ndarray  # the W step's dual variables
    penalty: float  # C₁, with the factor 1 / K
    energy: np.ndarray  # at the start and after each accepted round
    step: float = FIRST_STEP

    def to_bytes(self) -> bytes:
        """Serialise, without pickle."""
        buffer = io.BytesIO()
        np.savez(buffer, **vars(self))
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Undo `to_bytes`."""
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            arrays = {n.removesuffix(".npy"): read_member(archive, n) for n in archive.namelist()}
        values: dict[str, Any] = {n: v if v.ndim else v.item() for n, v in arrays.items()}
        return cls(**values)


class _Latent(NamedTuple):
    shards: Shards  # the latent indices stay beside the descriptors
    responses: np.ndarray  # (items, regions * words)


@dataclass(frozen=True)
class Learner:
    """Learns one dictionary.

    Attributes
    ----------
    shards : Shards
    labels : ndarray of int, shape (items,)
        Every class from 0 up occurs.
    settings : Settings
    seed : int
    """

    shards: Shards
    labels: np.ndarray
    settings: Settings
    seed: int

    def run(
        self, resume: Progress | None = None, on_round: Callable[[Progress], None] | None = None
    ) -> Progress:
        """Learn until the energy stops falling, calling `on_round` after every round."""
        if resume is not None and self._is_finished(resume):
            return resume
        progress = resume or self._start()
        latent = self._latent_step(progress)
        if resume is None:
            progress = self._weight_step(progress, latent)
        while True:
            if on_round is not None:
                on_round(progress)
            if self._is_finished(progress):
                return progress
            trial = self._word_step(progress, latent)
            trial_latent = self._latent_step(trial)
            trial = self._weight_step(trial, trial_latent)
            if trial.energy[-1] < progress.energy[-1]:
                progress, latent = trial, trial_latent
            else:
                # The paper's step has no length to shorten: trying again would repeat it.
                step = progress.step / 2 if self.settings.penalty == "spread" else 0.0
                progress = replace(progress, step=step, last_move=np.zeros_like(progress.words))

    def rewind(self, progress: Progress) -> Progress:
        """Return to round 0, which is the fixed dictionary's result, without clustering again."""
        start = self._before_rounds(progress.regions, progress.basis, progress.first_words)
        return self._weight_step(start, self._latent_step(start))

    @property
    def _cost(self) -> float:
        return self.settings.loss_weight / len(self.labels)

    def _is_finished(self, progress: Progress) -> bool:
        energy, settings = progress.energy, self.settings
        if settings.fixed_dictionary or len(energy) > settings.max_rounds:
            return True
        # Two rounds are judged together, since a step with momentum may overshoot once.
        is_flat = len(energy) > 2 and energy[-3] - energy[-1] < 2 * settings.tolerance * energy[-1]
        return bool(is_flat or progress.step < LEAST_STEP)

    def _start(self) -> Progress:
        settings, n_items = self.settings, len(self.labels)
        if settings.regions == "pyramid":
            regions = pyramid_regions()
        else:
            in_time = self.shards.map("grid-shape", _steps)[0] > 1
            rng = np.random.default_rng(self.seed)
            regions = random_regions(settings.n_regions, rng, in_time=in_time)
        sample = sample_descriptors(self.shards, n_items, settings.n_words, self.seed)
        basis = learning_basis(sample, settings.whitening)
        words = starting_words(sample, basis, settings.n_words, settings.start, self.seed)
        # A spread of N cancels the 1 / N of Eq. 10, so C₂ means the same on any data set.
        responses = pooled_responses(self.shards, words @ basis, regions)
        words *= np.sqrt(n_items / (spread(responses) or n_items))
        return self._before_rounds(regions, basis, words)

    def _before_rounds(self, regions: np.ndarray, basis: np.ndarray, words: np.ndarray) -> Progress:
        slopes = np.zeros((len(self.labels), self.labels.max() + 1))
        nothing = np.empty(0)
        return Progress(regions, basis, words, words, 0 * words, nothing, slopes, 0.0, nothing)

    def _latent_step(self, progress: Progress) -> _Latent:
        dictionary = progress.words @ progress.basis
        shards = self.shards.attach("max-pool", _pool, dictionary, progress.regions)
        return _Latent(shards, in_order(shards.map("pooled-responses", _responses)))

    def _weight_step(self, progress: Progress, latent: _Latent) -> Progress:
        responses, settings = latent.responses, self.settings
        weights, slopes = solve_weights(
            responses, self.labels, progress.slopes, cost=self._cost, smoothing=settings.smoothing
        )
        weight_size = float(np.square(weights, dtype=np.float64).sum())
        by_spread = settings.penalty == "spread"
        word_size = spread(responses) if by_spread else float(np.square(progress.words).sum())
        is_first = not len(progress.energy)
        penalty = weight_size / (word_size or 1) if is_first else progress.penalty  # Eq. 22
        loss = hinge(responses @ weights.T, self.labels).sum(dtype=np.float64)
        energy = np.append(
            progress.energy, (weight_size + penalty * word_size) / 2 + self._cost * loss
        )
        return replace(progress, weights=weights, slopes=slopes, penalty=penalty, energy=energy)

    def _word_step(self, progress: Progress, latent: _Latent) -> Progress:
        if self.settings.penalty == "norm":
            bound = LatentBound(
                latent.shards,
                self.labels,
                progress.regions,
                progress.basis,
                progress.weights.reshape(len(progress.weights), len(progress.regions), -1),
                penalty=progress.penalty,
                cost=self._cost,
                smoothing=self.settings.smoothing,
            )
            return replace(progress, words=solve_words(bound, progress.words, passes=BOUND_PASSES))
        # Solving for W costs far less than a pass, so it follows every single step on Θ.
        gradient = spread_gradient(
            *latent, progress.weights, progress.slopes, penalty=progress.penalty, cost=self._cost
        )
        gradient = gradient @ progress.basis.T
        length = progress.step * np.linalg.norm(progress.words) / (np.linalg.norm(gradient) or 1)
        move = MOMENTUM * progress.last_move - length * gradient
        return replace(progress, words=progress.words + move, last_move=move)


def _steps(shard: Shard) -> int:
    return shard.grids.shape[1]


def _pool(shard: Shard, dictionary: np.ndarray, regions: np.ndarray) -> Pooled:
    return max_pool(shard.grids, dictionary, regions)


def _responses(shard: Shard, pooled: Pooled) -> tuple[np.ndarray, np.ndarray]:
    return shard.positions, pooled.responses.reshape(len(shard.positions), -1)
