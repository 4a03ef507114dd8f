"""What a user would write instead: DINOv2 on a few frames, and logistic regression.

It shares no code with ddlearn, so that its accuracy and its time are its own.
"""

import functools

import av
import cv2
import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize
from transformers import AutoModel

MODEL, REVISION = "facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056"
FRAMES = 4
SIDE = 224  # as the network is usually given
MEAN, DEVIATION = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


@functools.cache
def network():
    return AutoModel.from_pretrained(MODEL, revision=REVISION).eval()


def spread(frames):
    positions = {(2 * n + 1) * len(frames) // (2 * FRAMES) for n in range(FRAMES)}
    return [frames[position] for position in sorted(positions)]


def features_of_frames(frames, side=SIDE):
    """Unit class and mean patch tokens (768,) of uint8 (T, H, W) or RGB (T, H, W, 3)."""
    method = cv2.INTER_AREA if min(frames[0].shape[:2]) >= side else cv2.INTER_CUBIC
    images = [cv2.resize(frame, (side, side), interpolation=method) for frame in spread(frames)]
    pixels = np.stack([np.atleast_3d(image) for image in images]) / np.float32(255) - MEAN
    with torch.inference_mode():
        batch = torch.from_numpy(pixels / DEVIATION).permute(0, 3, 1, 2)
        tokens = network()(pixel_values=batch).last_hidden_state.mean(dim=0).numpy()
    return normalize([tokens[0], tokens[1:].mean(axis=0)]).ravel()


def features_of_file(path, side=SIDE):
    """The same of a video file, in colour. Only the frames that are used are converted."""
    with av.open(str(path)) as video:
        chosen = spread(list(video.decode(video=0)))
    return features_of_frames([frame.to_ndarray(format="rgb24") for frame in chosen], side)


def classifier():
    return make_pipeline(StandardScaler(), LogisticRegression(max_iter=2000))


def accuracy(features, labels, trials):
    """Mean share right over `trials`, pairs of training and test positions."""
    features, labels = np.asarray(features), np.asarray(labels)
    fitted = ((classifier().fit(features[train], labels[train]), test) for train, test in trials)
    return float(np.mean([model.score(features[test], labels[test]) for model, test in fitted]))
