"""Reading a model file of either kind."""

import os
from typing import Any

from ddlearn.model import saving
from ddlearn.model.archive import blamed_on_file, read_archive
from ddlearn.model.detector import Detector
from ddlearn.model.model import Model


def load_model(path: str | os.PathLike[str], *, descriptors: Any = ()) -> Model | Detector:
    """Read a model file. It runs no code from the file.

    Parameters
    ----------
    path : path-like
    descriptors : list, optional
        Your own descriptors that the model was trained with. What they learned is in the file.

    Returns
    -------
    Model or Detector
        A `Detector` if it was trained with `events` or `normal`.

    Examples
    --------
    >>> frames, labels = ddlearn.generated.clips(per_class=2, shape=(12, 24, 24))
    >>> clips = ddlearn.ingest(frames, folder / "clips.zarr", labels=labels)
    >>> ddlearn.fit(clips).save(folder / "clips.model")
    >>> ddlearn.load_model(folder / "clips.model").predict_proba(frames[:2]).shape
    (2, 6)
    """
    saved = read_archive(path)
    with blamed_on_file(path):
        if "detector" in saved:
            return Detector._restore(saved)
        return Model(*saving.restore(saved, descriptors))
