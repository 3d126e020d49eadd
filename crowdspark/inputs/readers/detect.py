"""Tells what kind of file something is from its content, and looks at its columns."""

from dataclasses import dataclass

from crowdspark.errors import InputError
from crowdspark.inputs.readers.columnar import OrcReader, ParquetReader
from crowdspark.inputs.readers.delimited import DelimitedReader
from crowdspark.inputs.readers.encoding import decode, encoding_of, guess_warnings, utf8_pieces
from crowdspark.inputs.readers.files import File, FileReader, codec_of
from crowdspark.inputs.readers.header import HEAD_ROWS
from crowdspark.inputs.readers.parts import Hints

FILE_TYPES = ("parquet", "orc", "csv", "tsv")

_HEAD_BYTES = 1 << 16
_MOST_HEAD_PIECES = 32


@dataclass(frozen=True)
class Inspected:
    """A file's reader, and what was learned on the way."""

    reader: FileReader
    file_type: str
    warnings: tuple[str, ...] = ()
    decimal: str | None = None


def inspect(file: File, hints: Hints) -> Inspected | None:
    """Look at a file. None means that it holds nothing at all."""
    with file.open() as stream:
        magic = stream.read(8)
    if not magic:
        return None
    file_type = hints.file_type or _binary_type(magic, file.name)
    if file_type == "parquet":
        return Inspected(ParquetReader.inspect(file), file_type)
    if file_type == "orc":
        return Inspected(OrcReader.inspect(file), file_type)
    return _inspect_text(file, hints, is_compressed=codec_of(magic) is not None)


def _binary_type(magic: bytes, name: str) -> str | None:
    if magic.startswith(b"PAR1") or name.lower().endswith(".parquet"):
        return "parquet"
    if magic.startswith(b"ORC") and (name.lower().endswith(".orc") or min(magic) < 9):
        return "orc"
    if magic.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(
            f"{name} is an old .xls workbook, or one with a password.",
            "Save it as .xlsx with no password, or as CSV.",
        )
    return None


def _inspect_text(file: File, hints: Hints, is_compressed: bool) -> Inspected | None:
    with file.open_unpacked() as stream:
        encoding = encoding_of(stream.read(_HEAD_BYTES), file.name, hints.encoding)
    head = b""
    with file.open_unpacked() as stream:
        pieces = utf8_pieces(stream, encoding, _HEAD_BYTES)
        for _, piece in zip(range(_MOST_HEAD_PIECES), pieces, strict=False):
            head += piece
            if max(head.count(b"\n"), head.count(b"\r")) > HEAD_ROWS:
                break
    warnings = guess_warnings(head, file.name)
    reader = DelimitedReader.inspect(decode(head), encoding, is_compressed, hints)
    if reader is None:
        return None
    return Inspected(reader, "csv", warnings, "," if reader.dialect.delimiter == ";" else None)
