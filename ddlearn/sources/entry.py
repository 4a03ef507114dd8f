"""One item that can be read, and the list of those that a source holds."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import cv2
import numpy as np

from ddlearn.descriptors.footage import Footage
from ddlearn.descriptors.stills import Stills
from ddlearn.errors import InputError
from ddlearn.limits import check_clip_size
from ddlearn.sources import timing
from ddlearn.sources.levels import choose_levels
from ddlearn.sources.preparation import Preparation
from ddlearn.sources.reader import Picture, Reader, Reading, Size, digest
from ddlearn.sources.stills import StillTaker

Label = str | int

IMAGE_SIZE = (300, 300)


class Frame(NamedTuple):
    """One prepared frame. The fields are those of `Clip`, without the time axis."""

    grey: np.ndarray
    time: float | None
    colour: np.ndarray | None
    still: bytes | None = None


class Clip(NamedTuple):
    """A prepared item.

    Attributes
    ----------
    frames : uint8 ndarray of shape (time, height, width)
    fps : float or None
    times : ndarray of shape (time,) or None
        Seconds from the start of the file, as a player shows them.
    colour : uint8 ndarray of shape (time, height, width, 3) or None
        RGB, if the preparation asks for it.
    notes : tuple of str
        What was dropped, rescaled or guessed. One cause always has the same words.
    stills : tuple of bytes, or None
        The latest still at each frame, if the preparation asks for stills and they add anything.
    """

    frames: np.ndarray
    fps: float | None
    times: np.ndarray | None = None
    colour: np.ndarray | None = None
    notes: tuple[str, ...] = ()
    stills: Stills | None = None

    @property
    def footage(self) -> Footage:
        """What descriptors and stores take of it."""
        return Footage(self.frames, self.times, self.colour, self.stills)


@dataclass(frozen=True)
class Entry:
    """A clip or image that has been found but not yet decoded.

    With a ``segment`` of (start, end) in seconds, only the frames that begin in it are read. An
    end of None is the end of the file.
    """

    id: str
    reader: Reader
    label: Label | None = None
    group: str | None = None
    segment: tuple[float, float | None] | None = None
    metadata: dict[str, str] = field(default_factory=dict, hash=False)

    @property
    def path(self) -> str | None:
        """The absolute path of the file or folder; None for data in memory."""
        return None if self.reader.path is None else str(self.reader.path)

    @property
    def is_image(self) -> bool:
        """Whether the item is a still image."""
        return self.reader.is_image

    def fingerprint(self) -> str:
        """Return a digest that follows the content, not its path or date. Never raises."""
        try:
            whole = self.reader.fingerprint()
        except (InputError, OSError):
            return "unreadable"  # read() says why, at the point where bad items can be skipped
        return digest([f"{whole}{self._span}".encode()]) if self.segment else whole

    def size(self) -> Size | None:
        """Return the source's height and width as displayed; None if it cannot be opened."""
        try:
            return self.reader.size()
        except (InputError, OSError):
            return None

    def frame_rate(self) -> float | None:
        """Return the source's frames per second; None if it has none or cannot be opened."""
        reading = Reading(Preparation())
        with suppress(InputError, OSError):
            next(self.reader.pictures(reading), None)
        return reading.rate

    def length(self, preparation: Preparation) -> int:
        """Return the number of prepared frames. A video is decoded to count them."""
        with naming(self.path or self.id):
            return sum(1 for _ in self._chosen(Reading(preparation)))

    def stream(self, preparation: Preparation) -> Iterator[np.ndarray]:
        """Yield prepared uint8 frames of shape (height, width), holding one at a time."""
        return (frame.grey for frame in self.timed(replace(preparation, stills=False)))

    def timed(
        self,
        preparation: Preparation,
        *,
        threads: int = 1,
        notes: list[str] | None = None,
        origin: float | None = None,
    ) -> Iterator[Frame]:
        """Yield prepared frames with their times, holding one at a time.

        Parameters
        ----------
        preparation : Preparation
        threads : int
            Threads for a video's decoder. Many files are read faster with one each.
        notes : list of str, optional
            Receives what `Clip.notes` would hold.
        origin : float, optional
            The time of the whole file's first prepared frame. With it, a segment has the frames
            and times that it has within the whole, and is not prepared as a clip of its own.
        """
        notes = [] if notes is None else notes
        reading = Reading(preparation, threads=threads, notes=notes, origin=origin)
        with naming(self.path or self.id):
            yield from self._prepared(reading)

    def read(self, preparation: Preparation) -> Clip:
        """Decode and prepare the whole item."""
        reading = Reading(preparation)
        # These grow in place, where stacking a list would need twice the room.
        grey, colour, times, stills = bytearray(), bytearray(), [], []
        with naming(self.path or self.id):
            for frame in self._prepared(reading):
                times.append(frame.time)
                if len(times) == 1 and not self.segment:
                    promised = timing.length_after(preparation, reading.promised, reading.rate)
                    check_clip_size(promised, *frame.grey.shape, colour=preparation.colour)
                check_clip_size(len(times), *frame.grey.shape, colour=preparation.colour)
                grey += frame.grey.tobytes()
                if frame.colour is not None:
                    colour += frame.colour.tobytes()
                if frame.still is not None:
                    stills.append(frame.still)
        shape = (len(times), *frame.grey.shape)
        return Clip(
            np.frombuffer(grey, np.uint8).reshape(shape),
            preparation.rate_after(reading.rate),
            None if frame.time is None else np.array(times),
            np.frombuffer(colour, np.uint8).reshape(*shape, 3) if colour else None,
            tuple(reading.notes),
            tuple(stills) or None,
        )

    @property
    def _span(self) -> tuple[float, float]:
        start, end = self.segment or (0, None)
        return float(start or 0), math.inf if end is None else float(end)

    def _chosen(self, reading: Reading) -> Iterator[tuple[Picture, float | None]]:
        reading.start, end = self._span
        reading.is_clip = True
        pictures = self.reader.pictures(reading)
        if (reading.start, end) != (0, math.inf):
            pictures = timing.within(pictures, end, reading)
        return timing.select(pictures, reading.preparation, reading.origin)

    def _prepared(self, reading: Reading) -> Iterator[Frame]:
        preparation = reading.preparation
        shape = drawn = None
        taker = StillTaker(preparation, reading.origin)
        for number, (picture, time) in enumerate(self._chosen(reading), start=1):
            if drawn is None or picture.size != drawn.size:
                size = preparation.resized(*picture.size)
            if picture is not drawn:
                grey, colour = picture.draw(size)
                grey = preparation.cropped(grey)
                colour = None if colour is None else preparation.cropped(colour)
                drawn = picture
            shape = shape or grey.shape
            if grey.shape != shape:
                raise InputError(
                    f"frames differ in size: the first is {shape[0]} × {shape[1]} and number "
                    f"{number} is {grey.shape[0]} × {grey.shape[1]}; use --size HxW"
                )
            yield Frame(grey, time, colour, taker.latest(picture, number - 1, time))
        if shape is None and preparation.skip_frames:
            raise InputError(
                f"no frame is left after skipping {preparation.skip_frames}; lower --skip-frames"
            )
        if shape is None:
            raise InputError("holds no frames; replace or remove it")


