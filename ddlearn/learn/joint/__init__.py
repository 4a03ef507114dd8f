"""Joint max-margin learning of a visual dictionary and a classifier."""

from ddlearn.learn.joint.classifier import JointClassifier

__all__ = ["JointClassifier"]
