"""The things that a model of clips can scan: files, arrays and the clips in a store."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from ddlearn.clips import Clips
from ddlearn.descriptors import stills
from ddlearn.errors import InputError
from ddlearn.model.inputs import Input, Unreadable
from ddlearn.model.preprocessing import frames_of
from ddlearn.sources import Entry, Frame, Preparation, open_entry
from ddlearn.sources.pixels import resize
from ddlearn.sources.reader import Drawn, Picture, Reader, Reading, Size


@dataclass
class StoredClip(Reader):
    """One item of a store, read as if it were a file."""

    clips: Clips
    position: int
    path = None

    @property
    def source(self) -> str | None:
        """The file that it came from, if the clip has that file's times."""
        item = self.clips.items[self.position]
        return None if item.window else item.path

    def pictures(self, reading: Reading) -> Iterator[Picture]:
        """Yield the stored frames with their times."""
        reading.rate = self.clips.items[self.position].fps
        clip = self.clips.footage(self.position, colour=reading.preparation.colour)
        for frame in frames_of(clip):
            yield Picture(partial(_draw, frame), self.size(), frame.time)

    def size(self) -> Size:
        """Return the size of the stored frames."""
        item = self.clips.items[self.position]
        return item.height, item.width

    def displayed_size(self) -> Size:
        """Return the source's size, if that is at hand and the clip shows all of its frame."""
        if self.source and not self.clips.catalog.preparation.get("crop"):
            with suppress(InputError):
                return open_entry(self.source).size() or self.size()
        return self.size()

    def deep_samples(self, channel: int | None) -> Iterator[np.ndarray]:
        """Yield nothing, as stores hold 8 bits."""
        return iter(())


def list_videos(inputs: Sequence[Input]) -> Iterator[Entry | Unreadable]:
    """Put the items of each store in its place."""
    for one in inputs:
        if isinstance(one, Clips):
            yield from (Entry(id_, StoredClip(one, at)) for at, id_ in enumerate(one.ids))
        else:
            yield one


def preparation_for(video: Entry, usual: Preparation) -> Preparation:
    """Return what is left to do to a video's frames. Stored clips are prepared already."""
    return Preparation(colour=usual.colour) if isinstance(video.reader, StoredClip) else usual


def with_stored_stills(
    frames: Iterator[Frame], video: Entry, preparation: Preparation
) -> Iterator[Frame]:
    """Give the prepared frames of a stored clip their stills, which are larger than they are."""
    if not isinstance(video.reader, StoredClip):
        return frames
    if not (kept := video.reader.clips.footage(video.reader.position).stills):
        return frames
    if preparation.crop:
        size = preparation.resized(*video.reader.size())
        kept = stills.cropped(kept, preparation.crop_box(*size), size)
    return (frame._replace(still=still) for frame, still in zip(frames, kept, strict=True))


def sizes_of(video: Entry) -> tuple[Size, Size]:
    """Return the size of the frames that a video yields, and the size at which it is displayed."""
    size = video.size() or next(video.stream(Preparation())).shape  # which says what is wrong
    return size, video.reader.displayed_size() if isinstance(video.reader, StoredClip) else size


def path_of(video: Entry) -> str | None:
    """Return the file in which a video's events can be seen."""
    return video.reader.source if isinstance(video.reader, StoredClip) else video.path


def _draw(frame: Frame, size: Size) -> Drawn:
    return resize(frame.grey, size), None if frame.colour is None else resize(frame.colour, size)
