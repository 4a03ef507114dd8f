"""Frames as the networks take them."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

from ddlearn.descriptors.pretrained._torch import serial_inference

# All three networks were trained on ImageNet's scale.
_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)


def spread(count: int, length: int) -> np.ndarray:
    """Return the middles of `count` equal parts of ``range(length)``."""
    return (2 * np.arange(count) + 1) * length // (2 * count)


def resized(frames: np.ndarray, height: int, width: int) -> np.ndarray:
    """Resize grey (time, rows, columns) or RGB (time, rows, columns, 3) frames."""
    shrinks = frames.shape[1] >= height and frames.shape[2] >= width
    method = cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC
    return np.stack([cv2.resize(frame, (width, height), interpolation=method) for frame in frames])


def in_batches(
    forward: Callable[[Any], Any], images: np.ndarray, device: Any, *, size: int = 8
) -> np.ndarray:
    """Apply a function of tensors (n, 3, rows, columns) to grey or RGB images of 0 to 255."""
    import torch

    outputs = []
    for start in range(0, len(images), size):
        batch = images[start : start + size].astype(np.float32)
        pixels = (batch.reshape(*batch.shape[:3], -1) / 255 - _MEAN) / _DEVIATION
        with serial_inference():
            outputs.append(forward(torch.from_numpy(pixels).permute(0, 3, 1, 2).to(device)).cpu())
    return torch.cat(outputs).numpy()


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scale to unit length along the last axis. Zero stays zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
