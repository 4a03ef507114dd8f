"""The page for a store of clips: what it can ask for, as JSON. A clip is its place on the page."""

from __future__ import annotations

import base64
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ddlearn.api.exploring import explore
from ddlearn.api.similarity import neighbors
from ddlearn.cells.grid import TICKS_A_SECOND
from ddlearn.clips import Clips
from ddlearn.errors import InputError, StoreError
from ddlearn.exploration import report
from ddlearn.exploration.previews import preview_of
from ddlearn.ingestion import labelling
from ddlearn.model import Model
from ddlearn.parallel import Runner
from ddlearn.reviewing import clips_tabs
from ddlearn.reviewing.background import Background
from ddlearn.reviewing.clips_training import ClipTraining, train, try_model
from ddlearn.reviewing.site import STATIC, Download
from ddlearn.sources import Preparation, open_entry
from ddlearn.store import Catalog, Item, Label
from ddlearn.viz.gallery import SCRIPTS, page_html

if TYPE_CHECKING:
    from distributed import Client

_SIMILAR = 23
_HEAD = "\n".join(
    [
        '<link rel="stylesheet" href="viz/gallery.css">',
        '<link rel="stylesheet" href="static/clips.css">',
        *(f'<script defer src="viz/{name}"></script>' for name in SCRIPTS),
        '<script type="module" src="static/clips.js"></script>',
    ]
)
_NOTES = [
    "Each change goes straight into the store. Undo also reaches those made before a restart.",
    "Clips that the queue chose are no random sample, so held-out figures on them are a guide.",
]

Json = dict[str, Any]


