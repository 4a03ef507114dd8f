"""Generated clips and images, for the demo, the notebooks and the tests."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

from ddlearn.checks import whole_number, whole_numbers

# Each class fixes one property at an extreme. Its other two vary at random around the middle.
_CLIP_CLASSES: dict[str, dict[str, Any]] = {
    "texture-fine": {"grain": 0.3},
    "texture-coarse": {"grain": 2.2},
    "layout-cross": {"angles": (135, 45, 45, 135)},
    "layout-diamond": {"angles": (45, 135, 135, 45)},
    "motion-slow": {"speed": 0.45},
    "motion-fast": {"speed": 1.7},
}
# Cycles per frame side, down and across, of the travelling waves that all clips share.
_WAVES = np.array([(0, 1), (1, 0), (1, 1), (1, -1), (0, 2), (2, 0)])
_WAVE_AMPLITUDES = 12 * 0.8 ** np.arange(len(_WAVES))
_WAVE_RADIANS_PER_FRAME = np.linspace(0.6, 1.7, len(_WAVES))
_STRIPE_PERIOD = 7
_CANVAS = 192  # scenes are drawn at this size, then resized


def generated_clips(
    *, per_class: int = 20, shape: tuple[int, int, int] = (40, 40, 40), seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Generate six classes of clips: two each that differ only in texture, layout or motion.

    A clip is still grain (its texture) and stripes that lean one way in each quadrant (its
    layout), under smooth travelling waves (its motion).

    Returns
    -------
    frames : uint8 ndarray of shape (6 * per_class, time, height, width)
    labels : str ndarray of shape (6 * per_class,)

    Examples
    --------
    >>> frames, labels = ddlearn.generated.clips(per_class=2, shape=(12, 24, 24))
    >>> frames.shape, labels.shape
    ((12, 12, 24, 24), (12,))
    """
    shape = whole_numbers("shape", shape, count=3, form="(time, height, width)", least=2)
    labels = np.repeat(list(_CLIP_CLASSES), whole_number("per_class", per_class))
    rng = np.random.default_rng(seed)
    frames = np.empty((len(labels), *shape), np.uint8)
    for index, label in enumerate(labels):
        look = {
            "grain": rng.uniform(0.65, 0.85),
            "angles": np.array([45, 135, 45, 135]) + rng.uniform(-15, 15, 4),
            "speed": rng.uniform(0.6, 1.5, len(_WAVES)),
        } | _CLIP_CLASSES[label]
        still = _grain(rng, shape[1:], look["grain"]) + _stripes(rng, shape[1:], look["angles"])
        sensor_noise = rng.standard_normal(shape, np.float32)
        frames[index] = (128 + still + _waves(rng, shape, look["speed"]) + sensor_noise).clip(
            0, 255
        )
    return frames, labels


