"""The functions that users call. The package exports them."""

from ddlearn.api.learning import evaluate, fit
from ddlearn.api.similarity import distances, neighbors, plot_distances
from ddlearn.api.stores import compile_clips, info, ingest, open_store

__all__ = [
    "compile_clips",
    "distances",
    "evaluate",
    "fit",
    "info",
    "ingest",
    "neighbors",
    "open_store",
    "plot_distances",
]
