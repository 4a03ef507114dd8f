"""Where PyTorch runs a network, and on how many threads."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

_lock = threading.Lock()
_holders = 0
_users_threads = 1


def device() -> str:
    """Return "cuda" if PyTorch can compute there, and else "cpu"."""
    import torch

    if not torch.cuda.is_available():
        return "cpu"
    try:  # PyTorch also counts a GPU that it has no kernels for, or whose memory is taken
        ones = torch.ones(1, 1, 2, 2, device="cuda")
        torch.nn.functional.conv2d(ones @ ones, ones).item()
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        warnings.warn(f"PyTorch cannot use the GPU, so the CPU is used: {cause}", stacklevel=2)
        return "cpu"
    return "cuda"


@contextmanager
def serial_inference() -> Iterator[None]:
    """Run networks on the calling thread alone, since the tasks supply the parallelism.

    A new thread inherits the latest setting of any other, so overlapping blocks all restore what
    the first of them found.
    """
    import torch

    global _holders, _users_threads
    with _lock:
        found = torch.get_num_threads()
        if not _holders:
            _users_threads = found
        _holders += 1
        torch.set_num_threads(1)
    try:
        with torch.inference_mode():
            yield
    finally:
        with _lock:
            _holders -= 1
            torch.set_num_threads(_users_threads)
