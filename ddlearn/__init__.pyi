from . import descriptors, generated, metrics
from ._version import __version__ as __version__
from .api.exploring import explore, gallery, suggest
from .api.labelling import label
from .api.learning import evaluate, fit
from .api.recordings import index
from .api.searching import search
from .api.similarity import distances, features, neighbors, plot_distances
from .api.stores import compile_clips, info, ingest, open_store
from .api.watching import watch
from .clips import Clips
from .detection.result import EventResult
from .errors import CancelledError, ClusterError, DdlearnError, InputError, StoreError
from .evaluation.comparison import compare
from .evaluation.result import Result, load_result
from .exploration.result import Exploration
from .learn.joint import JointClassifier
from .learn.pegasos import DLPegasos
from .model import Detector, Model, load_model
from .parallel import Job, submit
from .recordings.index import Index
from .reproduction import reproduce
from .reviewing.opening import review
from .reviewing.server import Review

__all__ = [
    "CancelledError",
    "Clips",
    "ClusterError",
    "DLPegasos",
    "DdlearnError",
    "Detector",
    "EventResult",
    "Exploration",
    "Index",
    "InputError",
    "Job",
    "JointClassifier",
    "Model",
    "Result",
    "Review",
    "StoreError",
    "compare",
    "compile_clips",
    "descriptors",
    "distances",
    "evaluate",
    "explore",
    "features",
    "fit",
    "gallery",
    "generated",
    "index",
    "info",
    "ingest",
    "label",
    "load_model",
    "load_result",
    "metrics",
    "neighbors",
    "open_store",
    "plot_distances",
    "reproduce",
    "review",
    "search",
    "submit",
    "suggest",
    "watch",
]
