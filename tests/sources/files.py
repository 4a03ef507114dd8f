"""Writers for the small files that these tests read."""

import cv2
import numpy as np
from PIL import Image


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, dtype=np.uint8)


def ramp(length, height=32, width=48):
    """Flat frames whose grey level is 4 times their index."""
    return np.tile(4 * np.arange(length, dtype=np.uint8)[:, None, None], (1, height, width))


def write_video(path, frames, *, fps=25, codec="FFV1"):
    """FFV1 is lossless."""
    path.parent.mkdir(parents=True, exist_ok=True)
    size = frames.shape[2], frames.shape[1]
    writer = cv2.VideoWriter(str(path), cv2.CAP_FFMPEG, cv2.VideoWriter.fourcc(*codec), fps, size)
    assert writer.isOpened()
    for frame in frames:
        writer.write(cv2.cvtColor(frame, cv2.COLOR_GRAY2BGR))
    writer.release()
    return path


def write_image(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)
    return path


def write_tree(root, *names):
    """Write a small video, image or array at each relative path."""
    for seed, name in enumerate(names):
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix.lower() == ".avi":
            write_video(path, noise(3, 16, 16, seed=seed))
        elif path.suffix.lower() in (".png", ".jpg", ".gif"):
            write_image(path, noise(16, 16, seed=seed))
        elif path.suffix == ".npy":
            np.save(path, noise(3, 16, 16, seed=seed))
        else:
            path.write_text("stray")
    return root


def labels_of(listing):
    return {entry.id: entry.label for entry in listing.entries}
