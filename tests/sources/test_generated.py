import numpy as np
import pytest

from ddlearn.descriptors.lbp import LBP
from ddlearn.descriptors.martin import Martin
from ddlearn.descriptors.phog import PHOG
from ddlearn.sources.generated import generated_clips, generated_images


def test_shapes_and_seeds():
    for generate, options, shape in [
        (generated_clips, {"shape": (4, 9, 11)}, (12, 4, 9, 11)),
        (generated_images, {"size": (20, 30)}, (8, 1, 20, 30)),
    ]:
        first, again, other = (generate(per_class=2, seed=s, **options)[0] for s in (0, 0, 1))
        assert (first.shape, first.dtype) == (shape, np.uint8)
        assert np.array_equal(first, again)
        assert not np.array_equal(first, other)


@pytest.mark.parametrize(
    ("descriptor", "sees"), [(LBP(), "texture"), (PHOG(), "layout"), (Martin(order=5), "motion")]
)
def test_each_descriptor_tells_apart_its_own_pair_of_classes(descriptor, sees):
    frames, labels = generated_clips(per_class=15, shape=(16, 24, 24))
    described = [descriptor.describe(clip) for clip in frames]
    if isinstance(described[0], dict):
        block = {field: np.stack([each[field] for each in described]) for field in described[0]}
    else:
        block = np.stack(described)
    distances = descriptor.distance(block, block) + np.diag(np.full(len(labels), np.inf))
    correct = labels[distances.argmin(axis=1)] == labels
    own = np.char.startswith(labels, sees)
    assert correct[own].mean() > 0.9
    assert correct[~own].mean() < 0.6
