"""DL-PEGASOS: max-margin weights for a sum of distances (Ghanem and Ahuja, ECCV 2010)."""

from ddlearn.learn.pegasos.estimator import DLPegasos

__all__ = ["DLPegasos"]
