"""From a source to its page."""

from __future__ import annotations

import os
import webbrowser
from pathlib import Path
from typing import TYPE_CHECKING

from ddlearn.api.stores import as_clips
from ddlearn.checks import whole_number
from ddlearn.clips import Clips
from ddlearn.errors import InputError
from ddlearn.model import Detector, Model, load_model
from ddlearn.parallel import Runner
from ddlearn.recordings.catalog import holds_recordings
from ddlearn.recordings.index import Index, Source, as_index
from ddlearn.recordings.marks import Marked, read_marks
from ddlearn.reviewing.clips import ClipsSite
from ddlearn.reviewing.recordings import RecordingsSite
from ddlearn.reviewing.server import Review
from ddlearn.reviewing.site import Site
from ddlearn.reviewing.workbench import Workbench
from ddlearn.sources.labels.options import Columns
from ddlearn.store import Location, Store
from ddlearn.store.root import looks_like_store

if TYPE_CHECKING:
    import pandas as pd
    from distributed import Client


def review(
    source: Index | Clips | Source,
    *,
    model: Detector | Model | Source | None = None,
    events: pd.DataFrame | Source | None = None,
    clips: bool = False,
    store: Source | None = None,
    skip_bad: bool = False,
    port: int = 0,
    browser: bool = True,
    client: Client | None = None,
    **columns: str | int | None,
) -> Review:
    """Serve a page on which to watch footage, correct what was found, and retrain.

    It returns as soon as the page is served. Every change is kept in the store.

    Parameters
    ----------
    source : path, Index or Clips
        A store of recordings or of clips. A video or a folder is indexed as recordings.
    model : path, Detector or Model, optional
        Show what this model finds.
    events : path or DataFrame, optional
        An event table whose marks are added to the store's.
    clips : bool
        The folder holds short clips or images, which are ingested as `explore` does it. A `model`
        of clips implies this.
    store, skip_bad
        As for `index`.
    port : int
        By default any that is free.
    browser : bool
        Open the page in the default browser.
    client : distributed.Client, optional
    **columns
        How to read `events`, as for `fit`: `time_unit`, `label_column` and the like.

    Returns
    -------
    Review

    Examples
    --------
    >>> _ = ddlearn.generated.recordings(folder / "day", count=1, seconds=8)
    >>> with ddlearn.review(folder / "day", store=folder / "day.zarr", browser=False) as page:
    ...     page.url.startswith("http://127.0.0.1:")
    True
    """
    port = whole_number("port", port, least=0)
    how_to_read = Columns(**columns)  # type: ignore[arg-type]
    if events is None and any(how_to_read):
        raise InputError("--time-unit, --encoding and the column flags go with --events.")
    if isinstance(events, str | os.PathLike) and not Path(events).expanduser().exists():
        raise InputError(f"There is no table of events at {events}.")  # before the long work
    loaded = load_model(model) if isinstance(model, str | os.PathLike) else model
    site: Site
    if clips or isinstance(loaded, Model) or _holds_clips(source):
        if events is not None or isinstance(loaded, Detector) or isinstance(source, Index):
            raise InputError("An index, --events and a detector go with recordings, not clips.")
        stored = as_clips(source, store=store, skip_bad=skip_bad, client=client)
        site = ClipsSite(stored, loaded, client)
    else:
        with Runner(client) as runner:
            index = as_index(source, runner, store=store, skip_bad=skip_bad)  # type: ignore[arg-type]
            marked: list[Marked] = []
            if events is not None:
                marked, notes = read_marks(events, index._recordings, how_to_read)
                for note in notes:
                    runner.say(note)
        site = RecordingsSite(Workbench(index, loaded, marked, client))
    served = Review(site, port)
    if browser:
        webbrowser.open(served.url)
    return served


def _holds_clips(source: object) -> bool:
    if isinstance(source, str | os.PathLike) and looks_like_store(source):
        return not holds_recordings(Store.open(Location(source)))
    return isinstance(source, Clips)
