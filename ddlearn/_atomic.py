"""Writing a file whole or not at all."""

import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

_PARTIAL = re.compile(r"\.[0-9a-f]{32}\.partial(\.[^./]*)?$")


def partial_name(name: str) -> str:
    """Return a new name for an unfinished file. It keeps the suffix, which picks a format."""
    return f".{uuid.uuid4().hex}.partial{PurePosixPath(name).suffix}"


def is_partial(name: str) -> bool:
    """Return whether a name or key is that of an unfinished file."""
    return _PARTIAL.search(name) is not None


@contextmanager
def atomic_path(target: Path) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `target` if the block ends well."""
    partial = target.with_name(partial_name(target.name))
    try:
        yield partial
        partial.replace(target)
    except BaseException:
        partial.unlink(missing_ok=True)
        raise
