"""Clips and words in one space. It needs the ``pretrained`` extra."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ddlearn.descriptors.pretrained._images import in_batches, resized, spread, unit
from ddlearn.descriptors.pretrained._torch import serial_inference
from ddlearn.descriptors.pretrained._weights import XCLIP, exact_revision, network, tokenizer
from ddlearn.metrics import euclidean


@dataclass(frozen=True, kw_only=True)
class XClip:
    """X-CLIP's embedding of a clip: eight whole frames, spread evenly, in colour if there is any.

    Parameters
    ----------
    model : str
        A name on Hugging Face, or a folder. Each process loads it once.
    revision : str, optional
        A commit, branch or tag of `model`. By default the pinned commit, or for other weights
        those that are there now.
    """

    model: str = XCLIP
    revision: str | None = None

    name: ClassVar[str] = "xclip"
    version: ClassVar[int] = 1
    symmetric: ClassVar[bool] = True
    any_size: ClassVar[bool] = True
    wants_colour: ClassVar[bool] = True
    cost: ClassVar[float] = 0.1

    def __post_init__(self) -> None:
        object.__setattr__(self, "revision", exact_revision(self.model, self.revision))

    def describe(self, frames: np.ndarray) -> np.ndarray:
        """Turn uint8 frames (time, height, width), or RGB ones, into a unit vector (512,)."""
        xclip = self._network()
        side, count = xclip.config.vision_config.image_size, xclip.config.vision_config.num_frames
        images = resized(_mirrored_out(frames[spread(count, len(frames))], side // 2), side, side)

        def embed(batch: Any) -> Any:
            seen = xclip.visual_projection(xclip.vision_model(pixel_values=batch)[1])
            return xclip.mit(seen[None])[1]

        return unit(in_batches(embed, images, xclip.device, size=count)[0])

    def describe_texts(self, texts: Sequence[str]) -> np.ndarray:
        """Turn n English texts into unit vectors (n, 512). Each is cut at 77 tokens."""
        xclip = self._network()
        most = xclip.config.text_config.max_position_embeddings
        to_tokens = tokenizer(self.model, str(self.revision))
        tokens = to_tokens(
            texts, padding=True, truncation=True, max_length=most, return_tensors="pt"
        )
        with serial_inference():
            read = xclip.text_model(**tokens.to(xclip.device))[1]
            return unit(xclip.text_projection(read).cpu().numpy())

    def to_features(self, descriptions: np.ndarray) -> np.ndarray:
        """Turn a block of n descriptions into vectors (n, 512)."""
        return descriptions

    def distance(self, query: np.ndarray, reference: np.ndarray) -> np.ndarray:
        """Compare blocks of n and of m descriptions, giving (n, m)."""
        return euclidean(query, reference)

    def _network(self) -> Any:
        return network(self.model, str(self.revision), "XCLIPModel")


def _mirrored_out(frames: np.ndarray, side: int) -> np.ndarray:
    """Pad tiny frames to `side`. Enlarged more than twice, all things look like a blur to it."""
    lacking = max(side - max(frames.shape[1:3]), 0)
    margin = (lacking // 2, lacking - lacking // 2)
    return np.pad(frames, [(0, 0), margin, margin, (0, 0)][: frames.ndim], "symmetric")
