"""The keys that release 0.1 gave to users' descriptors."""

import itertools
from collections.abc import Callable, Iterator

from ddlearn._libraries import knows_whole_path

_MOST_PARTS = 100_000


def first_digest(parts: Iterator[bytes], digest: Callable[[Iterator[bytes]], str]) -> str | None:
    """Return the digest as release 0.1 took it, or None if that release had none to give.

    It hashed the code of libraries on PYTHONPATH as the user's own. That mostly fails or never
    ends, but where it gave a key, stores hold results under it. `parts` must be a generator that
    has not started, since which code counts as a library is decided as it runs.
    """
    token = knows_whole_path.set(False)
    try:
        found = digest(itertools.islice(parts, _MOST_PARTS))
        return found if next(parts, None) is None else None
    except Exception:
        return None
    finally:
        knows_whole_path.reset(token)
