"""Every limit on input. Readers check headers against them before they decode or unpack."""

from ddlearn.errors import InputError

MAX_FRAME_PIXELS = 80_000_000
MAX_VIDEO_PIXELS = 40_000_000  # a decoder holds several frames at once
MAX_CLIP_FRAMES = 100_000
MAX_CLIP_BYTES = 2 * 2**30
MAX_MATLAB_VALUES = MAX_CLIP_BYTES // 8

MAX_TABLE_ROWS = 2**20  # as many as a spreadsheet holds
MAX_TABLE_CELLS = 8_000_000
MAX_TABLE_BYTES = 128 * 2**20  # once unpacked

MAX_MODEL_TEXT_BYTES = 64 * 2**20
MAX_MODEL_TEXT_PARTS = 1_000_000  # lists and objects, which take more room than their text
# Arrays are stored as they are, so only a model that was packed again unpacks to much more.
MAX_MODEL_GROWTH_BYTES = 256 * 2**20

MAX_FOLDER_DEPTH = 100

MAX_CLASSES = 2000

_SMALLER = "use --frames, --scale or --crop, or cut it into clips with `ddlearn compile`"


def check_frame_size(height: int, width: int, limit: int = MAX_FRAME_PIXELS) -> None:
    """Refuse a frame that is empty or too large."""
    if height < 1 or width < 1:
        raise InputError(f"frames of {height} × {width} hold no pixels; use larger frames")
    if height * width > limit:
        raise InputError(
            f"frames of {height} × {width} pass the limit of {limit:,} pixels; use smaller frames"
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


def check_model_size(path: object, *, text: bytes = b"", growth: int = 0) -> None:
    """Refuse a model by its JSON text, or by the bytes that it gains in unpacking."""
    parts = text.count(b"[") + text.count(b"{")
    for amount, limit, stated in (
        (len(text), MAX_MODEL_TEXT_BYTES, f"{MAX_MODEL_TEXT_BYTES // 2**20} MiB of text"),
        (parts, MAX_MODEL_TEXT_PARTS, f"{MAX_MODEL_TEXT_PARTS:,} lists and objects"),
        (
            growth,
            MAX_MODEL_GROWTH_BYTES,
            f"{MAX_MODEL_GROWTH_BYTES // 2**20} MiB gained in unpacking",
        ),
    ):
        if amount > limit:
            raise InputError(
                f"{path} passes the limit of {stated} for a model. Use the file as fit wrote it; "
                "a descriptor of your own should keep what it learns as NumPy arrays."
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
