"""Frames to descriptions, one file each. `Descriptor` says how to write your own."""

from ddlearn.descriptors.dino_patches import DinoPatches
from ddlearn.descriptors.hog_lbp import HogLbp
from ddlearn.descriptors.lbp import LBP
from ddlearn.descriptors.martin import Martin
from ddlearn.descriptors.phog import PHOG
from ddlearn.descriptors.protocol import Descriptor, PatchDescriptor
from ddlearn.descriptors.space_time_patches import SpaceTimePatches

__all__ = [
    "LBP",
    "PHOG",
    "Descriptor",
    "DinoPatches",
    "HogLbp",
    "Martin",
    "PatchDescriptor",
    "SpaceTimePatches",
]

# Those that can be asked for by name, and that a model file restores by itself.
_BUILT_IN = (LBP, PHOG, Martin, HogLbp, SpaceTimePatches, DinoPatches)
