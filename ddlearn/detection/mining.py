"""What workers do in training: max-pool a template over each bag, and find hard negatives."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ddlearn.cells.descriptors import activity
from ddlearn.cells.pooling import overlaps
from ddlearn.detection.examples import Bag, Part
from ddlearn.detection.scoring import read_in_context
from ddlearn.detection.templates import FeatureSet, Template, cosines
from ddlearn.learn.latent import Whitening
from ddlearn.recordings.recording import Log

_STILL_ODDS = 0.05  # of a still step being drawn, against one with motion
_NEAR_BOX = 0.6  # of the best overlap that any region has with a marked box


class Found(NamedTuple):
    """A window's score and its moments (3, features)."""

    score: float
    moments: np.ndarray


class Mined(NamedTuple):
    """For one template: the best window of each bag by its number, and the hardest background."""

    positives: dict[int, Found]
    negatives: list[Found]


def draw_background(
    kind: FeatureSet, window: int, density: float, seed: int, part: Part
) -> np.ndarray:
    """Return about `density` random windows for each step, shape (n, window, features)."""
    rng, drawn = np.random.default_rng([seed, part.position, part.start]), []
    for first, flow, features in _blocks(part, kind, window):
        moves = activity(flow[window // 2 : len(flow) - window // 2]).sum(axis=(1, 2)) > 0
        odds = part.background[first - part.start :][: len(moves)] * np.where(moves, 1, _STILL_ODDS)
        starts = np.repeat(np.arange(len(odds)), rng.poisson(density * odds))
        if odds.any():  # however short or still the background, some of it is drawn
            starts = np.append(starts, odds.argmax())
        regions = rng.integers(features.shape[1], size=len(starts))
        drawn.append(features[starts[:, None] + np.arange(window), regions[:, None]])
    return np.concatenate(drawn)


def find_oddest(kind: FeatureSet, window: int, whitening: Whitening, part: Part) -> Mined:
    """Return the window of each bag that is least like the background, as a first guess."""
    mined = Mined({}, [])
    for first, flow, features in _blocks(part, kind, window):
        for bag, starts, regions in _choices(part, kind, first, len(flow) - window + 1):
            windows = features[starts[:, None] + np.arange(window)][:, :, regions]
            moments = np.einsum("mw,swrf->srmf", cosines(window), windows)
            moments = moments.reshape(-1, *moments.shape[2:])
            distances = np.square(whitening.apply(moments)).sum(axis=1)
            keep_best(
                mined.positives, bag.number, Found(distances.max(), moments[distances.argmax()])
            )
    return mined


def mine(templates: dict[int, Template], density: float, part: Part) -> dict[int, Mined]:
    """Mine for each template but the one whose key is the part's fold.

    About `density` hard negatives are returned for each step, and at least a few.
    """
    wanted = {fold: template for fold, template in templates.items() if fold != part.fold}
    mined = {fold: Mined({}, []) for fold in wanted}
    some = next(iter(templates.values()))
    kind, window = some.features, some.window
    quota = 8 + round(density * (part.stop - part.start))

    def found(features: np.ndarray, scores: np.ndarray, start: int, region: int) -> Found:
        moments = cosines(window) @ features[start : start + window, region]
        return Found(float(scores[start, region]), moments)

    for first, _, features in _blocks(part, kind, window):
        count = len(features) - window + 1
        choices = list(_choices(part, kind, first, count))
        clear = np.flatnonzero(part.background[first - part.start :][:count])
        for fold, template in wanted.items():
            scores = template.respond(features)
            for bag, starts, regions in choices:
                start, region = divmod(int(scores[np.ix_(starts, regions)].argmax()), len(regions))
                best = found(features, scores, starts[start], regions[region])
                keep_best(mined[fold].positives, bag.number, best)
            hardest = clear[np.argsort(-scores[clear].max(axis=1), kind="stable")[:quota]]
            negatives = mined[fold].negatives
            negatives += [found(features, scores, at, scores[at].argmax()) for at in hardest]
            negatives[:] = sorted(negatives, key=lambda one: -one.score)[:quota]
    return mined


def keep_best(best: dict[int, Found], number: int, found: Found) -> None:
    """Enter a bag's window, unless a better one is there. A bag may lie across two parts."""
    if number not in best or found.score > best[number].score:
        best[number] = found


def _blocks(
    part: Part, kind: FeatureSet, window: int
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Yield the middle step of a run's first window, with the run's flow and features."""
    runs = read_in_context(part.recording, part.start, part.stop, kind.names, window // 2, Log())
    for first, cells in runs:
        yield first, cells["flow"], kind.features(cells)


def _choices(
    part: Part, kind: FeatureSet, first: int, count: int
) -> Iterator[tuple[Bag, np.ndarray, np.ndarray]]:
    """Yield each bag's windows among `count` from step `first`, and the regions open to it."""
    boxes = kind.regions(part.recording.grid.shape).boxes
    for bag in part.bags:
        starts = bag.middles[(first <= bag.middles) & (bag.middles < first + count)] - first
        if len(starts):
            overlap = np.ones(len(boxes)) if bag.box is None else overlaps(boxes, bag.box)
            yield bag, starts, np.flatnonzero(overlap >= _NEAR_BOX * overlap.max())
