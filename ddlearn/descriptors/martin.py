"""Dynamics: a linear dynamical system fitted to the whole clip."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from numbers import Integral
from typing import ClassVar, Self

import cv2
import numpy as np

from ddlearn.checks import whole_numbers
from ddlearn.descriptors.identity import added_later
from ddlearn.errors import InputError
from ddlearn.metrics import martin, martin_form

_MAX_RADIUS = 0.99
_COMMON_SIZE = (50, 50)  # that of DynTex++
_NOISE = 1e-12  # a component with less than this share of the first one's variance is rounding
_STRIP_PIXELS = 256  # small strips stay in the cache, and need no fresh pages from the system


@dataclass(frozen=True)
class Martin:
    """A linear dynamical system (LDS), compared by the squared Martin distance.

    The states are the principal components of the frames less their mean, and the transition
    matrix is their least-squares predictor (Doretto et al., 2003). If its spectral radius passes
    0.99, it is scaled down to that. A clip with fewer components than the order is filled up with
    fixed noise images that have no dynamics, so all still clips are 0 apart.

    Parameters
    ----------
    order : int
        The number of states. A clip needs more frames than this, unless `size` is given.
    size : (int, int), optional
        Resize frames to this height and width first. Only systems of one size can be compared,
        so clips of mixed sizes get 50 × 50.
    name : str
        So that two orders can be used side by side.
    """

    order: int = 25
    size: tuple[int, int] | None = added_later(None)
    name: str = added_later("martin")

    version: ClassVar[int] = 1
    symmetric: ClassVar[bool] = True
    cost: ClassVar[float] = 40.0

    def __post_init__(self) -> None:
        if isinstance(self.order, bool) or not isinstance(self.order, Integral) or self.order < 1:
            raise InputError(f"lds_order must be a whole number from 1 up, not {self.order!r}.")
        object.__setattr__(self, "order", int(self.order))
        if self.size is not None:
            object.__setattr__(self, "size", whole_numbers("size", self.size, count=2, form="HxW"))

    @property
    def any_size(self) -> bool:
        """Whether clips of different frame sizes can be compared."""
        return self.size is not None

    def at_one_size(self) -> Self:
        """Return a descriptor that brings all clips to one size."""
        return replace(self, size=self.size or _COMMON_SIZE)

    def check(self, shape: tuple[int, ...]) -> None:
        """Raise `InputError` if clips of shape (time, height, width) cannot be described."""
        time, height, width = shape
        if time < 2:
            raise InputError(
                "martin describes motion, which a single image lacks. "
                "Leave it out with --descriptors lbp,phog."
            )
        if self.size:  # mixed footage has short clips too, which are filled up
            time, (height, width) = max(time, self.order + 1), self.size
        most = min(time - 1, height * width)
        if self.order > most:
            raise InputError(
                f"An LDS of order {self.order} needs at least {self.order + 1} frames of "
                f"{self.order} pixels, but a clip has {time} frames of {height} x {width}. "
                f"Use longer or larger clips, or lower the order with --set lds_order={most} "
                "or less."
            )

    def describe(self, frames: np.ndarray) -> dict[str, np.ndarray]:
        """Fit the system.

        Parameters
        ----------
        frames : ndarray of uint8, shape (time, height, width)

        Returns
        -------
        dict of str to ndarray
            As from `ddlearn.metrics.martin_form`.
        """
        self.check(frames.shape)
        if self.size:
            size = self.size[::-1]
            frames = np.stack([cv2.resize(f, size, interpolation=cv2.INTER_AREA) for f in frames])
        states, images = _principal_components(frames.reshape(len(frames), -1), self.order)
        rank = len(images)
        transition = np.zeros((self.order, self.order))
        transition[:rank, :rank] = _stable_predictor(states)
        return martin_form(transition, _fill_up(images, self.order).T)

    def distance(
        self, query: dict[str, np.ndarray], reference: dict[str, np.ndarray]
    ) -> np.ndarray:
        """Compare blocks of n and of m systems, giving (n, m)."""
        return martin(query, reference)


def _centred_strips(pixels: np.ndarray, mean: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the pixels less their mean, a few at a time: a large clip is huge as floats."""
    for start in range(0, pixels.shape[1], _STRIP_PIXELS):
        strip = pixels[:, start : start + _STRIP_PIXELS].astype(np.float64)
        strip -= mean[start : start + _STRIP_PIXELS]
        yield strip


def _principal_components(pixels: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Return states (time, rank) and orthonormal images (rank, pixels), with rank <= `most`."""
    mean = pixels.mean(axis=0, dtype=np.float64)
    if len(pixels) > pixels.shape[1]:
        centred = pixels - mean
        _, images = _leading_eigenvectors(centred.T @ centred, most)
        return centred @ images, images.T
    gram = np.zeros((len(pixels), len(pixels)))
    for strip in _centred_strips(pixels, mean):
        gram += strip @ strip.T
    spreads, courses = _leading_eigenvectors(gram, most)
    weights = (courses / spreads).T
    images = np.hstack([weights @ strip for strip in _centred_strips(pixels, mean)])
    return courses * spreads, images


def _leading_eigenvectors(gram: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the roots of the largest eigenvalues, and their eigenvectors as columns."""
    variances, vectors = np.linalg.eigh(gram)
    kept = np.flatnonzero(variances > _NOISE * variances[-1])[::-1][:most]
    return np.sqrt(variances[kept]), vectors[:, kept]


def _stable_predictor(states: np.ndarray) -> np.ndarray:
    # The states are orthogonal and centred, so the normal equations are well conditioned once
    # their scales are set aside.
    past, future = states[:-1], states[1:]
    transition = np.linalg.solve(past.T @ past, past.T @ future).T
    radius = np.abs(np.linalg.eigvals(transition)).max(initial=_MAX_RADIUS)
    return transition * (_MAX_RADIUS / radius)


def _fill_up(images: np.ndarray, order: int) -> np.ndarray:
    """Add orthonormal rows up to `order`, made from noise that is the same for every clip."""
    rank, size = images.shape
    if rank == order:
        return images
    # NumPy keeps a bit generator's stream the same for good, but not a distribution's.
    noise = np.random.PCG64(0).random_raw((order - rank, size)) / 2.0**64 - 0.5
    completed, _ = np.linalg.qr(np.vstack([images, noise]).T)
    return np.vstack([images, completed[:, rank:].T])
