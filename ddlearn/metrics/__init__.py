"""Distances between two blocks of descriptions, each ``f(query, reference) -> (n, m)``."""

from ddlearn.metrics._vectors import chi_square, euclidean, hellinger, manhattan

__all__ = ["chi_square", "euclidean", "hellinger", "manhattan"]