@dataclass
class Listing:
    """What a source holds.

    Attributes
    ----------
    entries : list of Entry
    dataset : str or None
        "traffic", "dyntex++", "ucla", "mit67" or "caltech101", where the layout is recognised.
    splits : list of (list of str, list of str)
        The official splits, as training ids and test ids.
    labellings : dict of str to list
        Named sets of labels, one per entry; None leaves an entry out.
    notes : list of str
        What the user should know, such as files that were passed over.
    has_given_labels : bool
        Whether the user gave the labels, rather than the folders or the data set.
    """

    entries: list[Entry]
    dataset: str | None = None
    splits: list[tuple[list[str], list[str]]] = field(default_factory=list)
    labellings: dict[str, list[Label | None]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    has_given_labels: bool = False

    @property
    def kind(self) -> str:
        """Either "images" or "clips"."""
        return "images" if all(entry.is_image for entry in self.entries) else "clips"

    def resolve(self, preparation: Preparation, *, levels: bool = True) -> Preparation:
        """Fill in the defaults that hold for a whole store.

        Images become 300 × 300 unless a size or a crop is given. With ``levels``, pixels of more
        than 8 bits get one scale, from a sample of the items, and `notes` says which.
        """
        if self.kind == "images" and not (preparation.resizes or preparation.crop):
            preparation = replace(preparation, size=IMAGE_SIZE)
        if not levels or preparation.levels:
            return preparation
        chosen = choose_levels([entry.reader for entry in self.entries], preparation.channel)
        if chosen:
            note = "Values from {:g} to {:g} become black to white; --levels LOW:HIGH sets others."
            self.notes[:] = dict.fromkeys([*self.notes, note.format(*chosen)])
        return replace(preparation, levels=chosen)

    def narrowed(self, entries: list[Entry]) -> "Listing":
        """Return the listing with relabelled versions of some of its entries."""
        position = {entry.id: index for index, entry in enumerate(self.entries)}
        kept = {entry.id for entry in entries}
        splits = [
            ([id_ for id_ in train if id_ in kept], [id_ for id_ in test if id_ in kept])
            for train, test in self.splits
        ]
        labellings = {
            name: [labels[position[entry.id]] for entry in entries]
            for name, labels in self.labellings.items()
        }
        return Listing(entries, self.dataset, splits, labellings, list(self.notes))


@contextmanager
def naming(name: object) -> Iterator[None]:
    """Put a file's or an item's name before any complaint about it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    except (MemoryError, cv2.error) as error:
        if isinstance(error, cv2.error) and error.code != cv2.Error.StsNoMem:
            raise
        raise InputError(
            f"{name}: does not fit in the memory that is free; give the process more, "
            "or make the file smaller"
        ) from error
    except OSError as error:
        raise InputError(
            f"{name}: cannot be opened ({error.strerror or error}); check the path and permissions"
        ) from error
