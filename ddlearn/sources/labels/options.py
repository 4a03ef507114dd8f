"""What the user may say about how to read a table."""

from typing import NamedTuple

from ddlearn.sources.names import composed


class Columns(NamedTuple):
    """How to read a table of labels or events. A column is a heading, or a number from 1."""

    group_column: str | int | None = None
    label_column: str | int | None = None
    file_column: str | int | None = None
    encoding: str | None = None
    start_column: str | int | None = None
    end_column: str | int | None = None
    time_unit: str | None = None

    def named(self) -> dict[str, str]:
        """Return the columns that were given, by role: "file", "label" and so on."""
        return {
            option.removesuffix("_column"): composed(str(value).strip())
            for option, value in self._asdict().items()
            if option.endswith("_column") and value is not None
        }
