"""Clips cut from long videos into a store."""

import hashlib
from collections.abc import Sequence
from dataclasses import astuple, replace
from functools import partial

from ddlearn.clips import Clips
from ddlearn.errors import InputError
from ddlearn.ingestion import admission, decoding
from ddlearn.ingestion.decoding import Decoded, Place
from ddlearn.parallel import Runner
from ddlearn.sources import Entry, Listing, Preparation
from ddlearn.sources.cutting import (
    Candidate,
    Recipe,
    choose_windows,
    cut_windows,
    score_video,
    window_id,
)
from ddlearn.store import Frames, Location, Store
from ddlearn.store.frames import frame_chunk_for
from ddlearn.store.location import size_in_words

PAPER_SCALE = 0.75


def compile_listing(
    listing: Listing,
    location: Location,
    given: Preparation,
    recipe: Recipe,
    runner: Runner,
    *,
    append: bool,
    skip_bad: bool,
) -> Clips:
    """Score the videos of `listing`, and cut those chosen clips that the store lacks."""
    videos = listing.entries
    store, catalog = decoding.open_for_writing(location, runner)
    default = given if given.resizes else replace(given, scale=PAPER_SCALE)
    preparation = admission.inherited_preparation(catalog, given, default, append=append)
    if preparation is None:
        preparation = replace(listing.resolve(default), stills=True)
        catalog.preparation, catalog.recipe = preparation.to_dict(), recipe.to_dict()
        catalog.frame_chunk = frame_chunk_for(recipe.clip_size)
    elif catalog.recipe is None or catalog.recipe["clip_size"] != list(recipe.clip_size):
        raise InputError(f"The clips in {store} were not cut to this size. Use a new store.")
    decoding.say_notes(listing, catalog, runner)
    count = recipe.per_video or recipe.per_class or 0
    pools = len(videos) if recipe.per_video else len({video.label for video in videos})
    disk = count * pools * recipe.clip_size[0] * recipe.clip_size[1] * recipe.clip_size[2]
    runner.announce(f"Cutting {count * pools:,} clips. They need at most {size_in_words(disk)}.")
    if not catalog.items:
        store.location.check_room(disk)

    on_driver = not runner.sees([video.path for video in videos])
    scored = _scores(store, videos, preparation, recipe, runner, on_driver=on_driver)
    problems = [found for found in scored if isinstance(found, str)]
    if problems and (not skip_bad or len(problems) == len(videos)):
        raise InputError(f"{decoding.listed(problems)}\nMend or remove these, or add --skip-bad.")
    chosen = choose_windows(videos, [[] if isinstance(s, str) else s for s in scored], recipe)

    files, offered, terms = admission.items_of(listing), [], admission.Terms(append)
    for video, file, found, windows in zip(videos, files, scored, chosen, strict=True):
        whole = replace(file, group=video.group or video.id, video=video.id)
        offered += [replace(whole, problem=found)] if isinstance(found, str) else []
        offered += [
            replace(whole, id=window_id(video, w), window=[w.start, w.top, w.left]) for w in windows
        ]
    slots = admission.admit(store, catalog, files, offered, terms, runner.say)
    places = decoding.places_to_fill(store, catalog, slots, offered, runner)
    cuts: dict[str | None, list[tuple[Place, Candidate]]] = {}
    for at, place in places.items():
        if window := offered[at].window:
            start, top, left = window
            cuts.setdefault(offered[at].video, []).append((place, Candidate(start, top, left, 0)))
    work = [(video, cuts[video.id]) for video in videos if video.id in cuts]
    cut = partial(_cut, store.frames(catalog), preparation, recipe)
    sizes = [len(clips) for _, clips in work]
    differing = decoding.decode_all(
        store, catalog, runner, "cut-clips", cut, work, sizes=sizes, on_driver=on_driver
    )
    admission.renew(catalog, slots, {i: offered[i] for i in places if slots[i] in differing}, terms)
    return decoding.finish(store, catalog, slots, offered, runner, skip_bad=skip_bad)


def _scores(
    store: Store,
    videos: Sequence[Entry],
    preparation: Preparation,
    recipe: Recipe,
    runner: Runner,
    *,
    on_driver: bool,
) -> list[list[Candidate] | str]:
    """Return each video's candidates, or what is wrong with it. The store keeps the candidates."""
    drawing = replace(recipe, per_class=None, per_video=None)
    names = [
        "scores-"
        + hashlib.sha256(
            repr((video.id, video.fingerprint(), preparation, drawing)).encode()
        ).hexdigest()[:24]
        for video in videos
    ]
    saved = [store.record(name) for name in names]
    scored: list[list[Candidate] | str] = [
        [Candidate(*row) for row in rows or ()] for rows in saved
    ]
    missing = [index for index, rows in enumerate(saved) if rows is None]
    for position, found in runner.as_completed(
        "score-motion",
        partial(_score, preparation, recipe),
        [videos[index] for index in missing],
        unit="videos",
        on_driver=on_driver,
    ):
        scored[missing[position]] = found
        if not isinstance(found, str):
            store.save_record(names[missing[position]], [astuple(window) for window in found])
    return scored


def _score(preparation: Preparation, recipe: Recipe, video: Entry) -> list[Candidate] | str:
    try:
        return score_video(video, preparation, recipe)
    except InputError as error:
        return str(error)


def _cut(
    target: Frames,
    preparation: Preparation,
    recipe: Recipe,
    work: tuple[Entry, list[tuple[Place, Candidate]]],
) -> list[Decoded]:
    video, clips = work
    fps = preparation.rate_after(video.frame_rate())
    pieces = cut_windows(video, preparation, recipe, [window for _, window in clips])
    return [clips[position][0].fill(target, clip, fps) for position, clip in pieces]
