"""A trained model: its file, its inputs and its answers."""

from ddlearn.model.model import Model, load_model

__all__ = ["Model", "load_model"]
