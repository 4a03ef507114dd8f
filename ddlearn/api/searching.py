"""The clips that match some words, and the moments of recordings that are like an example."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ddlearn.api.recordings import search_like
from ddlearn.api.stores import StorePath, as_clips
from ddlearn.checks import refuse_options, whole_number
from ddlearn.clips import Clips
from ddlearn.compute.description import describe
from ddlearn.compute.scoring import map_blocks
from ddlearn.descriptors import XClip
from ddlearn.descriptors.blocks import Block
from ddlearn.errors import InputError
from ddlearn.events.zones import BoxLike
from ddlearn.ingestion.restoration import restoring_frames
from ddlearn.parallel import Runner
from ddlearn.recordings.index import Index

if TYPE_CHECKING:
    from distributed import Client

# Some clips are near to every text, and would head every search. Their match to these shows it.
_VAGUE = ("something", "a video", "a scene", "an object", "a thing", "footage")


@restoring_frames
def search(
    clips: Clips | Index | StorePath,
    text: str | None = None,
    *,
    like: StorePath | None = None,
    start: float | None = None,
    end: float | None = None,
    box: BoxLike | None = None,
    n: int = 10,
    model: str | None = None,
    client: Client | None = None,
) -> pd.DataFrame:
    """Find the clips that match some words, or the moments of recordings most like an example.

    Neither needs labels. Words need the ``pretrained`` extra; the first such search describes every
    clip, in colour if the store has it, and later ones read the stored descriptions.

    Parameters
    ----------
    clips : Clips or path
        A store, or a folder of footage to ingest first.
    text : str
        In English, such as "waves on a beach".
    like : path
        In the place of `text`: a video that shows the example. `clips` are then long recordings.
    start, end : float, optional
        The example's seconds in that video. By default all of it, which can last up to a minute.
    box : (x, y, width, height), optional
        The example's place in that video's displayed pixels.
    n : int
        The most results to return.
    model : str, optional
        Other X-CLIP weights: a name on Hugging Face, or a folder.
    client : Client, optional
        By default Dask's current client, or else this machine's threads.

    Returns
    -------
    DataFrame
        Best first: "id" and "score". The score is a clip's cosine with `text`, less its mean
        cosine with vague words such as "something". It ranks clips, and is no probability.
        With `like`: "file", "start", "end", "box" and "score", which is 1 for the example itself.
        No two hits overlap in time.

    Examples
    --------
    >>> _ = ddlearn.generated.recordings(folder / "videos", count=2, seconds=8)
    >>> recordings = ddlearn.index(folder / "videos", folder / "videos.zarr")
    >>> hits = ddlearn.search(recordings, like=folder / "videos" / "01.mp4", start=2, end=4, n=2)
    >>> hits["file"][0]
    '01.mp4'
    """
    n = whole_number("n", n)
    if like is not None:
        refuse_options("a search by words", model=model)
        if text is not None:
            raise InputError("Give words or --like, not both.")
        hits = search_like(clips, like, start=start, end=end, box=box, n=n, client=client)
        rows = [hit._replace(box=list(hit.box)) for hit in hits]  # type: ignore[arg-type]
        return pd.DataFrame(rows, columns=["file", "start", "end", "box", "score"])
    refuse_options("--like", start=start, end=end, box=box)
    if text is None:
        raise InputError('Give words, such as "waves on a beach", or an example with --like FILE.')
    if not isinstance(text, str) or not text.strip():
        raise InputError(f'Give words to search for, such as "waves on a beach", not {text!r}.')
    xclip = XClip() if model is None else XClip(model=model)
    # The words come first, so that missing weights are told before any long work.
    asked = xclip.describe_texts([text, *_VAGUE])
    clips = as_clips(clips, client=client)
    with Runner(client) as runner:
        stored = describe(clips, [xclip], runner)
        scorer = partial(_project, asked[0] - asked[1:].mean(axis=0))
        scores = map_blocks("search", scorer, stored, clips.slots, runner)
    best = np.argsort(-scores, kind="stable")[:n]
    return pd.DataFrame({"id": clips.ids[best], "score": scores[best].astype(float)})


def _project(direction: np.ndarray, blocks: Sequence[Block]) -> np.ndarray:
    return blocks[0].value @ direction