def generated_images(
    *, per_class: int = 20, size: int | tuple[int, int] = 96, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Generate drawings of four kinds of scene: city, coast, forest and mountain.

    Returns
    -------
    frames : uint8 ndarray of shape (4 * per_class, 1, height, width)
    labels : str ndarray of shape (4 * per_class,)

    Examples
    --------
    >>> frames, labels = ddlearn.generated.images(per_class=1, size=48)
    >>> frames.shape, labels.tolist()
    ((4, 1, 48, 48), ['city', 'coast', 'forest', 'mountain'])
    """
    height, width = whole_numbers("size", size, count=2, form="N or (height, width)")
    labels = np.repeat(list(_SCENES), whole_number("per_class", per_class))
    rng = np.random.default_rng(seed)
    frames = np.empty((len(labels), 1, height, width), np.uint8)
    for index, label in enumerate(labels):
        canvas = np.linspace(225, 170, _CANVAS, dtype=np.float32)[:, None].repeat(_CANVAS, axis=1)
        canvas += 8 * _smooth_noise(rng, canvas.shape, 8)
        # A little of another scene lies behind, so that no single patch settles the class.
        _SCENES[rng.choice(list(_SCENES))](rng, canvas, 2)
        _SCENES[label](rng, canvas, int(rng.integers(4, 10)))
        image = cv2.resize(canvas, (width, height), interpolation=cv2.INTER_AREA)
        frames[index, 0] = (image + rng.normal(0, 6, image.shape)).clip(0, 255)
    return frames, labels


def _smooth_noise(rng: np.random.Generator, shape: tuple[int, ...], blur: float) -> np.ndarray:
    noise = cv2.GaussianBlur(rng.standard_normal(shape), (0, 0), blur)
    return (noise - noise.mean()) / noise.std()


def _grain(rng: np.random.Generator, shape: tuple[int, ...], blur: float) -> np.ndarray:
    """Return noise of any coarseness with the same mean gradient, which hides it from PHOG."""
    noise = _smooth_noise(rng, shape, blur)
    return 7 * noise / np.hypot(*np.gradient(noise)).mean()


def _stripes(rng: np.random.Generator, shape: tuple[int, ...], angles: Any) -> np.ndarray:
    y, x = np.indices(shape)
    quadrant = 2 * (y >= shape[0] // 2) + (x >= shape[1] // 2)
    angle, phase = np.radians(angles)[quadrant], rng.uniform(0, 2 * np.pi, 4)[quadrant]
    return 14 * np.sin(2 * np.pi * (x * np.cos(angle) + y * np.sin(angle)) / _STRIPE_PERIOD + phase)


def _waves(rng: np.random.Generator, shape: tuple[int, ...], speed: Any) -> np.ndarray:
    """Return travelling waves. Speed changes the order of the frames, not what they look like."""
    length, height, width = shape
    places = np.indices((height, width)).reshape(2, -1) / [[height], [width]]
    in_space = _WAVE_AMPLITUDES[:, None] * np.exp(2j * np.pi * _WAVES @ places)
    steps = speed * _WAVE_RADIANS_PER_FRAME + rng.normal(0, 0.1, (length, len(_WAVES)))
    in_time = np.exp(1j * (rng.uniform(0, 2 * np.pi, len(_WAVES)) - steps.cumsum(axis=0)))
    return (in_time @ in_space).real.reshape(shape)


def _city(rng: np.random.Generator, canvas: np.ndarray, count: int) -> None:
    for _ in range(count):
        top, left = rng.integers((20, 0), (120, _CANVAS - 20))
        building = canvas[top:, left : left + rng.integers(20, 45)]
        y, x = np.indices(building.shape)
        building[:] = rng.uniform(50, 140) + 70 * ((y % 12 > 6) & (x % 10 > 5))


def _coast(rng: np.random.Generator, canvas: np.ndarray, count: int) -> None:
    y, x = np.indices(canvas.shape)
    for level in np.sort(rng.uniform(80, _CANVAS - 5, count)):
        depth = y - level - 2 * np.sin(x / rng.uniform(6, 14) + rng.uniform(0, 6))
        np.copyto(canvas, rng.uniform(70, 130) + 90 * np.exp(-depth / 3), where=depth > 0)


def _forest(rng: np.random.Generator, canvas: np.ndarray, count: int) -> None:
    y, x = np.indices(canvas.shape)
    leaves = 100 + 35 * _smooth_noise(rng, canvas.shape, 1.8)
    for _ in range(count):
        top, middle = rng.uniform((20, 0), (100, _CANVAS))
        trunk = abs(x - middle - rng.normal(0, 0.05) * (y - top)) < rng.uniform(2, 5)
        canvas[trunk & (y > top)] = rng.uniform(30, 80)
        crown = np.hypot(y - top, x - middle) < rng.uniform(15, 32)
        canvas[crown] = leaves[crown]


def _mountain(rng: np.random.Generator, canvas: np.ndarray, count: int) -> None:
    y, x = np.indices(canvas.shape)
    for top in np.sort(rng.uniform(30, 140, count)):
        across = x - rng.uniform(0, _CANVAS)
        slope = y > top + rng.uniform(0.7, 1.4) * abs(across)
        np.copyto(canvas, rng.uniform(60, 150) + 35 * (across > 0), where=slope)


_SCENES: dict[str, Callable[[np.random.Generator, np.ndarray, int], None]] = {
    "city": _city,
    "coast": _coast,
    "forest": _forest,
    "mountain": _mountain,
}
