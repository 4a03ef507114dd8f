"""A marked kind of event as a linear template over a region and a window of steps."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ddlearn.cells.descriptors import APPEARANCE, COHERENCE, COLOUR, FLOW, PEAKS
from ddlearn.cells.grid import Cells, Grid, sliced
from ddlearn.cells.pooling import Regions, pool
from ddlearn.detection.scoring import Scores, best_regions, masked

MOMENTS = 3

_FLOW_EPSILON = 0.1  # in cells that change fully


class FeatureSet(NamedTuple):
    """What a template sees: regions of these sizes, and either motion alone or the scene too."""

    sizes: tuple[float, ...]
    sees_scene: bool

    @property
    def names(self) -> tuple[str, ...]:
        """The cell descriptors that it reads."""
        motion = ("flow", "peaks", "coherence")
        return (*motion, "colour", "appearance") if self.sees_scene else motion

    @property
    def description(self) -> str:
        """What it sees, for a summary."""
        if self.sees_scene:
            return "motion, colour, appearance and place"
        return "motion" if max(self.sizes) == 1 else "small motion"

    def regions(self, shape: tuple[int, ...]) -> Regions:
        """Return its regions on a grid of (rows, columns)."""
        return _regions(shape, self.sizes)

    def features(self, cells: Cells) -> np.ndarray:
        """Return float32 features, shape (steps, regions, features)."""
        steps, rows, columns, _ = cells["flow"].shape
        regions = self.regions((rows, columns))
        needed = np.asarray(cells["flow"].any(axis=(1, 2, 3))) | self.sees_scene
        pooled = pool(sliced(cells, needed), regions, self.names)
        amounts, areas = FLOW.finish(pooled["flow"]), regions.boxes[:, 2:3].astype(np.float32) ** 2
        total = np.einsum("srk,srk->sr", amounts, amounts)[..., None]
        length = np.sqrt(total + _FLOW_EPSILON / areas)
        parts = [2 * amounts, amounts / length, PEAKS.finish(pooled["peaks"])]
        parts.append(COHERENCE.finish(pooled["coherence"]) / length)
        if self.sees_scene:
            parts += [2 * FLOW.heading(pooled["flow"]), 2 * COLOUR.finish(pooled["colour"])]
            parts.append(APPEARANCE.finish(pooled["appearance"]))
            parts.append(_place(regions) * np.sqrt(total) / length)
        width = sum(part.shape[-1] for part in parts)
        features = np.zeros((steps, len(areas), width + len(self.sizes)), np.float32)
        features[needed, :, :width] = np.concatenate(parts, axis=-1)
        features[:, np.arange(len(areas)), width + regions.size_index] = 1
        return features


FEATURE_SETS = (
    FeatureSet((0.3, 0.4, 0.6, 1.0), sees_scene=False),
    FeatureSet((0.1, 0.2), sees_scene=False),
    FeatureSet((0.2, 0.4, 0.6, 1.0), sees_scene=True),
)


@dataclass(frozen=True)
class Template:
    """Weights (3 moments, features) and a bias, over a `window` of an odd number of steps."""

    label: str
    features: FeatureSet
    window: int
    weights: np.ndarray
    bias: float

    def respond(self, features: np.ndarray) -> np.ndarray:
        """Score each whole window of features (steps, regions, features): (windows, regions)."""
        steps, count, width = features.shape
        responses = (self.weights @ features.reshape(-1, width).T).reshape(MOMENTS, steps, count)
        windows = steps - self.window + 1
        scores = np.full((windows, count), self.bias, np.float32)
        for lag, mix in enumerate(cosines(self.window).T):
            scores += np.einsum("m,mwr->wr", mix, responses[:, lag : lag + windows])
        return scores


@dataclass(frozen=True)
class EventScorer:
    """One template for each label."""

    templates: Sequence[Template]
    causes: Sequence[str] = ()

    @property
    def labels(self) -> list[str]:
        """One for each column of the scores."""
        return [template.label for template in self.templates]

    @property
    def names(self) -> list[str]:
        """The cell descriptors that it reads."""
        return sorted({name for template in self.templates for name in template.features.names})

    @property
    def reach(self) -> int:
        """How many steps it looks back, and ahead."""
        return max(template.window for template in self.templates) // 2

    def check(self, grid: Grid, name: str) -> None:
        """Accept footage of any size: regions and speeds are measured against the frame."""

    def score(self, cells: Cells, allowed: np.ndarray) -> Scores:
        """Score all steps but the `reach` at each end, within the allowed cells (rows, columns)."""
        cells, length = masked(cells, allowed), len(cells["flow"])
        features = {kind: kind.features(cells) for kind in {t.features for t in self.templates}}
        scores = Scores.blank(length - 2 * self.reach, len(self.templates))
        for column, template in enumerate(self.templates):
            spare = self.reach - template.window // 2
            responses = template.respond(features[template.features][spare : length - spare])
            regions = template.features.regions(allowed.shape)
            best, scores.boxes[:, column] = best_regions(responses, regions, cells["flow"], allowed)
            scores.values[:, column] = responses[np.arange(len(best)), best]
        return scores


@functools.cache
def cosines(window: int) -> np.ndarray:
    """Return what turns a window's steps into its moments, shape (3, window).

    They are the mean, the trend and the arch of each feature, which keep the order of things.
    """
    middles = (np.arange(window) + 0.5) / window
    return (np.cos(np.pi * np.arange(MOMENTS)[:, None] * middles) / window).astype(np.float32)


@functools.lru_cache(maxsize=32)
def _regions(shape: tuple[int, int], sizes: tuple[float, ...]) -> Regions:
    return Regions(shape, sizes)


def _place(regions: Regions) -> np.ndarray:
    """Return terms (regions, 6) with which a linear template can favour one part of the frame."""
    middles = regions.boxes[:, :2] + regions.boxes[:, 2:] / 2
    x, y = (2 * middles / regions.shape[::-1] - 1).T
    return np.stack([np.ones_like(x), x, y, x * x, y * y, x * y], axis=1).astype(np.float32)
