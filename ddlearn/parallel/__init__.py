"""The only place that builds Dask graphs or holds a client."""

from ddlearn.parallel.jobs import Job, submit
from ddlearn.parallel.runner import Runner

__all__ = ["Job", "Runner", "submit"]
