"""From a video's timestamps, which may be rounded, missing or restarted, to times that rise."""

from collections.abc import Sequence

import numpy as np

from ddlearn.sources.reader import Reading

JITTER = 0.9  # in frames: just short of what one lost frame does to the times that follow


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
    """Gives each decoded frame its time in seconds.

    Parameters
    ----------
    reading : Reading
    rate : float
        The usual number of frames a second.
    slack : float
        While timestamps keep within this many frames of an even beat, the beat is taken for the
        time. The same footage then gives the same frames however its container rounds.
    longest_pause : float
        A jump of more seconds than this is a clock that was set, not a pause.
    """

    def __init__(self, reading: Reading, rate: float, slack: float, longest_pause: float) -> None:
        self.origin: float | None = None  # the timestamp that is time 0
        self._reading = reading
        self._rate = rate
        self._slack = slack
        self._longest_pause = longest_pause
        self._count = 0
        self._last: float | None = None

    def skip(self, origin: float) -> None:
        """Expect the next frame from any later point of the file."""
        self.origin, self._slack, self._last = origin, 0, None

    def tell(self, stamp: float | None, duration: float) -> tuple[float, float]:
        """Return the next frame's time and duration, given those that the file states."""
        step, last = 1 / self._rate, self._last
        expected = 0.0 if last is None else last + step
        if stamp is not None and self.origin is None:
            self.origin = stamp - expected
        time = expected if stamp is None or self.origin is None else stamp - self.origin
        leeway = max(self._slack, 2) * step
        if last is not None and not -leeway < time - last < self._longest_pause:
            self._reading.note("The timestamps start afresh in mid-file; the parts were joined.")
            self.origin, time = (stamp or 0) - expected, expected
        if abs(time * self._rate - self._count) < self._slack:
            time, duration = self._count / self._rate, duration if duration > 2 * step else step
        else:
            self._slack = 0
        if last is not None and time <= last:
            time = last + step / 100
        self._count, self._last = self._count + 1, time
        return time, duration or step
