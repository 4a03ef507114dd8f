"""How PyTorch is used. These need the extra, but no weights."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from ddlearn.descriptors.pretrained._images import in_batches
from ddlearn.descriptors.pretrained._torch import device

pytestmark = pytest.mark.pretrained


@pytest.fixture
def torch():
    import torch

    before = torch.get_num_threads()
    yield torch
    torch.set_num_threads(before)


def test_a_gpu_without_kernels_is_passed_over_with_a_warning(torch, monkeypatch):
    def no_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available\nFor debugging, ...")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", lambda *shape, device: torch.full(shape, 1.0))
    assert device() == "cuda"
    monkeypatch.setattr(torch.nn.functional, "conv2d", no_kernel)
    with pytest.warns(UserWarning, match="CPU is used: CUDA error: no kernel image is available$"):
        assert device() == "cpu"


def test_networks_run_on_one_thread_and_the_users_count_comes_back(torch):
    def count_after(together):
        def forward(batch):
            together.wait(60)
            assert torch.get_num_threads() == 1
            return batch

        in_batches(forward, np.zeros((1, 2, 2), np.uint8), "cpu")
        return torch.get_num_threads()

    torch.set_num_threads(3)
    assert count_after(threading.Barrier(1)) == 3
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(count_after, [threading.Barrier(2)] * 2)) == [3, 3]
    with ThreadPoolExecutor(1) as later:
        assert later.submit(torch.get_num_threads).result() == 3
