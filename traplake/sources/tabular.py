"""Tables as people save them: any separator, xlsx, a title above the header, empty rows.

Every table input is read here, as text. `traplake.sources.cells` turns columns into numbers and dates.
"""

import csv
import io
import itertools
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import charset_normalizer
import fsspec.compression
import fsspec.utils
import polars as pl

from traplake import limits
from traplake.errors import DataError
from traplake.lake import files

LINE = "\0line"
"""The column of a sheet's frame that holds each row's line in the file."""

MISSING = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None", "-", "–")

_SEPARATORS = ("\t", ";", ",", "|")
_ROWS_SEARCHED = 200

HeaderTest = Callable[[list[str]], bool]
Row = tuple[int, list[str]]


def fold(name: str) -> str:
    """A column name without case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def is_total(label: object) -> bool:
    """Whether a row or column with this label sums the others, as spreadsheets often have one."""
    return fold(str(label)) in ("total", "totals", "sum", "grandtotal")


@dataclass(frozen=True)
class Sheet:
    """A table's cells as trimmed text, null where empty, under the names in its header."""

    location: str
    frame: pl.DataFrame
    separator: str | None
    """None for a workbook, whose numbers always have a decimal point."""

    @property
    def columns(self) -> list[str]:
        return [name for name in self.frame.columns if name != LINE]

    @property
    def lines(self) -> pl.Series:
        return self.frame[LINE]

    def find(self, names: Iterable[str]) -> str | None:
        """The column that has the first of these names to occur, ignoring case and punctuation."""
        present = {fold(column): column for column in reversed(self.columns)}
        return next((present[fold(name)] for name in names if fold(name) in present), None)

    def require(self, names: Sequence[str], remedy: str = "") -> str:
        if (column := self.find(names)) is None:
            shown = ", ".join(self.columns[:30])
            remedy = remedy or f"Name it `{names[0]}`."
            raise DataError(f"{self.location}: no `{names[0]}` column among: {shown}. {remedy}")
        return column

    def text(self, column: str | None) -> pl.Series:
        """A column with the usual spellings of a missing value as null; all null for None."""
        if column is None:
            return pl.repeat(None, len(self.frame), dtype=pl.String, eager=True)
        cells = self.frame[column]
        return cells.set(cells.is_in(MISSING).fill_null(False), None)

    def place(self, row: int, column: str) -> str:
        return f"{self.location}, line {self.lines[row]}, column `{column}`"


def has_column(*names: str) -> HeaderTest:
    """A header test: a row that holds any of these names."""
    folded = {fold(name) for name in names}
    return lambda cells: any(fold(cell) in folded for cell in cells)


def read_content(location: str, limit: int = limits.SHEET_BYTES) -> bytes:
    """A file's bytes, unpacked if its name says that it is compressed."""
    with files.open_binary(location) as raw:
        compression = fsspec.utils.infer_compression(location)
        try:
            file = fsspec.compression.compr[compression](raw, mode="rb")
            blocks, size = [], 0
            while size <= limit and (block := file.read(2**24)):
                blocks.append(block)
                size += len(block)
        except (OSError, EOFError, zipfile.BadZipFile) as error:
            raise DataError(f"{location} is cut short or damaged ({error}). Copy it again.") from error
    if size > limit:
        raise DataError(f"{location} is over the limit of {limit:,} bytes. Split it.")
    return b"".join(blocks)


def decode(content: bytes, location: str) -> str:
    """Text in one of the encodings that spreadsheets and Windows editors write."""
    encodings = ["utf_8", "utf_16", "cp1252"]
    match = charset_normalizer.from_bytes(content, cp_isolation=encodings, threshold=1.0).best()
    if match is None:
        raise DataError(f"{location} is not text in a known encoding. Save it as UTF-8.")
    return str(match)


def read_text(location: str) -> str:
    return decode(read_content(location), location)


def read_sheet(location: str, is_header: HeaderTest | None = None, worksheet: str | None = None) -> Sheet:
    """Read a table that fits in memory.

    The header is the first full row that passes `is_header`, or else the first full row. A header
    one cell short, as R writes it, gets an unnamed first column. Unnamed columns are `column N`.
    A last row labelled Total is left out.
    """
    content = read_content(location)
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _sheet(location, _workbook_rows(content, location, is_header, worksheet), None, is_header)
    _require_short_lines(content, location)
    text = decode(content, location)
    separator = find_separator(text, location, is_header)
    return _sheet(location, _text_rows(text, separator, location), separator, is_header)


def _require_short_lines(content: bytes, location: str) -> None:
    start = 0
    while (end := start + limits.LINE_BYTES + 1) <= len(content):
        if (last := max(content.rfind(mark, start, end) for mark in b"\r\n")) < 0:
            line = content.count(b"\n", 0, start) + 1
            raise DataError(
                f"{location}, line {line} is over the limit of {limits.LINE_BYTES:,} bytes. Is it a table?"
            )
        start = last + 1


