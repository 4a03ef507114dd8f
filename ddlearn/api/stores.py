"""Making, opening and checking stores."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ddlearn.api.inventory import Inventory, take_inventory
from ddlearn.clips import Clips
from ddlearn.errors import ClusterError, InputError
from ddlearn.ingestion.admission import Terms
from ddlearn.ingestion.compilation import compile_listing
from ddlearn.ingestion.folder import default_store, ingest_folder
from ddlearn.ingestion.whole import ingest_listing
from ddlearn.parallel import Runner
from ddlearn.parallel.cluster import RUN_JUPYTER_THERE
from ddlearn.recordings.catalog import holds_recordings
from ddlearn.recordings.index import Index, open_index
from ddlearn.sources import Listing, Preparation, list_source
from ddlearn.sources.cutting import Recipe
from ddlearn.sources.labels.options import Columns
from ddlearn.store import Location, Store
from ddlearn.store.root import looks_like_store

if TYPE_CHECKING:
    from distributed import Client

StorePath = str | os.PathLike[str]


def ingest(
    source: Any,
    store: StorePath,
    *,
    labels: Any = None,
    groups: Any = None,
    group_column: str | None = None,
    label_column: str | None = None,
    file_column: str | None = None,
    start_column: str | int | None = None,
    end_column: str | int | None = None,
    time_unit: str | None = None,
    encoding: str | None = None,
    label_field: str | None = None,
    image_folders: str | None = None,
    folders: str | None = None,
    skip_frames: int = 0,
    fps: float | None = None,
    frames: int | None = None,
    scale: float | None = None,
    short_side: int | None = None,
    size: Any = None,
    crop: Any = None,
    working_side: int | None = None,
    colour: bool = False,
    channel: int | None = None,
    levels: Any = None,
    append: bool = False,
    skip_bad: bool = False,
    storage_options: Mapping[str, Any] | None = None,
    client: Client | None = None,
) -> Clips:
    """Decode videos, images or arrays into a store.

    Calling it again resumes, mends lost frames, or does nothing.

    Parameters
    ----------
    source : path, array or list
        A folder with one folder per class, or a known data set; a NumPy, Dask or xarray array of
        shape (item, [time,] height, width); or a list of files and arrays.
    store : path or URL
    labels : sequence, mapping, path or DataFrame, optional
        One label per item, labels by id, or a label table. By default the folders' names.
    groups : sequence or mapping, optional
        Splits keep each group on one side.
    group_column, label_column, file_column, start_column, end_column : str, optional
        The label table's columns, by heading or by number from 1, where it is not plain.
    time_unit : {"s", "ms", "min", "mm.ss", "hh:mm", "frames", "frames-from-1"}, optional
        That of the table's times. "frames" count from 0 and leave the end out, as slices do;
        "frames-from-1" include it.
    encoding : str, optional
        The label table's.
    label_field : str, optional
        The field of a data set's MATLAB index that holds the label.
    image_folders : {"classes", "clips"}, optional
        Whether a folder of images is a class, or the frames of one clip.
    folders : {"labels", "groups", "ignore"}, optional
        What the names of the source's folders are. The store remembers it. By default labels.
    skip_frames, fps, frames : optional
        In this order: frames to drop from the start, a frame rate, and the most frames to keep.
    scale, short_side, size : optional
        At most one of a factor, the shorter side, and (height, width). Images become 300 × 300
        unless told otherwise. Clips of one size keep it, and mixed ones get the working size.
    crop : (y, x, height, width) or "center:HxW", optional
        Applied last.
    working_side : int, optional
        Shrink frames whose shorter side is longer than this. The default for mixed sizes is 112.
    colour : bool
        Keep RGB frames too, for descriptors that want them.
    channel : int, optional
        The one channel to read, counting from 0.
    levels : (low, high) or "LOW:HIGH", optional
        The values that become black and white, for pixels of more than 8 bits. By default one
        range is chosen for the whole store.
    append : bool
        Add new items to a finished store, prepared as its others were. Without it, items whose
        files were deleted from the source are left out from now on.
    skip_bad : bool
        Leave out files that cannot be used. `Clips.skipped` lists them.
    storage_options : dict, optional
        For fsspec. They go to the workers, and are never stored.
    client : distributed.Client, optional
        By default Dask's current client, or else all local cores. Workers decode the files that
        they can see; others are decoded here.

    Returns
    -------
    Clips
        Every item in the store.

    Examples
    --------
    >>> frames, labels = ddlearn.generated.clips(per_class=2, shape=(12, 24, 24))
    >>> clips = ddlearn.ingest(frames, folder / "clips.zarr", labels=labels)
    >>> len(clips), len(clips.classes)
    (12, 6)
    """
    preparation = Preparation(
        *(skip_frames, fps, frames, scale, short_side, size, crop),
        working_side=working_side,
        colour=colour,
        channel=channel,
        levels=levels,
    )
    table = Columns(
        group_column, label_column, file_column, encoding, start_column, end_column, time_unit
    )._asdict()
    how = {"label_field": label_field, "image_folders": image_folders, **table}
    location = Location(store, storage_options)
    with Runner(client) as runner:
        role = folders or _remembered_folders(location, labels)
        listing = _list(source, runner, labels=labels, groups=groups, folders=role, **how)
        terms = Terms(append, folders=folders)
        clips, _ = ingest_listing(listing, location, preparation, terms, runner, skip_bad=skip_bad)
    return clips


def compile_clips(
    source: Any,
    store: StorePath,
    *,
    per_class: int | None = None,
    per_video: int | None = None,
    clip_size: Any = (50, 50, 50),
    candidates: int = 1000,
    time_range: Any = None,
    choose: str = "motion",
    seed: int = 0,
    labels: Any = None,
    groups: Any = None,
    group_column: str | None = None,
    label_column: str | None = None,
    file_column: str | None = None,
    start_column: str | int | None = None,
    end_column: str | int | None = None,
    time_unit: str | None = None,
    encoding: str | None = None,
    skip_frames: int = 0,
    fps: float | None = None,
    frames: int | None = None,
    scale: float | None = None,
    short_side: int | None = None,
    size: Any = None,
    crop: Any = None,
    channel: int | None = None,
    levels: Any = None,
    append: bool = False,
    skip_bad: bool = False,
    storage_options: Mapping[str, Any] | None = None,
    client: Client | None = None,
) -> Clips:
    """Cut short clips out of long videos into a store, by default as DynTex++ was cut.

    Videos are scaled by 0.75 unless `scale`, `short_side` or `size` is given. The parameters not
    listed here are those of `ingest`.

    Parameters
    ----------
    per_class, per_video : int, optional
        Clips to keep, evenly from each class's videos or from each video. By default 100 per class.
    clip_size : int or (frames, height, width)
    candidates : int
        Random windows to score in each video.
    time_range : pair or "START:END", optional
        The part of each video to use, in fractions, ``(0, 0.5)``, or seconds, ``"2s:10s"``.
    choose : {"motion", "random"}
        Keep the candidates with the most optical flow, or any.
    seed : int

    Returns
    -------
    Clips
        Every item in the store. An id names a clip's video and position.

    Examples
    --------
    >>> _ = ddlearn.generated.recordings(folder / "videos" / "yard", count=1, seconds=8)
    >>> cut = ddlearn.compile_clips(
    ...     folder / "videos", folder / "cut.zarr", per_video=2, clip_size=(10, 24, 24)
    ... )
    >>> cut.frames.shape
    (2, 10, 24, 24)
    """
    preparation = Preparation(
        skip_frames, fps, frames, scale, short_side, size, crop, channel=channel, levels=levels
    )
    table = Columns(
        group_column, label_column, file_column, encoding, start_column, end_column, time_unit
    )._asdict()
    recipe = Recipe(per_class, per_video, clip_size, candidates, time_range, choose, seed)
    location = Location(store, storage_options)
    with Runner(client) as runner:
        listing = _list(
            source, runner, labels=labels, groups=groups, image_folders="clips", **table
        )
        return compile_listing(
            listing, location, preparation, recipe, runner, append=append, skip_bad=skip_bad
        )


def open_store(store: StorePath, *, storage_options: Mapping[str, Any] | None = None) -> Clips:
    """Return the items of a store at a path or URL. `storage_options` are for fsspec.

    Examples
    --------
    >>> frames, labels = ddlearn.generated.clips(per_class=2, shape=(12, 24, 24))
    >>> clips = ddlearn.ingest(frames, folder / "clips.zarr", labels=labels)
    >>> len(ddlearn.open_store(folder / "clips.zarr"))
    12
    """
    location = Location(store, storage_options)
    if location.is_local:
        _refuse_if_only_workers_see(location.url, Runner())
    return Clips.of(Store.open(location))


def info(
    store: StorePath | Clips,
    *,
    storage_options: Mapping[str, Any] | None = None,
    client: Client | None = None,
) -> Inventory | Index:
    """Check every chunk of a store, and return what it holds and what is unfinished.

    An index of recordings is only listed: `index` checks and mends it. The parameters are as for
    `ingest`.

    Examples
    --------
    >>> frames, labels = ddlearn.generated.clips(per_class=2, shape=(12, 24, 24))
    >>> clips = ddlearn.ingest(frames, folder / "clips.zarr", labels=labels)
    >>> found = ddlearn.info(folder / "clips.zarr")
    >>> found.items, found.unfinished
    (12, [])
    """
    found = (
        store.store if isinstance(store, Clips) else Store.open(Location(store, storage_options))
    )
    with Runner(client) as runner:
        if holds_recordings(found):
            return open_index(found.location, runner)
        return take_inventory(found, runner)


def as_clips(
    source: Clips | Index | StorePath,
    *,
    store: StorePath | None = None,
    labels: Any = None,
    folders: str | None = None,
    skip_bad: bool = False,
    client: Client | None = None,
    descriptors: Sequence[Any] = (),
    **table: str | int | None,
) -> Clips:
    """Open a store that is given by its path, or ingest a folder of footage.

    A folder goes, at the working size, into `store`, which by default is named after it. Only
    the items that are in the folder now are returned. `table` holds any of `Columns`.
    `descriptors` are those that will be wanted, so that some can describe while decoding.
    """
    if isinstance(source, Index):
        raise InputError("These are long recordings. Give events=, normal=True or like=.")
    if not isinstance(source, Clips | str | os.PathLike):
        raise InputError(
            "Give a folder of footage, a store's path, or what ingest or open_store returned, not "
            f"a {type(source).__name__}. For arrays, call ingest first."
        )
    if (
        isinstance(source, Clips)
        or looks_like_store(source)
        or not Path(source).expanduser().is_dir()
    ):
        clips = source if isinstance(source, Clips) else open_store(source)
        if store is not None or labels is not None or folders or any(table.values()):
            raise InputError(
                "--store, --labels, --folders and the column flags go with a folder of footage, "
                "and this is a store. To change its labels or groups, use label; to split by a "
                "column, --group-by."
            )
        return clips
    with Runner(client) as runner:
        listing = _list(source, runner, labels=labels, folders=folders, **table)
        location = Location(default_store(source, listing, runner.say) if store is None else store)
        if folders is None and (role := _remembered_folders(location, labels)):
            listing = _list(source, runner, folders=role, **table)
        if store is None:
            runner.say(f"Keeping the frames in {location}.")
        return ingest_folder(
            listing, location, runner, skip_bad=skip_bad, folders=folders, descriptors=descriptors
        )


def _remembered_folders(location: Location, labels: Any) -> str | None:
    """Return what a store takes folders' names for, if that affects which files are listed."""
    store = Store.find(location) if labels is None else None
    return role if store and (role := store.catalog().folders) != "labels" else None


def _list(source: Any, runner: Runner, **options: Any) -> Listing:
    if isinstance(source, str | os.PathLike):
        _refuse_if_only_workers_see(source, runner)
    return list_source(source, **options)


def _refuse_if_only_workers_see(path: StorePath, runner: Runner) -> None:
    if not Path(path).expanduser().exists() and runner.sees([os.fspath(path)]):
        raise ClusterError(
            f"The workers see {path}, but this machine does not. {RUN_JUPYTER_THERE}"
        )