class ClipsSite:
    """A `Site` on which clips are labelled, and a model is trained."""

    def __init__(self, clips: Clips, model: Model | None, client: Client | None) -> None:
        self._clips, self._store, self._client = clips, clips.store, client
        self._found = explore(clips, client=client)
        self._page = report.page_of(self._found, _NOTES)
        self._fixed_tabs = report.fixed_tabs(self._found)
        self._label_tabs = lru_cache(1)(partial(clips_tabs.label_tabs, self._found._points))
        self._position_of = {id_: position for position, id_ in enumerate(clips.ids)}
        self._catalog = self._store.catalog()
        self._keys: list[list[str]] = self._store.record(report.KEYS_RECORD) or []
        self._training = (
            try_model(model, clips, client) if model else ClipTraining.load(self._store)
        )
        self._trainings, self._step = 0, ""
        self._version = 0  # rises with every change to `state`, so that a page can order them
        # Training may write descriptions, and a store has one writer, so changes wait for it.
        self._writing, self._updating = threading.Lock(), threading.Lock()
        self.background = Background(["training"], client)

    def page(self) -> str:
        """Return the HTML."""
        panels = (STATIC / "clips.html").read_text("utf-8")
        return page_html(self._page.title, head=_HEAD, panels=panels)

    def actions(self) -> Mapping[str, Callable[..., object]]:
        """Return what the page can ask for."""
        actions: list[Callable[..., object]] = [
            *(self.findings, self.state, self.tabs, self.preview, self.stretch, self.similar),
            *(self.give, self.rename, self.undo, self.redo, self.keep_keys),
            *(self.retrain, self.model),
        ]
        return {action.__name__: action for action in actions}

    def footage(self, key: str) -> Path | None:
        """Return a clip's file."""
        is_clip = key.isdecimal() and int(key) < len(self._clips)
        return Path(path) if is_clip and (path := self._item(int(key)).path) else None

    def close(self) -> None:
        """Stop any work in the background."""
        self.background.close()

    def findings(self) -> Json:
        """Return what stays the same while the server runs."""
        return self._page.to_dict()

    def state(self, known: int | None = None) -> Json:
        """Return the progress of training, and all else unless the page has version `known`.

        With no version, the store is read again, for what other programs have changed.
        """
        if known is None:
            self._take(self._store.catalog())
        # Read first, so that training never seems to have ended without its result.
        job = self.background.progress().get("training")
        problem = self.background.problems.get("training", "")
        progress = {"job": job and job | {"step": self._step}, "problem": problem}
        with self._updating:
            version, catalog, keys = self._version, self._catalog, self._keys
            training, trainings = self._training, self._trainings
        if known == version:
            return progress
        return progress | {
            "version": version,
            "revision": catalog.history.revision,
            "labels": self._labels(catalog),
            "keys": keys,
            "can_undo": bool(catalog.history.undo),
            "can_redo": bool(catalog.history.redo),
            "has_other_clips": catalog.slots("ready") != self._clips.catalog.slots("ready"),
            "trainings": trainings,
            "model": training and {"figures": training.figures, "previous": training.previous},
        }

    def tabs(self) -> list[Json]:
        """Return the galleries, for the labels as they are now."""
        labels, training = self._labels(self._catalog), self._training
        queue, doubtful = self._label_tabs(tuple(labels))
        of_model = []
        if training:
            of_model = clips_tabs.model_tabs(training, labels, self._position_of, self._keys)
        return [asdict(tab) for tab in (queue, *of_model, *self._fixed_tabs, doubtful)]

    def preview(self, clip: int) -> str:
        """Return a small loop of the stored frames, as a data URL."""
        return preview_of(self._clips, self._position_of[self._item(clip).id])

    def stretch(self, clip: int) -> Json:
        """Say where in its file a clip lies: its seconds and, if it was cut out, its box."""
        item, preparation = self._item(clip), Preparation.from_dict(self._catalog.preparation)
        if item.path is None:
            raise InputError("It came from an array, and has no file.")
        (start, end), box = item.segment or (0, None), None
        if item.window:
            entry, (first, top, left) = open_entry(item.path), item.window
            rate = item.fps or TICKS_A_SECOND  # as the player has it
            start += preparation.skip_frames / (entry.frame_rate() or rate) + first / rate
            end = start + item.length / rate
            if not preparation.crop and (size := entry.size()):
                height, width = preparation.resized(*size)
                scale = [size[1] / width, size[0] / height] * 2
                box = np.multiply([left, top, item.width, item.height], scale).tolist()
        return {"start": start, "end": end, "box": box}

    def similar(self, clip: int) -> list[int]:
        """Return the clips that are nearest to one."""
        found = neighbors(self._clips, self._item(clip).id, n=_SIMILAR, client=self._client)
        return [self._position_of[id_] for id_ in found["id"]]

    def give(self, clips: list[int], name: str | None, revision: int) -> Json:
        """Label clips. A name of None takes their labels away."""
        labels = {self._item(clip).id: self._label(name) for clip in clips}
        return self._change(labelling.apply_changes, revision, labels=labels)

    def rename(self, old: str, name: str, revision: int) -> Json:
        """Rename a class."""
        names = {"old": self._label(old), "new": self._label(name)}
        return self._change(labelling.rename_class, revision, **names)

    def undo(self, revision: int) -> Json:
        """Take back the store's latest change."""
        return self._change(labelling.undo, revision)

    def redo(self, revision: int) -> Json:
        """Make the change that was last undone again."""
        return self._change(labelling.redo, revision)

    def keep_keys(self, keys: list[list[str]]) -> Json:
        """Save the names that go with each number key."""
        if not all(isinstance(own, list) and all(isinstance(n, str) for n in own) for own in keys):
            raise InputError("Each key needs a list of names.")
        with self._updating:
            self._store.save_record(report.KEYS_RECORD, keys)
            self._keys, self._version = keys, self._version + 1
        return self.state(known=-1)

    def retrain(self) -> Json:
        """Start training in the background."""
        self._step = "Starting"
        self.background.start("training", self._train)
        return self.state(known=-1)

    def model(self) -> Download:
        """Return the model as a file."""
        if self._training is None:
            raise InputError("There is no model yet. Label some clips, and retrain.")
        return Download("clips.model", base64.b64decode(self._training.model))

    def _item(self, clip: int) -> Item:
        if not (isinstance(clip, int) and 0 <= clip < len(self._clips)):
            raise InputError(f"The page has no clip {clip!r}. Reload it.")
        return self._clips.items[clip]

    def _label(self, name: str | None) -> Label | None:
        if name is None:
            return None
        if not isinstance(name, str):
            raise InputError(f"A label is text, not {name!r}.")
        return int(name) if self._page.has_numbers and name.removeprefix("-").isdecimal() else name

    def _labels(self, catalog: Catalog) -> list[str | None]:
        return report.as_names(catalog.items[slot].label for slot in self._clips.slots)

    def _take(self, catalog: Catalog) -> None:
        with self._updating:
            if catalog.history.revision > self._catalog.history.revision:
                self._catalog, self._version = catalog, self._version + 1

    def _change(self, step: Callable[..., labelling.Change], revision: int, **what: object) -> Json:
        try:
            with self._writing, Runner(self._client) as runner:
                change = step(self._store, runner, revision=revision, **what)
        except labelling.StaleError:
            raise InputError(
                "Another tab or program has changed the labels. They are shown now: look, then "
                "make your change again."
            ) from None
        self._take(change.clips.catalog)
        return self.state(known=-1) | {"what": change.what}

    def _show_step(self, step: str) -> None:
        self._step = step

    def _train(self, runner: Runner) -> Iterator[None]:
        with self._writing:
            self._take(catalog := self._store.catalog())
            ready = [catalog.items[slot].state == "ready" for slot in self._clips.slots]
            clips = Clips.of(self._store, catalog).at(self._clips.slots[ready])
            previous = self._training.figures if self._training else None
            training = train(clips, previous, self._client, self._show_step)
        with self._updating:
            self._training = training
            self._trainings, self._version = self._trainings + 1, self._version + 1
        try:
            training.save(self._store)
        except StoreError as error:
            raise StoreError(f"Save the model now, since the store cannot. {error}") from None
        yield
