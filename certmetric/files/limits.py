"""Size limits, checked before memory is spent."""

MAX_FILE_BYTES = 2 * 2**30
MAX_ARRAY_BYTES = 4 * 2**30
# A cell of text or of a workbook is a Python object, about eight times the size of a number.
MAX_TEXT_CELLS = 100_000_000


def check_file_bytes(size: int) -> None:
    """Refuse a file that is, or decompresses to, ``size`` bytes if that is too many."""
    if size > MAX_FILE_BYTES:
        raise ValueError(f"the file is larger than the limit of {_gibibytes(MAX_FILE_BYTES)}")


def check_array_bytes(size: int) -> None:
    """Refuse contents that take too many bytes once unpacked."""
    if size > MAX_ARRAY_BYTES:
        raise ValueError(
            f"unpacked, it would take {_gibibytes(size)}; "
            f"the limit is {_gibibytes(MAX_ARRAY_BYTES)}"
        )


def check_text_cells(count: int) -> None:
    """Refuse a text file or a sheet with too many cells."""
    if count > MAX_TEXT_CELLS:
        raise ValueError(
            f"it has more than {MAX_TEXT_CELLS:,} cells, the limit for text and workbooks; "
            "save it as Parquet or .npz"
        )


def _gibibytes(size: int) -> str:
    return f"{size / 2**30:,.1f} GiB"
