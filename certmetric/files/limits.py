"""Size limits, checked before memory is spent."""

_GIB = 2**30
MAX_FILE_BYTES = 2 * _GIB
MAX_ARRAY_BYTES = 4 * _GIB
# A cell of text or of a workbook is a Python object, about eight times the size of a number.
MAX_TEXT_CELLS = 100_000_000


def check_file_bytes(size: int) -> None:
    """Refuse a file that is, or decompresses to, ``size`` bytes if that is too many."""
    if size > MAX_FILE_BYTES:
        raise ValueError(f"the file is larger than the limit of {MAX_FILE_BYTES / _GIB} GiB")


def check_array_bytes(size: int) -> None:
    """Refuse contents that take too many bytes once unpacked."""
    if size > MAX_ARRAY_BYTES:
        limit = MAX_ARRAY_BYTES / _GIB
        raise ValueError(f"unpacked, it takes {size / _GIB:,.1f} GiB; the limit is {limit} GiB")


def check_text_cells(count: int) -> None:
    """Refuse a text file or a sheet with too many cells."""
    if count > MAX_TEXT_CELLS:
        raise ValueError(
            f"it has more than {MAX_TEXT_CELLS:,} cells, the limit for text and workbooks; "
            "save it as Parquet or .npz"
        )
