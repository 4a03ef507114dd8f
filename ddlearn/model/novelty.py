"""Telling footage that is unlike a model's training set."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ddlearn.clips import Clips
from ddlearn.compute.features import ensure_features
from ddlearn.descriptors.blocks import Block, features_of
from ddlearn.descriptors.colour import filled_where_grey
from ddlearn.descriptors.layout import Layout
from ddlearn.descriptors.texture import Texture
from ddlearn.descriptors.traits import traits_of
from ddlearn.learn.novelty import NoveltyModel
from ddlearn.methods.pegasos_settings import PRESETS
from ddlearn.parallel import Runner

_SAMPLE = 2000
# Squared distances that cropping, resizing or compressing a clip can cause. These two count pixels
# on a lattice, so clips of a fixed camera agree more closely than a clip and its edited copy.
_NOISE: dict[type, float] = {Texture: 0.15, Layout: 0.075}


@dataclass(frozen=True)
class NoveltyCheck:
    """Looks at the features of a model's own descriptors or, if none has any, of `extra` ones.

    Attributes
    ----------
    watched : list of int
        Positions among the model's descriptors followed by `extra`.
    """

    model: NoveltyModel
    watched: list[int]
    extra: list[Any]

    @classmethod
    def fit(
        cls, clips: Clips, own: Sequence[Any], runner: Runner, *, false_alarms: float, seed: int
    ) -> Self:
        """Learn what is usual from a bounded sample of the training clips."""
        has_features = any(traits_of(descriptor).has_features for descriptor in own)
        of_grey = [d for d in PRESETS["best"].resolve(None) if not traits_of(d).wants_colour]
        extra = [] if has_features else of_grey
        watched = {i: d for i, d in enumerate([*own, *extra]) if traits_of(d).has_features}
        sample = clips[np.sort(np.random.default_rng(seed).permutation(len(clips))[:_SAMPLE])]
        features = ensure_features(sample, list(watched.values()), runner)
        model = NoveltyModel.fit(
            features.take(),
            features.widths,
            sample.groups,
            noise=[_NOISE.get(type(descriptor), 0) for descriptor in watched.values()],
            false_alarms=false_alarms,
            seed=seed,
        )
        return cls(model, list(watched), extra)

    def at_rate(self, false_alarms: float) -> Self:
        """Return a check that flags another share of ordinary footage."""
        return replace(self, model=self.model.with_false_alarms(false_alarms))

    def unknown(self, descriptors: Sequence[Any], blocks: Sequence[Block]) -> np.ndarray:
        """Flag clips (n,), given the blocks of the model's descriptors and then of `extra`."""
        parts = [features_of(descriptors[index], blocks[index]) for index in self.watched]
        watched = [descriptors[index] for index in self.watched]
        # The mean colour would not do, as it can lie far from that of every training clip.
        missing = np.full_like(self.model.mean, np.nan)
        return self.model.unknown(filled_where_grey(watched, parts, missing))
