"""The version, and the build that a cluster must match."""

import functools
import hashlib
import sys
from pathlib import Path

__version__ = "0.3.0"


@functools.cache
def build() -> str:
    """Name this ddlearn and its Python. Two installs from Git share a version, but no digest."""
    digest = hashlib.sha256()
    for text in sorted(path.read_text("utf-8") for path in Path(__file__).parent.rglob("*.py")):
        digest.update(text.encode())
    python = f"Python {sys.version_info.major}.{sys.version_info.minor}"
    return f"ddlearn {__version__} (source {digest.hexdigest()[:8]}) on {python}"
