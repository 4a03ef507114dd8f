"""A trained model: its file, its inputs and its answers."""

from ddlearn.model.detector import Detector
from ddlearn.model.loading import load_model
from ddlearn.model.model import Model

__all__ = ["Detector", "Model", "load_model"]
