"""The text of a time, in any of its usual spellings, to seconds."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np

from ddlearn.errors import InputError

SCALES = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "millisecond", "milliseconds"), 1e-3),
    **dict.fromkeys(("min", "mins", "minute", "minutes"), 60.0),
}
# How R, pandas, databases and people write that there is no value.
MISSING = frozenset({"", "na", "n/a", "n.a.", "<na>", "nan", "nat", "none", "null", "-", "–", "—"})

_CLOCK = re.compile(r"(?:(\d+) days?,? )?(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]?\d(?:[.,]\d+)?)")
_AMOUNT = re.compile(r"((?>[\d.,]*\d)\.?(?:e[-+]?\d\d?)?) ?([a-z]*) ?")
_COULD_BE_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_SPACED = re.compile(r"(?<=\d)['’ \u202f](?=\d{3}\b)")
_MANY = 200  # fewer cells are not worth importing Arrow for
_LONGEST = 64  # characters
_SPELL_IT = "write seconds, mm:ss or hh:mm:ss.f"


def column_seconds(cells: np.ndarray, unit: str, marks: set[str], lines: np.ndarray) -> np.ndarray:
    """Do as `seconds` for a column of cells, of shape (rows,). Errors name the line."""
    times = np.full(len(cells), np.nan)
    is_filled = cells.astype(bool)
    texts = cells[is_filled].tolist()
    if (uniform := _uniform_seconds(texts, unit, marks)) is not None:
        times[is_filled] = uniform
        return times
    known = dict.fromkeys(texts, 0.0)
    for text in known:
        try:
            known[text] = seconds(text, unit, marks)
        except InputError as error:
            raise InputError(f"line {lines[cells == text][0]}: {error}") from error
    times[is_filled] = [known[text] for text in texts]
    return times


def seconds(cell: str, unit: str, marks: set[str]) -> float:
    """Return a time in seconds, or in frames if that is the unit; NaN if there is none.

    Parameters
    ----------
    cell : str
    unit : str
        One of `SCALES`, "frames", "hh:mm", "mm:ss", "mm.ss" or "hh.mm.ss"; "" if none is stated.
    marks : set of str
        As `decimal_marks` gives them for the table.
    """
    text = _SPACED.sub("", unicodedata.normalize("NFKC", cell).casefold())
    if text in MISSING:
        return np.nan
    if text in ("end", "inf"):
        return np.inf
    if re.fullmatch(r"-1([.,]0+)?", text):
        return -1.0  # which some data sets write for no time
    if len(text) > _LONGEST:
        raise InputError(f"{cell[:_LONGEST]!r}... is not a time; {_SPELL_IT}")
    if unit == "frames":
        if not re.fullmatch(r"[\d.,]*\d", text) or (frame := number(text, marks)) % 1:
            raise InputError(f"{cell!r} is not the number of a frame; correct it, or --time-unit")
        return frame
    if ":" not in text and unit in ("hh:mm", "mm:ss", "mm.ss", "hh.mm.ss"):
        text = _with_colons(text, unit)
    if clock := _CLOCK.fullmatch(text):
        days, hours, minutes, rest = (float(part.replace(",", ".")) for part in clock.groups("0"))
        total = ((days * 24 + hours) * 60 + minutes) * 60 + rest
        return round(total * (60 if clock[2] is None and unit == "hh:mm" else 1), 6)
    amounts = _AMOUNT.findall(text)
    scales = SCALES | {"h": 3600.0, "m": 60.0, "": SCALES.get(unit, 1.0)}
    units = [own for _, own in amounts]
    is_sum = all(units) or len(units) == 1
    if _AMOUNT.sub("", text) or not is_sum or not set(units) <= scales.keys():
        raise InputError(f"{cell!r} is not a time; {_SPELL_IT}")
    return round(sum(number(amount, marks) * scales[own] for amount, own in amounts), 6)


def decimal_marks(texts: Sequence[str]) -> set[str]:
    """Return the marks that some time shows beyond doubt to be decimal."""
    whole = "".join(texts)
    if "," not in whole:
        return {"."}
    return {m for m in ".," if m in whole and any(m in _own_marks(t) for t in texts if m in t)}


def _uniform_seconds(texts: list[str], unit: str, marks: set[str]) -> np.ndarray | None:
    """Convert at once a column of plain numbers, or of clock times that all have one shape."""
    colons = texts[0].count(":") if texts else 0
    if len(texts) < _MANY or colons > 2 or (unit and unit not in SCALES and unit != "mm:ss"):
        return None
    if unit == "mm:ss" and not colons:
        return None
    mark = "," if marks == {","} else "." if marks <= {"."} else None
    shape = "[0-9]{1,15}" + ":[0-5][0-9]" * colons + (f"(?:[{mark}][0-9]{{1,20}})?" if mark else "")
    import pyarrow
    from pyarrow import compute

    column = pyarrow.array(texts, pyarrow.string())
    if not compute.all(compute.match_substring_regex(column, f"^{shape}$")).as_py():
        return None
    column = compute.replace_substring(column, ",", ".") if mark == "," else column
    column = compute.split_pattern(column, ":").flatten() if colons else column
    parts = column.cast(pyarrow.float64()).to_numpy()
    weights = 60.0 ** np.arange(colons, -1, -1) if colons else [SCALES.get(unit, 1.0)]
    return np.dot(parts.reshape(-1, colons + 1), weights).round(6)


def _with_colons(text: str, unit: str) -> str:
    """Turn 2.15 into 2:15, where the unit says that this is meant."""
    if unit == "mm.ss" and text.isdecimal():
        return f"{text}:00"
    dotted = {"mm.ss": r"\d+[.,][0-5]\d([.,]\d+)?", "hh.mm.ss": r"\d+\.\d\d\.\d\d([.,]\d+)?"}
    if unit in dotted and re.fullmatch(dotted[unit], text):
        return re.sub("[.,]", ":", text, count=unit.count("."))
    if re.fullmatch(r"[\d.,]*[1-9][\d.,]*", text) and (unit != "mm:ss" or not text.isdecimal()):
        raise InputError(
            f"the time {text!r} is not written as {unit}; write two digits for each part, or "
            "give its unit with --time-unit, such as s or mm.ss"
        )
    return text


def _own_marks(text: str) -> Iterable[str]:
    for digits in re.findall(r"[\d:.,]+", text):
        marks = re.findall("[.,]", digits)
        if marks and marks.count(marks[-1]) == 1 and not _COULD_BE_THOUSANDS.fullmatch(digits):
            yield marks[-1]


def number(text: str, marks: set[str]) -> float:
    """Read a number, given the `decimal_marks` of its table."""
    text = _SPACED.sub("", text)
    own = set(_own_marks(text))
    if _COULD_BE_THOUSANDS.fullmatch(text):
        own = marks or {"."} & set(text)
        if len(own) != 1:
            raise InputError(
                f"the time {text!r} could be {float(text.replace(',', '.')):g} or "
                f"{re.sub('[.,]', '', text)}; write the one that is meant"
            )
    thousands = "".join({".", ","} - own)
    digits = re.sub(rf"(?<=\d)[{thousands}](?=\d{{3}}\b)", "", text)
    try:
        return float(digits.replace(",", "."))
    except ValueError as error:
        raise InputError(f"{text!r} is not a time; {_SPELL_IT}") from error