def find_separator(text: str, location: str, is_header: HeaderTest | None = None) -> str:
    """The separator that gives a header, and then the most rows of one width."""

    def merit(separator: str) -> tuple[bool, int, int]:
        rows = [cells for _, cells in itertools.islice(_text_rows(head, separator, location), _ROWS_SEARCHED)]
        widths = Counter(len(cells) for cells in rows if len(cells) > 1)
        width, count = max(widths.items(), key=lambda item: item[::-1], default=(0, 0))
        return any(map(is_header or bool, rows)), count, width

    head = text[: limits.LINE_BYTES // 4].removeprefix("sep=")
    return max(_SEPARATORS, key=merit)


def _text_rows(text: str, separator: str, location: str) -> Iterator[Row]:
    csv.field_size_limit(limits.LINE_BYTES)
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=separator != "\t"
    )
    try:
        start = 1
        for cells in reader:
            if any(cell.strip() for cell in cells) and not (start == 1 and cells[0].startswith("sep=")):
                yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise DataError(f"{location}, line {reader.line_num}: {error}. Save it as CSV again.") from error


def _workbook_rows(
    content: bytes, location: str, is_header: HeaderTest | None, worksheet: str | None
) -> Iterator[Row]:
    import fastexcel

    try:
        if content.startswith(b"PK"):
            size = sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(content)).infolist())
            if size > limits.SHEET_BYTES:
                raise DataError(f"{location} unpacks to over {limits.SHEET_BYTES:,} bytes. Save it as CSV.")
        book = fastexcel.read_excel(content)
        first: list[Row] = []
        for name in [worksheet] if worksheet else book.sheet_names:
            frame = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
            cells = ([cell or "" for cell in row] for row in frame.iter_rows())
            rows = [(line, row) for line, row in enumerate(cells, 1) if any(map(str.strip, row))]
            if any((is_header or bool)(row) for _, row in rows[:_ROWS_SEARCHED]):
                return iter(rows)
            first = first or rows
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        reason = str(error).splitlines()[0]
        raise DataError(f"{location} is not a readable workbook ({reason}). Save it again.") from error
    return iter(first)


def _filled(cells: list[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def _sheet(location: str, rows: Iterator[Row], separator: str | None, is_header: HeaderTest | None) -> Sheet:
    head = list(itertools.islice(rows, _ROWS_SEARCHED))
    if not head:
        raise DataError(f"{location} is empty. Give a table with a header row.")
    # A title fills few cells; a header about as many as the fullest row.
    fullest = max(_filled(cells) for _, cells in head)
    full = [at for at, (_, cells) in enumerate(head) if _filled(cells) > fullest / 2]
    named = [at for at, (_, cells) in enumerate(head) if is_header and is_header(cells)]
    at = next((at for at in named if at in full), named[0] if named else full[0])
    header, body = head[at][1], head[at + 1 :]
    if body and all(len(cells) == len(header) + 1 for _, cells in body) and any(c[-1] for _, c in body):
        header = ["", *header]
    if len(header) > limits.SHEET_COLUMNS:
        raise DataError(f"{location} has over {limits.SHEET_COLUMNS:,} columns. Split it.")
    names = [" ".join(cell.split()) or f"column {number}" for number, cell in enumerate(header, 1)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise DataError(f"{location}, line {head[at][0]}: two columns are named `{repeated[0]}`. Rename one.")

    def fitted() -> Iterator[Row]:
        for line, cells in itertools.chain(body, rows):
            if len(cells) > len(names) and _filled(cells[len(names) :]):
                raise DataError(
                    f"{location}, line {line} has {len(cells)} cells under a header of {len(names)}. "
                    "Put quotes around values that hold the separator."
                )
            if cells != header:
                yield line, (cells if len(cells) == len(names) else (cells + [""] * len(names))[: len(names)])

    frame = _to_frame(fitted(), names)
    if len(frame) > 1 and is_total(next(cell for cell in frame.row(-1) if cell is not None)):
        frame = frame.head(-1)
    unused = [name for name, cell in zip(names, header, strict=True) if not cell.strip()]
    return Sheet(location, frame.drop(n for n in unused if frame[n].is_null().all()), separator)


def _to_frame(rows: Iterator[Row], names: list[str]) -> pl.DataFrame:
    width, lines = len(names), []
    cells = pl.Series(dtype=pl.String)
    while batch := list(itertools.islice(rows, 1 + 2**20 // width)):
        lines += [line for line, _ in batch]
        flat = pl.Series([cell for _, row in batch for cell in row], dtype=pl.String)
        cells.append(flat.str.strip_chars().replace("", None))
    cells = cells.rechunk()
    columns: Mapping[str, pl.Series] = {name: cells.gather_every(width, at) for at, name in enumerate(names)}
    return pl.DataFrame({**columns, LINE: pl.Series(lines, dtype=pl.Int64)})
