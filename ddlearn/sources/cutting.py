"""Cutting short clips out of long videos, as DynTex++ was made (Ghanem and Ahuja 2010)."""

import itertools
import math
import re
import zlib
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import cv2
import numpy as np

from ddlearn.checks import whole_number, whole_numbers
from ddlearn.descriptors.footage import Footage
from ddlearn.descriptors.stills import cropped
from ddlearn.errors import InputError
from ddlearn.limits import check_clip_size
from ddlearn.sources.entry import Entry
from ddlearn.sources.preparation import Preparation

_PAPER_PER_CLASS = 100
_MIN_FLOW_SIDE = 64  # smaller frames leave OpenCV's flow too few pyramid levels
_NOISE_LEVELS = 1
_MOMENT = re.compile(r"(\d+\.?\d*|\.\d+)\s*(%|s|)")


@dataclass(frozen=True)
class Recipe:
    """How clips are cut. The defaults are the paper's.

    Parameters
    ----------
    per_class, per_video : int, optional
        Clips to keep, shared evenly among each class's videos, or from each video. Give at most
        one; the default is 100 per class.
    clip_size : int, (int, int, int) or "TxHxW"
        Frames, height and width of a clip.
    candidates : int
        Distinct random windows to draw from each video.
    time_range : "START:END" or a pair, optional
        The part of each video to cut from. Each end is a fraction (``0.5``, ``"50%"``) or a time
        (``"12s"``), and may be left empty.
    choose : {"motion", "random"}
        Keep the candidates with the most optical-flow energy, or any.
    seed : int
    """

    per_class: int | None = None
    per_video: int | None = None
    clip_size: Any = (50, 50, 50)
    candidates: int = 1000
    time_range: Any = None
    choose: str = "motion"
    seed: int = 0

    def __post_init__(self) -> None:
        if self.per_class is not None and self.per_video is not None:
            raise InputError("per_class and per_video each set the number of clips; give only one")
        if self.choose not in ("motion", "random"):
            raise InputError(f"choose must be 'motion' or 'random', not {self.choose!r}")
        quota = "per_class" if self.per_video is None else "per_video"
        count = _PAPER_PER_CLASS if getattr(self, quota) is None else getattr(self, quota)
        form = "N or TxHxW (frames, height, width), such as 50x50x50"
        checked = {
            quota: whole_number(quota, count),
            "clip_size": whole_numbers("clip_size", self.clip_size, count=3, form=form),
            "candidates": whole_number("candidates", self.candidates),
            "time_range": None if self.time_range is None else _parse_range(self.time_range),
            "seed": whole_number("seed", self.seed, least=0),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        check_clip_size(*self.clip_size)
        if self.per_video and self.per_video > self.candidates:
            raise InputError(
                f"per_video is {self.per_video} but only {self.candidates} candidates are drawn "
                "from each video; raise --candidates"
            )

    def to_dict(self) -> dict[str, Any]:
        """Return the settings as JSON values."""
        return asdict(self) | {"clip_size": list(self.clip_size)}

    @classmethod
    def from_dict(cls, settings: Mapping[str, Any]) -> "Recipe":
        """Invert `to_dict`."""
        return cls(**settings)


@dataclass(frozen=True)
class Candidate:
    """A clip's place in the prepared video, and its mean flow energy (0 if chosen at random)."""

    start: int
    top: int
    left: int
    score: float


def window_id(entry: Entry, window: Candidate) -> str:
    """Name a clip by its video and position, such as ``fire/a.avi@t120y40x64``."""
    return f"{entry.id}@t{window.start}y{window.top}x{window.left}"


def score_video(entry: Entry, preparation: Preparation, recipe: Recipe) -> list[Candidate]:
    """Draw one video's candidates and score them, holding two frames at a time.

    The draw depends on the seed, the video's id and the time range, not on the other videos.
    """
    frames = entry.stream(preparation)
    opening = next(frames)
    first, last = _frame_range(entry, preparation, recipe)
    available = (last - first, *opening.shape)
    room = [side - clip + 1 for side, clip in zip(available, recipe.clip_size, strict=True)]
    if min(room) < 1:
        within = f" in the time range {recipe.time_range}" if recipe.time_range else ""
        raise InputError(
            "{}: has {} frames of {} × {}{} once prepared, too little for clips of {} frames of "
            "{} × {}; use a smaller --clip-size, or a larger --scale or --time-range".format(
                entry.path or entry.id, *available, within, *recipe.clip_size
            )
        )
    rng = np.random.default_rng([recipe.seed, zlib.crc32(entry.id.encode()), first, last])
    drawn = rng.choice(math.prod(room), min(recipe.candidates, math.prod(room)), replace=False)
    corners = np.column_stack(np.unravel_index(drawn, room)) + np.array([first, 0, 0])
    scores = np.zeros(len(corners))
    if recipe.choose == "motion":
        scores = _motion_scores(itertools.chain([opening], frames), corners, recipe.clip_size)
    return [
        Candidate(start, top, left, score)
        for (start, top, left), score in zip(corners.tolist(), scores.tolist(), strict=True)
    ]


def choose_windows(
    entries: Sequence[Entry], candidates: Sequence[Sequence[Candidate]], recipe: Recipe
) -> list[list[Candidate]]:
    """Return the windows to keep from each video, in order of position.

    The videos of a class take turns to give their best remaining candidate. When the last turn
    cannot include them all, the higher scores win. A video with no candidates is left out.
    """
    pools = defaultdict(list)
    for video, entry in enumerate(entries):
        if candidates[video]:
            pools[entry.id if recipe.per_video else entry.label].append(video)
    quota = recipe.per_video or recipe.per_class or 0
    tie_breaks = np.random.default_rng(recipe.seed).permutation(len(entries))
    chosen: list[list[Candidate]] = [[] for _ in entries]
    for name, videos in pools.items():
        offers = [
            ((turn, -window.score, tie_breaks[video]), video, window)
            for video in videos
            for turn, window in enumerate(sorted(candidates[video], key=lambda w: -w.score))
        ]
        if len(offers) < quota:
            raise InputError(
                f"{'video' if recipe.per_video else 'class'} {name!r} has {len(offers)} candidate "
                f"clips and {quota} are wanted; ask for fewer, raise --candidates or lower "
                "--clip-size"
            )
        for _, video, window in sorted(offers, key=lambda offer: offer[0])[:quota]:
            chosen[video].append(window)
    return [sorted(windows, key=lambda w: (w.start, w.top, w.left)) for windows in chosen]


def cut_windows(
    entry: Entry, preparation: Preparation, recipe: Recipe, windows: Sequence[Candidate]
) -> Iterator[tuple[int, Footage]]:
    """Yield each window's position in ``windows`` and its clip, as the video reaches its end."""
    length, height, width = recipe.clip_size
    waiting = defaultdict(list)
    for position, window in enumerate(windows):
        waiting[window.start].append(position)
    filling: dict[int, np.ndarray] = {}
    stills: deque[bytes] = deque(maxlen=length)
    frames = enumerate(entry.timed(preparation))
    while waiting or filling:
        time, frame = next(frames, (0, None))
        if frame is None:
            raise InputError(
                f"{entry.path or entry.id}: is shorter than when it was scored; restore it, or "
                "compile into a new store"
            )
        if frame.still is not None:
            stills.append(frame.still)
        for position in waiting.pop(time, []):
            filling[position] = np.empty(recipe.clip_size, np.uint8)
        for position in list(filling):
            window = windows[position]
            box = np.s_[window.top : window.top + height, window.left : window.left + width]
            filling[position][time - window.start] = frame.grey[box]
            if time - window.start == length - 1:
                own = cropped(tuple(stills), box, frame.grey.shape) or None
                yield position, Footage(filling.pop(position), stills=own)


def flow_energy(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Return the squared speed at each pixel, by dense inverse search (Kroeger et al. 2016)."""
    height, width = before.shape
    padding = [(0, max(_MIN_FLOW_SIDE - side, 0)) for side in before.shape]
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    padded = [np.ascontiguousarray(np.pad(frame, padding, "edge")) for frame in (before, after)]
    flow = search.calc(*padded, None)[:height, :width]  # type: ignore[call-overload]
    # Flat, still areas inherit flow from whatever moves nearby, so count only pixels that change.
    changed = cv2.absdiff(before, after) > _NOISE_LEVELS
    return (flow[..., 0] ** 2 + flow[..., 1] ** 2) * changed


def _motion_scores(
    frames: Iterable[np.ndarray], corners: np.ndarray, clip_size: tuple[int, int, int]
) -> np.ndarray:
    """Average flow energy over every window, from one flow field per pair of frames."""
    length, height, width = clip_size
    starts, tops, lefts = corners.T
    totals = np.zeros(len(corners))
    needed = itertools.islice(frames, int(starts.max()) + length)
    for time, (before, after) in enumerate(itertools.pairwise(needed)):
        covering = (starts <= time) & (time + 1 < starts + length)
        if covering.any():
            sums = cv2.integral(flow_energy(before, after), sdepth=cv2.CV_64F)
            y, x = tops[covering], lefts[covering]
            below = sums[y + height, x + width] - sums[y + height, x]
            totals[covering] += below - (sums[y, x + width] - sums[y, x])
    return totals / (max(length - 1, 1) * height * width)


def _parse_range(value: Any) -> str:
    """Spell a range one way, with a unit on each end: ``0%:50%`` or ``2s:100%``."""
    ends = re.split("[:,-]", value) if isinstance(value, str) else np.ravel(value).tolist()
    problem = InputError(
        "time_range must be START:END with START first, each a fraction from 0 to 1, a percentage "
        f"or seconds with an s, such as 0:0.5, 50%:100% or 2s:10s; not {value!r}"
    )
    if len(ends) != 2:
        raise problem
    moments = []
    for end, default in zip(ends, ("0", "1"), strict=True):
        match = _MOMENT.fullmatch(default if end is None else str(end).strip() or default)
        if not match:
            raise problem
        amount, unit = float(match[1]) * (1 if match[2] else 100), match[2] or "%"
        if unit == "%" and amount > 100:
            raise problem
        moments.append((amount, unit))
    (start, start_unit), (stop, stop_unit) = moments
    if start_unit == stop_unit and start >= stop:
        raise problem
    return f"{start:.10g}{start_unit}:{stop:.10g}{stop_unit}"


def _frame_range(entry: Entry, preparation: Preparation, recipe: Recipe) -> tuple[int, int]:
    """Return the first frame in the time range and the one after its last."""
    length = entry.length(preparation)
    rate = preparation.rate_after(entry.frame_rate())
    frames = []
    for end in (recipe.time_range or "0%:100%").split(":"):
        per_unit = length / 100 if end.endswith("%") else rate
        if per_unit is None:
            raise InputError(
                f"{entry.path or entry.id}: has no frame rate, so give --time-range in fractions"
            )
        frames.append(min(math.floor(float(end[:-1]) * per_unit + 1e-6), length))
    return frames[0], max(frames)
