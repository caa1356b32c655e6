"""Turn a text file's bytes into text with plain line ends."""

import codecs
import re

# UTF-32's marks come first, because its little-endian one starts like UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
# Western text has accents here and there; other scripts have whole words of high bytes.
_NOT_WESTERN = re.compile(rb"[\x80-\xff]{4}|[\x81\x8d\x8f\x90\x9d]")
_CONTROL = re.compile(rb"[\x01-\x08\x0e-\x19]")
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m")
_SAMPLE_BYTES = 4096


def decode(content: bytes, encoding: str | None, notes: list[str]) -> str:
    """Decode ``content``, finding the encoding if none is given."""
    encoding = encoding or _wide_encoding(content)
    text = _decode_as(content, encoding) if encoding else _decode_narrow(content, notes)
    text = _COLOUR_CODE.sub("", text.replace("\r\r\n", "\n").replace("\r\n", "\n"))
    # Byte-order marks also stand inside files that were joined; NUL and Ctrl-Z are old padding.
    for stray in "\ufeff\0\x1a":
        text = text.replace(stray, "")
    return text.replace("\r", "\n")


def _wide_encoding(content: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if content.startswith(mark):
            return encoding
    sample = content[:_SAMPLE_BYTES]
    for encoding, zeros, letters in (("utf-16-le", 1, 0), ("utf-16-be", 0, 1)):
        if 4 * sample[zeros::2].count(0) > len(sample) > 20 * sample[letters::2].count(0):
            return encoding
    return None


def _decode_as(content: bytes, encoding: str) -> str:
    try:
        return content.decode(encoding)
    except LookupError:
        raise ValueError(f"--encoding {encoding} is not a known text encoding") from None
    except UnicodeDecodeError as error:
        raise ValueError(
            f"byte {error.start + 1} is not valid {encoding}; give the right --encoding"
        ) from None


def _decode_narrow(content: bytes, notes: list[str]) -> str:
    sample = content[:_SAMPLE_BYTES]
    if 50 * len(_CONTROL.findall(sample)) > len(sample):
        raise ValueError(
            "this is not text, nor an xlsx, Parquet, .npz, .npy or .mat file; export it as CSV"
        )
    try:
        return content.decode()
    except UnicodeDecodeError:
        notes.append("not UTF-8, so read as Windows-1252; --encoding overrides that")
    # Line by line, since a file edited on two systems mixes the two encodings.
    lines = enumerate(content.splitlines(keepends=True), 1)
    return "".join(_decode_line(number, line) for number, line in lines)


def _decode_line(number: int, line: bytes) -> str:
    try:
        return line.decode()
    except UnicodeDecodeError:
        if _NOT_WESTERN.search(line):
            raise ValueError(
                f"line {number} is neither UTF-8 nor Western European text; "
                "give --encoding, such as cp1251, cp932, gbk or cp949"
            ) from None
        return line.decode("cp1252")
