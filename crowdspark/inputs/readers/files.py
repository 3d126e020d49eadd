"""Pins the files that a location stands for, and opens them."""

import hashlib
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import BinaryIO, Protocol, cast
from urllib.parse import unquote

import pyarrow as pa

from crowdspark.errors import InputError
from crowdspark.inputs.readers.parts import Rows, Selection
from crowdspark.storage.interface import FileInfo, Storage

_CODECS = {
    b"\x1f\x8b": "gzip",
    b"BZh91AY": "bz2",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\x04\x22\x4d\x18": "lz4",
    b"PK\x03\x04": "zip",
}
_DAMAGE = (OSError, EOFError, UnicodeError, pa.ArrowException, zipfile.BadZipFile, zlib.error)
_NOT_DATA = re.compile(r"^([._]|~\$|(readme|license)(\.\w+)?$|thumbs\.db$|desktop\.ini$)", re.I)
_CREDENTIALS = re.compile(r"(?<=://)[^/@:]*:[^/]*@|(?<=\?)(?:[^=&/]+=[^&]*&?)+$")
_WILDCARD = re.compile(r"[*?\[{]")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class File:
    """A pinned file. `content` stands in for the storage where executors cannot reach that."""

    info: FileInfo
    storage: Storage | None
    content: pa.Buffer | None = None

    @property
    def name(self) -> str:
        """For messages."""
        return without_credentials(self.info.path)

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """The bytes as stored. A failure to read or parse them names the file."""
        try:
            if self.storage is None:
                yield cast(BinaryIO, pa.BufferReader(self.content))
            else:
                with self.storage.open_input(self.info.path) as stream:
                    yield stream
        except MemoryError:
            raise
        except _DAMAGE as error:
            raise InputError(
                f"{self.name} cannot be read: {str(error).strip().rstrip('.')[:300]}.",
                "If it is cut off or damaged, copy or export it again.",
            ) from None

    @contextmanager
    def open_unpacked(self) -> Iterator[BinaryIO]:
        """The bytes, decompressed if they are compressed."""
        with self.open() as stream:
            codec = codec_of(stream.read(8))
            stream.seek(0)
            if codec == "zip":
                with zipfile.ZipFile(stream) as archive:
                    yield self._only_member(archive)
            else:
                yield cast(BinaryIO, pa.CompressedInputStream(stream, codec)) if codec else stream

    def _only_member(self, archive: zipfile.ZipFile) -> BinaryIO:
        names = [name for name in archive.namelist() if _is_data(name) and name[-1] != "/"]
        if len(names) != 1:
            raise InputError(
                f"{self.name} is an archive of {len(names):,} files, and not an xlsx workbook.",
                "Unpack it and give the folder, or save the table as xlsx or CSV.",
            )
        try:
            return cast(BinaryIO, archive.open(names[0]))
        except RuntimeError as error:  # It has a password, or an unknown compression.
            raise OSError(str(error)) from None

    def check_unchanged(self) -> None:
        """Refuse a file that was rewritten after it was pinned."""
        if self.storage is not None and self.storage.file_info(self.info.path) != self.info:
            raise InputError(
                f"{self.name} changed during the run, or an executor cannot see it.",
                "Read files that are complete, from storage that every machine shares.",
            )


@dataclass(frozen=True)
class Span:
    """A share of a file, in its reader's units, and its rough size in memory."""

    start: int
    stop: int | None
    n_bytes: int


class FileReader(Protocol):
    """Reads one file that has been looked at. It travels to the executors."""

    @property
    def schema(self) -> pa.Schema:
        """The columns."""

    @property
    def first_row(self) -> int:
        """The number of the first row below any titles and header."""

    def spans(self, file: File, selection: Selection) -> Sequence[Span]:
        """Shares that can be read side by side."""

    def read(self, file: File, span: Span, selection: Selection) -> Iterator[Rows]:
        """A span's rows."""

    def sample(self, file: File, selection: Selection) -> Iterator[Rows]:
        """Rows from the start, of which only the first batch is wanted."""


def codec_of(head: bytes) -> str | None:
    """The compression that a file's first bytes announce."""
    head = re.sub(rb"^BZh\d", b"BZh9", head)
    return next((codec for magic, codec in _CODECS.items() if head.startswith(magic)), None)


def without_credentials(location: str) -> str:
    """A path or URI without the password or signed query that it may hold."""
    return _CREDENTIALS.sub("", location) if "://" in location else location


def pin(storage: Storage, location: str, flag: str) -> tuple[str, list[FileInfo]]:
    """The folder above a location's data files, and those files."""
    path, shown = storage.absolute(location), without_credentials(location)
    try:
        if file := storage.file_info(path):
            return path, [file]
        if storage.is_folder(path):
            root, files = path, storage.list_files(path, recursive=True)
        elif wildcard := _WILDCARD.search(path):
            root, files = path[: wildcard.start()].rpartition("/")[0], storage.glob(path)
        else:
            raise InputError(f"There is no file or folder {shown}.", f"Check the path in {flag}.")
    except OSError as error:
        raise InputError(f"{shown} cannot be listed: {error}.", f"Check {flag}.") from None
    if storage.exists(f"{root}/_delta_log") or any("/_delta_log/" in f.path for f in files):
        raise InputError(
            f"{shown} is a Delta table, whose folder also holds deleted rows.",
            f"Give {flag} as table:delta.`PATH` or table:NAME, on a session with Delta.",
        )
    files = [file for file in files if _is_data(file.path.removeprefix(root))]
    if not files:
        raise InputError(
            f"No data file was found in {shown}.",
            f"Check {flag}. Names that start with . or _ are read only when given in full.",
        )
    return root, files


def _is_data(below_root: str) -> bool:
    *folders, name = below_root.split("/")
    hidden = any(folder.startswith((".", "_")) and "=" not in folder for folder in folders)
    return not (hidden or _NOT_DATA.match(name))


def partition_values(root: str, file: FileInfo) -> dict[str, str | None]:
    """The columns that folders such as `day=2024-03-01/` stand for."""
    folders = file.path.removeprefix(root).split("/")[:-1]
    pairs = (folder.split("=", 1) for folder in folders if "=" in folder)
    return {unquote(k): None if v == _NULL_PARTITION else unquote(v) for k, v in pairs}


def fingerprint(files: Sequence[FileInfo]) -> str:
    """A digest of the files' paths, sizes and times."""
    lines = (f"{file.path}\0{file.size}\0{file.modified!r}" for file in files)
    return hashlib.sha256("\n".join(lines).encode(errors="replace")).hexdigest()
