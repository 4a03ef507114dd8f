"""The clips that match some words."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from distributed import Client

from ddlearn.api.stores import StorePath, as_clips
from ddlearn.checks import whole_number
from ddlearn.clips import Clips
from ddlearn.compute.description import describe
from ddlearn.compute.scoring import map_blocks
from ddlearn.descriptors import XClip
from ddlearn.descriptors.blocks import Block
from ddlearn.errors import InputError
from ddlearn.ingestion.restoration import restoring_frames
from ddlearn.parallel import Runner

# Some clips are near to every text, and would head every search. Their match to these shows it.
_VAGUE = ("something", "a video", "a scene", "an object", "a thing", "footage")


@restoring_frames
def search(
    clips: Clips | StorePath,
    text: str,
    *,
    n: int = 10,
    model: str | None = None,
    client: Client | None = None,
) -> pd.DataFrame:
    """Find the clips that best match some words. It needs the ``pretrained`` extra, and no labels.

    The first search describes every clip, in colour if the store has it. Later ones, for any
    words, read the stored descriptions.

    Parameters
    ----------
    clips : Clips or path
        A store, or a folder of footage to ingest first.
    text : str
        In English, such as "waves on a beach".
    n : int
        The most clips to return.
    model : str, optional
        Other X-CLIP weights: a name on Hugging Face, or a folder.
    client : Client, optional
        By default Dask's current client, or else this machine's threads.

    Returns
    -------
    DataFrame
        Best first: "id" and "score". The score is a clip's cosine with `text`, less its mean
        cosine with vague words such as "something". It ranks clips, and is no probability.
    """
    n = whole_number("n", n)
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
