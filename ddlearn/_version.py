"""The version, and the build that a cluster must match."""

import functools
import hashlib
from pathlib import Path

__version__ = "0.1.0"


@functools.cache
def build() -> str:
    """Return the version and a digest of the source, as two installs from Git share a version."""
    digest = hashlib.sha256()
    for text in sorted(path.read_text("utf-8") for path in Path(__file__).parent.rglob("*.py")):
        digest.update(text.encode())
    return f"ddlearn {__version__} (source {digest.hexdigest()[:8]})"
