"""Which weights a descriptor means, and loading them once per process."""

import functools
import hashlib
import importlib
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ddlearn.descriptors.pretrained._torch import device
from ddlearn.errors import InputError

DINO = "facebook/dinov2-small"
RESNET = "microsoft/resnet-18"
XCLIP = "microsoft/xclip-base-patch32"
# Commits on Hugging Face. Stored results depend on them: never change one.
PINNED = {
    DINO: "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    RESNET: "65a5785d9156231087c481e0c7dd33a5ff6f7e3e",
    XCLIP: "a2e27a78a2b5d802e894b8a1ef14f3a8ce490963",
}
_EXACT = re.compile("[0-9a-f]{40}|sha256:[0-9a-f]{64}")
_loading = threading.Lock()


def exact_revision(model: str, revision: str | None) -> str:
    """Return what stands for one set of weights for good: a commit, or a folder's digest."""
    if not isinstance(model, str) or not isinstance(revision, str | None):
        raise InputError(f"model and revision must be text, not {model!r} and {revision!r}.")
    if revision and _EXACT.fullmatch(revision):
        return revision
    if Path(model).is_dir():
        return _digest(Path(model))
    if model in PINNED and not revision:
        return PINNED[model]
    hub = _library("huggingface_hub")
    with _blamed_on(model):
        # The cache keeps each commit's files in a folder of its name, so this works offline too.
        return Path(hub.hf_hub_download(model, "config.json", revision=revision)).parent.name


def network(model: str, revision: str, kind: str) -> Any:
    """Return a model of the Transformers class `kind`, on the GPU if there is one that works."""
    with _loading:
        return _network(model, revision, kind)


def tokenizer(model: str, revision: str) -> Any:
    """Return what turns text into a model's tokens."""
    transformers = _library("transformers")
    with _blamed_on(model):
        return transformers.AutoTokenizer.from_pretrained(model, revision=revision)


@functools.cache
def _network(model: str, revision: str, kind: str) -> Any:
    torch, transformers = _library("torch"), _library("transformers")
    if revision.startswith("sha256:") or Path(model).is_dir():
        _check_folder(Path(model), revision)
    with _blamed_on(model), _quiet(transformers.logging):
        loaded, report = getattr(transformers, kind).from_pretrained(
            model, revision=revision, output_loading_info=True
        )
    # Transformers fills what is missing with random numbers, and only warns.
    if missing := sorted(name for name in report["missing_keys"] if "num_batches" not in name):
        raise InputError(f"{model!r} is no whole {kind}: it lacks the weights {missing[0]}.")
    return loaded.to(device(), torch.float32).eval()


def _check_folder(folder: Path, revision: str) -> None:
    if not folder.is_dir():
        raise InputError(f"The weights' folder {str(folder)!r} is missing. Every worker needs it.")
    if _digest(folder) != revision:
        raise InputError(
            f"The weights in {str(folder)!r} are not those of the revision {revision}. Restore "
            "them, or start again with no revision: results of two sets of weights must not mix."
        )


def _digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for pattern in ("config.json", "*.safetensors", "pytorch_model*.bin"):
        for path in sorted(folder.glob(pattern)):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return f"sha256:{digest.hexdigest()}"


def _library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise InputError(
            "Pretrained networks need PyTorch and Transformers, here and on every worker. In a "
            f'clone of ddlearn, run: pip install ".[pretrained]". The cause: {error}'
        ) from error


@contextmanager
def _blamed_on(model: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the hub, its HTTP client and safetensors share no kind of error
        raise InputError(
            f"Cannot load the weights {model!r}. Check the name, and the connection to Hugging "
            "Face. With no connection, copy the cache of a machine that has them, and set HF_HOME "
            f"and HF_HUB_OFFLINE=1; or give a folder as the model. The cause: {error}"
        ) from error


@contextmanager
def _quiet(logging: Any) -> Iterator[None]:
    """Hold back a progress bar, and a report on the unused classifier, from every worker."""
    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()
