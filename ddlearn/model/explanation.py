"""When and where the evidence for an answer lies, found by scoring parts of the footage."""

import heapq
import itertools
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from ddlearn.descriptors import stills
from ddlearn.descriptors.footage import Footage
from ddlearn.descriptors.traits import traits_of
from ddlearn.errors import InputError
from ddlearn.model.scorer import ClipScorer
from ddlearn.viz.evidence import Explanation, Moment

_STRETCHES_A_CLIP = 3
_SHORTEST_SECONDS, _SHORTEST_FRAMES = 0.7, 8
_MOMENTS_SHOWN = 3
_PATCHES_A_SIDE = 5
_LEAST_SCORE = 1e-30


def picture_paths(target: str | os.PathLike[str], ids: Sequence[str]) -> list[Path]:
    """Return where each input's picture goes: in the folder `target`, or to that PNG file."""
    path = Path(target).expanduser()
    if path.suffix.lower() == ".png":
        if len(ids) > 1:
            raise InputError(f"{target} holds one picture, not {len(ids):,}. Name a folder.")
        return [path]
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {target}: {error.strerror}.") from error
    # The number tells apart files of one name, and gives the order of the answers.
    names = (re.sub(r"[^\w.-]+", "_", Path(id_).name)[:60] for id_ in ids)
    return [path / f"{number}-{name}.png" for number, name in enumerate(names, start=1)]


def find_evidence(clips: Iterable[Footage], scorer: ClipScorer, label: int) -> Explanation:
    """Find the evidence for the class at position `label`, in the clips that stand for a file."""
    needs_whole = any(traits_of(descriptor).checks_shape for descriptor in scorer.descriptors)
    stretches = (part for clip in clips for part in ([clip] if needs_whole else _stretches(clip)))
    times, scores, in_seconds = [], [], False
    best: list[tuple[float, int, Footage]] = []
    for number, stretch in enumerate(stretches):
        score = float(_scores([stretch], scorer)[0, label])
        in_seconds = stretch.times is not None
        times.append(number if stretch.times is None else stretch.times[len(stretch.times) // 2])
        scores.append(score)
        best = heapq.nlargest(_MOMENTS_SHOWN, [*best, (score, number, stretch)])
    moments = [
        Moment(times[number], _middle(stretch), _occlusion_map(stretch, scorer))
        for _, number, stretch in best
    ]
    order = np.argsort(times)
    moments.sort(key=lambda moment: moment.time)
    return Explanation(np.array(times)[order], np.array(scores)[order], in_seconds, moments)


def _stretches(clip: Footage) -> Iterator[Footage]:
    """Yield stretches that overlap by half, each long enough to hold motion."""
    total, shortest = len(clip.frames), _SHORTEST_FRAMES
    if clip.times is not None:
        shortest = max(
            shortest, int(np.searchsorted(clip.times - clip.times[0], _SHORTEST_SECONDS))
        )
    length = min(max(total // _STRETCHES_A_CLIP, shortest), total)
    count = 1 + -(-2 * (total - length) // length)
    for start in np.linspace(0, total - length, count).round().astype(int):
        yield clip.during(slice(start, start + length))


def _occlusion_map(clip: Footage, scorer: ClipScorer) -> np.ndarray:
    """Hide each patch of a grid in turn, and credit it with how far the classes' log scores move.

    The label's own score would mislead: hiding a waving arm leaves stillness, which a model may
    take for its quietest class more surely than before.
    """
    rows, columns = (_soft_bands(side) for side in clip.frames.shape[1:])
    masks = [np.outer(*bands) for bands in itertools.product(rows, columns)]
    versions = itertools.chain([clip], (_hidden(clip, mask) for mask in masks))
    logs = np.log(np.maximum(_scores(versions, scorer), _LEAST_SCORE))
    moves = (logs[1:] - logs[0]).std(axis=1)
    evidence = np.tensordot(moves, masks, 1) / np.sum(masks, axis=0)
    return cv2.GaussianBlur(evidence, (0, 0), min(evidence.shape) / 25)


def _soft_bands(side: int) -> np.ndarray:
    """Return overlapping bands (patches, side) from 0 to 1. A hard edge would be a new feature."""
    places = (np.arange(side) + 0.5) / side * _PATCHES_A_SIDE
    distances = np.abs(places - np.arange(_PATCHES_A_SIDE)[:, None] - 0.5)
    return np.clip(3 - 3 * distances, 0, 1).astype(np.float32)


def _hidden(clip: Footage, mask: np.ndarray) -> Footage:
    """Fade the masked part of every picture to one still grey."""
    grey = np.float32(clip.frames.mean())

    def faded(pixels: np.ndarray, share: np.ndarray) -> np.ndarray:
        return np.rint(pixels + share * (grey - pixels)).astype(np.uint8)

    covered = {}
    for still in set(clip.stills or ()):
        picture = stills.decode(still)
        share = cv2.resize(mask, picture.shape[1::-1])[..., None]
        covered[still] = stills.encode(faded(picture, share))
    return Footage(
        faded(clip.frames, mask),
        clip.times,
        None if clip.colour is None else faded(clip.colour, mask[..., None]),
        clip.stills and tuple(covered[still] for still in clip.stills),
    )


def _middle(clip: Footage) -> np.ndarray:
    # A still may be older than the middle frame, and would show things in the wrong place.
    return (clip.frames if clip.colour is None else clip.colour)[len(clip.frames) // 2]


def _scores(clips: Iterable[Footage], scorer: ClipScorer) -> np.ndarray:
    return np.concatenate([*scorer.score(clips, "the clip")])["probabilities"]
