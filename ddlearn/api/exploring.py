"""Starting with no labels: look through footage, and choose what to label."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

from ddlearn.api.labelling import require_columns
from ddlearn.api.stores import StorePath, as_clips
from ddlearn.checks import whole_number
from ddlearn.clips import Clips
from ddlearn.compute.description import fit_descriptors
from ddlearn.descriptors.protocol import Descriptor
from ddlearn.display import name_some
from ddlearn.errors import InputError
from ddlearn.exploration.previews import gallery_of
from ddlearn.exploration.result import Exploration
from ddlearn.exploration.survey import suggestions, survey
from ddlearn.ingestion.precedence import folder_labels
from ddlearn.ingestion.restoration import restoring_frames
from ddlearn.methods.pegasos_settings import PRESETS
from ddlearn.parallel import Runner
from ddlearn.viz.gallery import Gallery

if TYPE_CHECKING:
    from distributed import Client


@restoring_frames
def explore(
    source: Clips | StorePath,
    *,
    clusters: int | None = None,
    store: StorePath | None = None,
    labels: Any = None,
    folders: str | None = None,
    group_column: str | None = None,
    label_column: str | None = None,
    file_column: str | None = None,
    start_column: str | int | None = None,
    end_column: str | int | None = None,
    time_unit: str | None = None,
    encoding: str | None = None,
    skip_bad: bool = False,
    descriptors: Any = None,
    seed: int = 0,
    client: "Client | None" = None,
) -> Exploration:
    """Find near-duplicates, clusters, outliers, blank or frozen clips, and doubtful labels.

    No labels are needed. The store keeps the descriptions, which `fit` and `evaluate` reuse.

    Parameters
    ----------
    source : Clips or path
        A store, or a folder to ingest first.
    clusters : int, optional
        How many. By default √(n / 2), and at most 40.
    store, labels, group_column, label_column, file_column, encoding, skip_bad : optional
        For a folder: where its store goes, and how to read it, as for `ingest`.
    folders : {"labels", "groups", "ignore"}, optional
        What the names of the folders in it are. The store remembers it. By default labels.
    start_column, end_column, time_unit : optional
        For a label table: as for `ingest`.
    descriptors : list or str, optional
        What "alike" means, except for duplicates. By default those of the preset "best".
    seed : int
    client : distributed.Client, optional
        By default Dask's current client, or else all local cores.

    Returns
    -------
    Exploration
        Plain tables, and `Exploration.report` for a page on which to label.

    Examples
    --------
    >>> frames, _ = ddlearn.generated.clips(per_class=2, shape=(12, 24, 24))
    >>> clips = ddlearn.ingest([*frames, frames[3] // 2 + 90], folder / "pile.zarr")
    >>> found = ddlearn.explore(clips, clusters=3)
    >>> list(found.duplicates["id"]) == list(clips.ids[[3, 12]])
    True
    >>> found.report(folder / "pile.html")
    """
    clusters = None if clusters is None else whole_number("clusters", clusters)
    seed, chosen = whole_number("seed", seed, least=0), _descriptors(descriptors)
    clips = as_clips(
        source,
        store=store,
        labels=labels,
        folders=folders,
        skip_bad=skip_bad,
        client=client,
        group_column=group_column,
        label_column=label_column,
        file_column=file_column,
        start_column=start_column,
        end_column=end_column,
        time_unit=time_unit,
        encoding=encoding,
    )
    if clusters is not None and clusters > len(clips):
        raise InputError(f"Cannot make {clusters:,} clusters of {len(clips):,} items.")
    with Runner(client) as runner:
        if folders is None and (names := folder_labels(clips.items)):
            runner.say(
                f"The folders' names are taken for labels ({name_some(names)}). If they are "
                "cameras or days, explore the folder with --folders groups or --folders ignore."
            )
        return survey(clips, fit_descriptors(chosen, clips), clusters, seed, runner)


@restoring_frames
def suggest(
    clips: Clips | StorePath,
    n: int = 10,
    *,
    descriptors: Any = None,
    seed: int = 0,
    client: "Client | None" = None,
) -> pd.DataFrame:
    """Choose the unlabelled clips most worth labelling next.

    At first they are spread over all the footage. Once two classes have a label, they lean to
    clips that a classifier is unsure of. The parameters not listed here are those of `explore`.

    Parameters
    ----------
    n : int
        How many. Fewer come back if fewer lack a label.

    Returns
    -------
    DataFrame
        With the column "id", best first. Add a column "label", and pass it to `label`.

    Examples
    --------
    >>> frames, _ = ddlearn.generated.clips(per_class=2, shape=(12, 24, 24))
    >>> clips = ddlearn.ingest(frames, folder / "clips.zarr")
    >>> chosen = ddlearn.suggest(clips, 2)
    >>> ddlearn.label(clips, chosen.assign(label=["sea", "sky"])).classes
    {'sea': 1, 'sky': 1}
    """
    n, seed = whole_number("n", n), whole_number("seed", seed, least=0)
    chosen, clips = _descriptors(descriptors), as_clips(clips, client=client)
    with Runner(client) as runner:
        return suggestions(clips, fit_descriptors(chosen, clips), n, seed, runner)


def gallery(
    clips: Clips | StorePath, items: Any = None, *, by: str | None = None, limit: int = 48
) -> Gallery:
    """Show moving previews in a notebook.

    Parameters
    ----------
    clips : Clips or path
    items : table, Clips, ids, positions, a slice or a boolean mask, optional
        By default all. A table needs a column "id", as those of `explore`, `suggest`,
        `neighbors` and `Result.predictions` have, or "file", as `Model.predict_table` gives for a
        store. Its first other columns are the captions.
    by : str, optional
        A column: each of its values gets a row of its own.
    limit : int
        The most to show. Each adds about 25 kB to the notebook.

    Examples
    --------
    >>> frames, labels = ddlearn.generated.clips(per_class=2, shape=(12, 24, 24))
    >>> clips = ddlearn.ingest(frames, folder / "clips.zarr", labels=labels)
    >>> ddlearn.gallery(clips, by="label", limit=2)  # outside a notebook, only text
    label: texture-fine
      0
      1
    The first 2 of 12. Raise limit to see more.
    """
    clips, limit = as_clips(clips), whole_number("limit", limit)
    if isinstance(items, list) and items and isinstance(items[0], Mapping):
        items = pd.DataFrame(items)
    if not isinstance(items, pd.DataFrame):
        wanted = items.ids if isinstance(items, Clips) else slice(None) if items is None else items
        positions = clips._find(wanted)
        items = pd.DataFrame({"id": clips.ids[positions], "label": clips.labels[positions]})
    if "id" not in items:
        items = items.rename(columns={"file": "id"})
    require_columns(items, "id", *([] if by is None else [by]))
    return gallery_of(clips, items, by, limit)


def _descriptors(given: Any) -> list[Descriptor]:
    return PRESETS["best"].resolve(given, with_distance=False)
