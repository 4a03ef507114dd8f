"""The largest frames, clips and tables that are read. Readers check headers before they decode."""

from ddlearn.errors import InputError

MAX_FRAME_PIXELS = 80_000_000
MAX_CLIP_FRAMES = 100_000
MAX_CLIP_BYTES = 2 * 2**30

MAX_TABLE_ROWS = 2**20  # as many as a spreadsheet holds
MAX_TABLE_CELLS = 8_000_000
MAX_TABLE_BYTES = 128 * 2**20  # once unpacked

MAX_FOLDER_DEPTH = 100

MAX_CLASSES = 2000

_SMALLER = "use --frames, --scale or --crop, or cut it into clips with `ddlearn compile`"


def check_frame_size(height: int, width: int) -> None:
    """Refuse a frame that is empty or too large."""
    if height < 1 or width < 1:
        raise InputError(f"frames of {height} × {width} hold no pixels; use larger frames")
    if height * width > MAX_FRAME_PIXELS:
        raise InputError(
            f"frames of {height} × {width} pass the limit of {MAX_FRAME_PIXELS:,} pixels; "
            "use smaller frames"
        )


def check_clip_size(length: int, height: int, width: int, *, colour: bool = False) -> None:
    """Refuse a prepared clip that is too long or too large to hold in memory."""
    if length > MAX_CLIP_FRAMES:
        raise InputError(
            f"{length:,} frames pass the limit of {MAX_CLIP_FRAMES:,} in one clip; use --frames "
            "or --fps, or cut it into clips with `ddlearn compile`"
        )
    if length * height * width * (4 if colour else 1) > MAX_CLIP_BYTES:
        raise InputError(
            f"{length:,} frames of {height} × {width} pass the limit of "
            f"{MAX_CLIP_BYTES / 2**30:g} GiB in one clip; {_SMALLER}"
        )


def check_folder_depth(depth: int, root: object) -> None:
    """Refuse folders that lie too deep below ``root``."""
    if depth > MAX_FOLDER_DEPTH:
        raise InputError(
            f"{root} passes the limit of {MAX_FOLDER_DEPTH} folders inside one another; "
            "move the files up, or remove the deep folders"
        )


def check_table_size(*, rows: int = 0, cells: int = 0, size: int = 0) -> None:
    """Refuse a table of too many rows, cells or bytes."""
    for amount, limit, stated in (
        (rows, MAX_TABLE_ROWS, f"{MAX_TABLE_ROWS:,} rows"),
        (cells, MAX_TABLE_CELLS, f"{MAX_TABLE_CELLS:,} cells"),
        (size, MAX_TABLE_BYTES, f"{MAX_TABLE_BYTES // 2**20} MiB, unpacked,"),
    ):
        if amount > limit:
            raise InputError(
                f"passes the limit of {stated} for a table; keep only the rows and columns that "
                "are needed"
            )


def check_class_count(count: int) -> None:
    """Refuse to learn so many classes. Every item gets a probability for each."""
    if count > MAX_CLASSES:
        raise InputError(
            f"{count:,} classes pass the limit of {MAX_CLASSES:,}. If the labels are really names "
            "or numbers, choose another column with --label-column; or else merge some classes."
        )
