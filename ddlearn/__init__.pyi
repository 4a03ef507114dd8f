from . import descriptors, generated, metrics
from ._version import __version__ as __version__
from .api import (
    compile_clips,
    distances,
    evaluate,
    fit,
    info,
    ingest,
    neighbors,
    open_store,
    plot_distances,
)
from .clips import Clips
from .errors import CancelledError, ClusterError, DdlearnError, InputError, StoreError
from .evaluation.result import Result
from .learn.joint import JointClassifier
from .learn.pegasos import DLPegasos
from .model import Model, load_model
from .parallel import Job, submit
from .reproduction import reproduce

__all__ = [
    "CancelledError",
    "Clips",
    "ClusterError",
    "DLPegasos",
    "DdlearnError",
    "InputError",
    "Job",
    "JointClassifier",
    "Model",
    "Result",
    "StoreError",
    "compile_clips",
    "descriptors",
    "distances",
    "evaluate",
    "fit",
    "generated",
    "info",
    "ingest",
    "load_model",
    "metrics",
    "neighbors",
    "open_store",
    "plot_distances",
    "reproduce",
    "submit",
]
