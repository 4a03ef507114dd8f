"""Taking stills while a clip is decoded."""

from ddlearn.descriptors import stills
from ddlearn.sources.preparation import Preparation
from ddlearn.sources.reader import Picture, Size

_LONGEST_SIDE = 4 * stills.SIDE  # bounds the cost of a thin strip


class StillTaker:
    """Follows one clip's frames, and gives the latest still for each.

    Stills are timed from `origin`, or else from the first frame.
    """

    def __init__(self, preparation: Preparation, origin: float | None) -> None:
        self._preparation, self._is_needed = preparation, preparation.stills
        self._start = origin
        self._period: int | None = None
        self._latest: bytes | None = None

    def latest(self, picture: Picture, index: int, time: float | None) -> bytes | None:
        """Return the still for a frame, or None if the clip needs none."""
        if not self._is_needed:
            return None
        if self._start is None:
            self._start = time
        period = stills.period_of(index, None if time is None else time - (self._start or 0))
        if period != self._period:
            self._period, self._latest = period, self._take(picture)
            self._is_needed = self._latest is not None
        return self._latest

    def _take(self, picture: Picture) -> bytes | None:
        assert picture.in_colour is not None
        whole = resized = self._preparation.resized(*picture.size)
        if self._preparation.working_side and not self._preparation.crop:
            whole = picture.size  # or rounding would give other stills than a full-size store has
        box = self._preparation.crop_box(*whole)
        kept = [part.stop - part.start for part in box]
        factor = min(
            stills.SIDE / min(kept),
            _LONGEST_SIDE / max(kept),
            *(source / side for source, side in zip(picture.size, whole, strict=True)),
        )
        pixels = picture.in_colour(_scaled(whole, factor))
        if self._latest is None and pixels.ndim == 2 and len(pixels) <= resized[0]:
            return None  # the grey frames hold all that it would
        return stills.encode(stills.same_part(pixels, box, whole))


def _scaled(size: Size, factor: float) -> Size:
    return max(round(size[0] * factor), 1), max(round(size[1] * factor), 1)
