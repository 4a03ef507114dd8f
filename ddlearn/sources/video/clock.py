"""From a video's timestamps, which may be rounded, missing or restarted, to times that rise."""

from collections.abc import Sequence

import numpy as np

JITTER = 0.9  # in frames: just short of what one lost frame does to the times that follow
_ROUNDING = 1e-3  # seconds; the coarsest unit of timestamps in common containers


def is_steady(stamps: Sequence[float], rate: float, slack: float) -> bool:
    """Tell whether sorted timestamps all lie within ``slack`` frames of an even beat."""
    beats = (np.array(stamps) - stamps[0]) * rate if stamps else np.zeros(0)
    return bool((abs(beats - np.arange(len(beats))) < slack).all())


def true_rate(stamps: Sequence[float], stated: float) -> float:
    """Return the header's rate, unless sorted timestamps show it to be far out."""
    gaps = np.diff(np.unique(stamps))
    if not len(gaps):
        return stated
    usual = 1 / gaps[gaps < 3 * np.median(gaps)].mean()  # pauses aside
    slowest = min(usual, 1 / gaps.mean())
    return stated if slowest / 2 < stated < usual * 2 else float(f"{usual:.4g}")


class Clock:
    """Gives each decoded frame its time, in seconds since the first.

    Parameters
    ----------
    rate : float
        The usual number of frames a second.
    slack : float
        How many frames a timestamp may stray from an even beat.
    longest_pause : float
        A jump of more seconds than this is a clock that was set, not a pause.
    counts_frames : bool
        If true, frame n is given the time n / rate until a timestamp passes the slack, which
        evens out a camera's jitter. If false, only a container's rounding is undone, so that a
        frame's time does not depend on where decoding began.
    """

    def __init__(
        self, rate: float, slack: float, longest_pause: float, *, counts_frames: bool
    ) -> None:
        self.origin: float | None = None  # the timestamp that is time 0
        self.restarts = 0
        self.rate = rate
        self._slack = slack
        self._longest_pause = longest_pause
        self._counts_frames = counts_frames
        self._count = 0
        self._last: float | None = None

    def skip(self, origin: float, *, keeps_beat: bool = False) -> None:
        """Expect the next frame from any later point of the file.

        With ``keeps_beat``, frames are counted on from the beat nearest to that frame.
        """
        self.origin, self._last = origin, None
        if self._counts_frames and not keeps_beat:
            self._slack = 0

    def tell(self, stamp: float | None, duration: float) -> tuple[float, float]:
        """Return the next frame's time and duration, given those that the file states."""
        step, last = 1 / self.rate, self._last
        expected = 0.0 if last is None else last + step
        if stamp is not None and self.origin is None:
            self.origin = stamp - expected
        time = expected if stamp is None or self.origin is None else stamp - self.origin
        if last is None:
            self._count = round(time * self.rate)
        leeway = max(self._slack, 2) * step
        if last is not None and not -leeway < time - last < self._longest_pause:
            self.restarts += 1
            self.origin, time = (stamp or 0) - expected, expected
        if not self._counts_frames:
            time = self.unrounded(time)
        elif abs(time * self.rate - self._count) < self._slack:
            time, duration = self._count / self.rate, duration if duration > 2 * step else step
        else:
            self._slack = 0
        if last is not None and time <= last:
            time = last + step / 100
        self._count, self._last = self._count + 1, time
        return time, duration or step

    def unrounded(self, time: float) -> float:
        """Undo a container's rounding of a time that lies on the beat."""
        beat = round(time * self.rate) / self.rate
        return beat if abs(time - beat) < min(_ROUNDING, 1 / self.rate / 4) else time
