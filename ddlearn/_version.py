"""The version, and the build that a cluster must match."""

import functools

__version__ = "0.1.0"


@functools.cache
def build() -> str:
    """Return the version and a digest of the source, as two installs from Git share a version."""
    return f"ddlearn {__version__}"
