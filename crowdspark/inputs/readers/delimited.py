"""CSV and its kin. Arrow parses blocks of whole records, and Python the few rows it refuses."""

import csv
import io
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from crowdspark.errors import InputError
from crowdspark.inputs.cells.text import CODED, SPACES, as_id, whole
from crowdspark.inputs.columns import listed
from crowdspark.inputs.limits import MAX_CELL_BYTES
from crowdspark.inputs.readers.dialect import Dialect, dialect_of
from crowdspark.inputs.readers.encoding import UTF8, decode, is_utf8, utf8_pieces
from crowdspark.inputs.readers.files import File, Span
from crowdspark.inputs.readers.grid import grid_rows, text_schema
from crowdspark.inputs.readers.header import Heading, find_heading
from crowdspark.inputs.readers.parts import SAMPLE_ROWS, Hints, Rows, Selection
from crowdspark.inputs.readers.quoting import BrokenQuoteError, Quoting

SPAN_BYTES = 32 << 20
BLOCK_BYTES = 16 << 20
_SAMPLE_BYTES = 1 << 20
_COMPRESSION_RATIO = 6


@dataclass(frozen=True)
class DelimitedReader:
    """Spans are ranges of bytes, which each side moves on to the same start of a record.

    `width` is the usual number of cells in a row, which may differ from the header's.
    """

    encoding: str
    dialect: Dialect
    heading: Heading
    width: int
    is_compressed: bool

    @classmethod
    def inspect(
        cls, text: str, encoding: str, is_compressed: bool, hints: Hints
    ) -> "DelimitedReader | None":
        """The reader for a file that starts with `text`, or None if that is blank."""
        dialect = dialect_of(text, hints)
        head = dialect.head(text)
        heading = find_heading(head, hints)
        if heading is None:
            return None
        widths = Counter(len(row) for row in head[heading.n_rows_above :] if row)
        width = widths.most_common(1)[0][0] if widths else len(heading.names)
        return cls(encoding, dialect, heading, width, is_compressed)

    @property
    def schema(self) -> pa.Schema:
        return text_schema(self.heading.names)

    def spans(self, file: File, selection: Selection) -> Sequence[Span]:
        size = file.info.size
        if self.is_compressed or self.encoding != UTF8 or not self.dialect.is_standard:
            return [Span(0, None, size * (_COMPRESSION_RATIO if self.is_compressed else 1))]
        n_spans = size // SPAN_BYTES + 1
        cuts = [size * i // n_spans for i in range(n_spans)]
        return [Span(a, b, size // n_spans) for a, b in zip(cuts, [*cuts[1:], None], strict=True)]

    def read(self, file: File, span: Span, selection: Selection) -> Iterator[Rows]:
        return self._read(file, span, selection, BLOCK_BYTES)

    def sample(self, file: File, selection: Selection) -> Iterator[Rows]:
        return self._read(file, Span(0, None, 0), selection, _SAMPLE_BYTES)

    def _read(self, file: File, span: Span, selection: Selection, size: int) -> Iterator[Rows]:
        quoting = Quoting(self.dialect.delimiter)
        n_before = 0
        try:
            with file.open_unpacked() as stream:
                start = span.start and quoting.record_start(stream, span.start, file.info.size)
                stop = span.stop and quoting.record_start(stream, span.stop, file.info.size)
                if span.start or span.stop:
                    stream.seek(start)
                pieces = utf8_pieces(stream, self.encoding, size, stop and max(stop - start, 0))
                if not self.dialect.is_standard:
                    yield from self._read_in_python(pieces, selection, file.name, size)
                    return
                for block in quoting.blocks(pieces):
                    block = block if is_utf8(block) else decode(block).encode()
                    first_wanted = 1 if span.start else self.heading.n_rows_above + 1
                    n_records, batches = self._parse(block, selection, file.name, n_before)
                    for rows in batches:
                        yield _placed(rows, first_wanted, is_numbered=not span.start)
                    n_before += n_records
        except BrokenQuoteError as broken:
            raise _unclosed(file.name, None if span.start else n_before + 1, broken.text) from None
        except csv.Error:
            raise _too_long(file.name) from None

    def _parse(
        self, block: bytes, selection: Selection, source: str, n_before: int
    ) -> tuple[int, list[Rows]]:
        """How many records a block holds, and their rows."""
        names = self.heading.names
        wanted = {names.index(name): name for name in selection.columns}
        coded = [at for at, name in wanted.items() if name in selection.repetitive]
        beyond = range(len(names), self.width)
        table, refused = self._arrow(block, [*wanted, *beyond], coded)
        n_records = len(table) + len(refused)
        numbers = np.arange(n_before + 1, n_before + n_records + 1)
        numbers = np.delete(numbers, [number - 1 for number in refused]) if refused else numbers
        cells = {name: whole(table[str(at)]) for at, name in wanted.items()}
        if len(block) > MAX_CELL_BYTES and max(map(_longest, cells.values())) > MAX_CELL_BYTES:
            raise _too_long(source)
        ragged = pc.invert(_all_blank([table[str(at)] for at in beyond])) if beyond else None
        rows = Rows(pa.table(cells), source, pa.array(numbers), ragged)

        skipped = _all_blank(list(cells.values()))
        if skipped.true_count and len(wanted) < self.width:
            skipped = _all_blank(self._arrow(block, range(self.width), ())[0].columns)
        if self.heading.has_header:
            skipped = pc.or_(skipped, _repeats_header(cells))
        if skipped.true_count:
            rows = rows.take(pc.indices_nonzero(pc.invert(skipped)))
        others = (
            (n_before + number, next(self.dialect.records(io.StringIO(text, newline="")), []))
            for number, text in refused.items()
        )
        return n_records, [rows, *grid_rows(others, names, selection, source)]

    def _arrow(
        self, block: bytes, positions: Sequence[int], coded: Sequence[int]
    ) -> tuple[pa.Table, dict[int, str]]:
        """The rows of the usual width, and the text of the others by their number in the block."""
        refused: dict[int, str] = {}

        def set_aside(row: Any) -> str:
            refused[row.number] = row.text
            return "skip"

        table = arrow_csv.read_csv(
            pa.BufferReader(block),
            arrow_csv.ReadOptions(
                column_names=[str(at) for at in range(self.width)],
                block_size=len(block) + 1,
                use_threads=False,
            ),
            arrow_csv.ParseOptions(
                delimiter=self.dialect.delimiter,
                newlines_in_values=b'"' in block,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            arrow_csv.ConvertOptions(
                include_columns=[str(at) for at in positions],
                include_missing_columns=True,
                column_types={str(at): CODED if at in coded else pa.string() for at in positions},
                check_utf8=False,
            ),
        )
        return table, refused

    def _read_in_python(
        self, pieces: Iterator[bytes], selection: Selection, source: str, size: int
    ) -> Iterator[Rows]:
        def numbered() -> Iterator[tuple[int, list[str]]]:
            number = 0
            try:
                for number, cells in enumerate(self.dialect.records(_lines(pieces), True), 1):
                    yield number, cells
            except csv.Error:
                raise _unclosed(source, number + 1, b"") from None

        records = islice(numbered(), self.heading.n_rows_above, None)
        most_rows = SAMPLE_ROWS if size == _SAMPLE_BYTES else None
        return grid_rows(records, self.heading.names, selection, source, most_rows)


def _lines(pieces: Iterator[bytes]) -> Iterator[str]:
    rest = b""
    for piece in pieces:
        if len(rest) > MAX_CELL_BYTES:
            raise csv.Error
        *lines, rest = (rest + piece).splitlines(keepends=True) or [b""]
        yield from map(decode, lines)
    yield decode(rest)


def _placed(rows: Rows, first_wanted: int, is_numbered: bool) -> Rows:
    """Without the rows above the data, and without numbers that only count from a span's start."""
    if len(rows) and rows.numbers[0].as_py() < first_wanted:
        rows = rows.take(pc.indices_nonzero(pc.greater_equal(rows.numbers, first_wanted)))
    return rows if is_numbered else replace(rows, numbers=pa.nulls(len(rows), pa.int64()))


def _longest(column: pa.Array) -> int:
    values = column.dictionary if column.type == CODED else column
    return pc.max(pc.binary_length(values)).as_py() or 0


def _all_blank(columns: Sequence[Any]) -> pa.Array:
    blank = pa.repeat(True, len(columns[0]))
    for column in sorted(map(whole, columns), key=lambda column: column.type != CODED):
        if column.type == CODED:
            is_blank = as_id(column.dictionary).is_null().take(column.indices).fill_null(True)
        else:
            is_blank = as_id(column).is_null()
        blank = pc.and_(blank, is_blank)
        if not blank.true_count:
            break
    return blank


def _repeats_header(cells: dict[str, pa.Array]) -> pa.Array:
    """Files joined end to end hold their header more than once."""
    same = pa.repeat(True, len(next(iter(cells.values()))))
    for name, column in sorted(cells.items(), key=lambda pair: pair[1].type != CODED):
        values = column.dictionary if column.type == CODED else column
        matches = pc.equal(pc.utf8_trim(values, SPACES), name)
        matches = matches.take(column.indices) if column.type == CODED else matches
        same = pc.and_(same, matches.fill_null(False))
        if not same.true_count:
            break
    return same


def _unclosed(source: str, row: int | None, start: bytes) -> InputError:
    if start and b'"' not in start and len(start.splitlines()) == 1:
        return _too_long(source)
    where = "a row" if row is None else f"row {row:,}"
    shown = f" ({listed([decode(start.splitlines()[0])])})" if start else ""
    return InputError(
        f"In {source}, {where}{shown} opens a quote that is not closed where its cell ends, "
        f"or has a cell over the limit of {MAX_CELL_BYTES >> 20} MB.",
        'Close the quote, and write a quote inside a quoted cell as "".',
    )


def _too_long(source: str) -> InputError:
    return InputError(
        f"{source} has a cell over the limit of {MAX_CELL_BYTES >> 20} MB.",
        "Remove the column with the long cells, or save the table as Parquet.",
    )
