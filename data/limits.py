"""How large an input may be."""

from .errors import InputError

MAX_PIXELS = 80_000_000  # per image; below the size at which Pillow starts to warn
MAX_SET_BYTES = 16 * 2**30  # per decoded set, and per unpacked .npz or Parquet file
MAX_CSV_BYTES = 2**30  # per text file that is held as a whole
MAX_TABLE_BYTES = 8 * 2**30  # per CSV or TSV file, which is read in pieces


def check_bytes(what: str, count: int, limit: int | None = None) -> None:
    limit = limit or MAX_SET_BYTES
    if count > limit:
        raise InputError(
            f"{what} would take {count / 2**30:,.1f} GiB of memory, and the limit is {limit / 2**30:g} GiB."
        )


def check_pixels(what: str, height: int, width: int) -> None:
    if height * width > MAX_PIXELS:
        raise InputError(f"{what} has {width}×{height} pixels, and the limit is {MAX_PIXELS:,} per image.")
