"""Motion as a pretrained network sees it. It needs the ``pretrained`` extra."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import cv2
import numpy as np

from ddlearn.checks import whole_number
from ddlearn.descriptors.identity import added_later
from ddlearn.descriptors.pretrained._images import in_batches, resized, unit
from ddlearn.descriptors.pretrained._weights import RESNET, exact_revision, network
from ddlearn.descriptors.traits import View
from ddlearn.metrics import euclidean

_SIDE = 112
_LONGEST_SIDE = 4 * _SIDE  # bounds the cost of a thin strip
_CLOSE_UP_SHARE, _CLOSE_UP_SIDE = 0.6, 96
_GAIN = 2
_CONTRAST, _NOISE = 25, 2  # root mean squares of changes, in grey levels
_STAGES = 3


@dataclass(frozen=True, kw_only=True)
class MotionNet:
    """ResNet-18 on motion images, whose three channels are successive differences of frames.

    What stands still cancels, so the network sees the event and little of the place. Each of its
    last three stages gives its mean and its maximum over the image, averaged over the images.

    Parameters
    ----------
    images : int
        How many motion images to take, spread evenly over the clip.
    model : str
        A ResNet in Transformers' format: a name on Hugging Face, or a folder.
    revision : str, optional
        A commit, branch or tag of `model`. By default the pinned commit, or for other weights
        those that are there now.
    conform : bool
        Whether black bars are cut off, and frames blended to reach 10 a second, as in ``best``.
    """

    images: int = 6
    model: str = RESNET
    revision: str | None = None
    conform: bool = added_later(False)

    name: ClassVar[str] = "motion_net"
    version: ClassVar[int] = 1
    symmetric: ClassVar[bool] = True
    any_size: ClassVar[bool] = True
    wants_fps: ClassVar[float] = 10.0
    cost: ClassVar[float] = 0.1

    def __post_init__(self) -> None:
        object.__setattr__(self, "images", whole_number("images", self.images))
        object.__setattr__(self, "revision", exact_revision(self.model, self.revision))

    @property
    def _view(self) -> View:
        return "conformed" if self.conform else "frames"

    def describe(self, frames: np.ndarray) -> np.ndarray:
        """Turn uint8 frames (time, height, width) into a unit vector (1792,)."""
        resnet = network(self.model, str(self.revision), "ResNetModel")
        pooled = in_batches(partial(_pooled, resnet), self.motion_images(frames), resnet.device)
        ends = np.cumsum(resnet.config.hidden_sizes[-_STAGES:])
        stages = np.split(pooled.mean(axis=0), ends[:-1], axis=1)
        return unit(np.concatenate([unit(stage).ravel() for stage in stages]))

    def motion_images(self, frames: np.ndarray) -> np.ndarray:
        """Return what the network is shown: uint8 (images, rows, columns, 3), 128 where still."""
        size = np.array(frames.shape[1:])
        scale = min(_SIDE / size.min(), _LONGEST_SIDE / size.max())
        height, width = np.maximum(np.rint(size * scale), 1).astype(int).tolist()
        starts = np.unique(np.linspace(0, max(len(frames) - 4, 0), self.images).round().astype(int))
        images = []
        for start in starts:
            run = resized(frames.take(start + np.arange(4), axis=0, mode="clip"), height, width)
            images.append(self._shown(np.diff(np.dstack(list(run)).astype(np.float32))))
        return np.clip(np.rint(128 + np.stack(images)), 0, 255).astype(np.uint8)

    def to_features(self, descriptions: np.ndarray) -> np.ndarray:
        """Turn a block of n descriptions into unit vectors (n, 1792)."""
        return descriptions

    def distance(self, query: np.ndarray, reference: np.ndarray) -> np.ndarray:
        """Compare blocks of n and of m descriptions, giving (n, m)."""
        return euclidean(query, reference)

    def _shown(self, changes: np.ndarray) -> np.ndarray:
        return _GAIN * changes


@dataclass(frozen=True, kw_only=True)
class CloseUpNet(MotionNet):
    """`MotionNet` on the square of each motion image that changes most, for small events.

    The square's side is 60% of the frame's shorter one, and its contrast is evened out, so that
    dim footage looks like bright. The parameters are those of `MotionNet`.
    """

    name: ClassVar[str] = "close_up_net"

    def _shown(self, changes: np.ndarray) -> np.ndarray:
        size = np.array(changes.shape[:2])
        side = round(_CLOSE_UP_SHARE * size.min())
        amount = np.abs(changes).sum(axis=2)
        nearby = cv2.GaussianBlur(amount, (0, 0), side / 5, borderType=cv2.BORDER_CONSTANT)
        centre = np.array(np.unravel_index(nearby.argmax(), nearby.shape))
        top, left = np.clip(centre - side // 2, 0, size - side)
        square = changes[top : top + side, left : left + side]
        square = cv2.resize(square, (_CLOSE_UP_SIDE, _CLOSE_UP_SIDE))
        return square * _CONTRAST / (np.sqrt(np.square(square).mean()) + _NOISE)


def _pooled(resnet: Any, batch: Any) -> Any:
    """Return the last stages' means and maxima over space, as (n, 2, channels of all)."""
    import torch

    stages = resnet(pixel_values=batch, output_hidden_states=True).hidden_states[-_STAGES:]
    return torch.cat([torch.stack([s.mean((2, 3)), s.amax((2, 3))], dim=1) for s in stages], dim=2)
