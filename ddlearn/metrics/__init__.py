"""Distances between two blocks of descriptions, each ``f(query, reference) -> (n, m)``."""

from ddlearn.metrics._circular import least_circular_emd
from ddlearn.metrics._emd import least_emd
from ddlearn.metrics._martin import martin, martin_form
from ddlearn.metrics._vectors import chi_square, euclidean, hellinger, manhattan

__all__ = [
    "chi_square",
    "euclidean",
    "hellinger",
    "least_circular_emd",
    "least_emd",
    "manhattan",
    "martin",
    "martin_form",
]
