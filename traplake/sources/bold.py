"""BOLD's exports in every form, as batches of records with the same columns.

A record is one specimen and marker. Forms: v5 TSV and JSON Lines, the data packages, v4 TSV, the
workbench's xlsx, and FASTA. `traplake.sources.bold_specimens` makes one row per specimen of them.
"""

import csv
import io
import itertools
import json
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import IO, Any

import polars as pl

from traplake import limits
from traplake.errors import DataError
from traplake.lake.tables.specimens import BOLD_RANKS
from traplake.sources import fasta, tabular
from traplake.sources.archives import opened
from traplake.sources.codes import listed

_SPELLINGS = {
    "process_id": ("processid",),
    "specimen_id": ("sampleid",),
    "sample_code": ("fieldid", "fieldnum"),
    "bin_uri": ("binuri", "bin"),
    **{rank: (rank, f"{rank}name") for rank in BOLD_RANKS},
    "identification": ("identification",),
    "marker": ("markercode",),
    "sequence": ("nuc", "nucraw", "nucleotides"),
    "image_urls": ("imageurls",),
    "image_licences": ("copyrightlicenses",),
    "image_credits": ("copyrightholders",),
}
COLUMNS = tuple(_SPELLINGS)
"""Of every batch, all text. `sequence` is null for markers other than COI-5P."""

_BARCODE_MARKER = "COI-5P"
_BLOCK_BYTES = limits.LINE_BYTES
_FASTA_BATCH = 20_000
_FORMS = "a v5 TSV or JSON Lines download, a data package, a v4 TSV, a workbench xlsx, or FASTA"


def is_header(cells: Sequence[str]) -> bool:
    """Whether a table's header is BOLD's."""
    found = _columns_in(cells).keys()
    names = {"bin_uri", "sequence", "image_urls", "identification", *BOLD_RANKS}
    return bool(found & {"process_id", "specimen_id"} and found & names)


def read_records(location: str, columns: Sequence[str] = COLUMNS) -> Iterator[pl.DataFrame]:
    """A file's records, in batches of bounded size. Asking for fewer columns is faster."""
    wanted = {*columns, "marker"} if "sequence" in columns else set(columns)
    batches = _batches(location, wanted)
    # The next batch is parsed while this one is cleaned and used.
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = pool.submit(next, batches, None)
            yield _cleaned(batch, wanted).select(columns)


def read_barcodes(location: str) -> Iterator[pl.DataFrame]:
    """The records that have a COI barcode, for use as references."""
    columns = ("process_id", "specimen_id", "bin_uri", *BOLD_RANKS, "sequence")
    for batch in read_records(location, columns):
        yield batch.drop_nulls("sequence")


def _batches(location: str, wanted: set[str]) -> Iterator[pl.DataFrame]:
    if not location.lower().endswith((".xlsx", ".xls")):
        with opened(location) as file:
            first = _line(file, location).removeprefix(b"\xef\xbb\xbf")
            header = [cell.strip().strip('"') for cell in first.decode(errors="replace").split("\t")]
            if first.startswith(b"{"):
                return (yield from _json_lines(first, file, location, wanted))
            if b"\0" not in first and b"\r" not in first.rstrip() and is_header(header):
                return (yield from _tsv(header, file, location, wanted))
        if fasta.is_fasta(location):
            return (yield from _fasta(location))
    yield _saved_again(location)


def _line(file: IO[bytes], location: str) -> bytes:
    if len(line := file.readline(limits.LINE_BYTES + 1)) > limits.LINE_BYTES:
        raise DataError(f"{location} has a line over the limit of {limits.LINE_BYTES:,} bytes.")
    return line


def _columns_in(header: Sequence[str]) -> dict[str, int]:
    """Where each of our columns stands in a header."""
    places = {tabular.fold(cell): at for at, cell in reversed(list(enumerate(header)))}
    found = {name: [places[s] for s in spellings if s in places] for name, spellings in _SPELLINGS.items()}
    return {name: at[0] for name, at in found.items() if at}


def _layout(header: Sequence[str], location: str) -> dict[str, int]:
    found = _columns_in(header)
    if not is_header(header) or ("marker" in found and "sequence" not in found):
        raise DataError(
            f"{location} is in no known BOLD layout. Its columns are: "
            f"{listed((cell[:40] for cell in header), 30)}. Give {_FORMS}, with BOLD's own column names."
        )
    return found


def _cleaned(batch: pl.DataFrame, wanted: set[str]) -> pl.DataFrame:
    def cell(name: str) -> pl.Expr:
        if name not in batch.columns:
            return pl.repeat(None, pl.len(), dtype=pl.String).alias(name)
        text = pl.col(name).str.strip_chars()
        if name == "sequence":
            text = text.str.strip_chars('-"')
        return pl.when(~text.is_in(tabular.MISSING)).then(text)

    batch = batch.with_columns(map(cell, wanted)).filter(pl.any_horizontal(pl.all().is_not_null()))
    if "process_id" in wanted:
        # A spreadsheet's total is no specimen, and nor is the header of a file that was appended.
        words = batch["process_id"].filter(~batch["process_id"].str.contains(r"\d")).unique().drop_nulls()
        if labels := [word for word in words if tabular.is_total(word) or tabular.fold(word) == "processid"]:
            batch = batch.filter(~pl.col("process_id").is_in(labels).fill_null(False))
    if "sequence" not in wanted:
        return batch
    sequence = batch["sequence"]
    if len(odd := sequence.str.contains("[^A-Z]").arg_true()):
        sequence.scatter(odd, sequence[odd].str.replace_all(r"[-.\s]+", "").str.to_uppercase())
    is_barcode = pl.col("marker").str.to_uppercase().fill_null(_BARCODE_MARKER) == _BARCODE_MARKER
    return batch.with_columns(sequence=pl.when(is_barcode).then(sequence))


def _tsv(header: list[str], file: IO[bytes], location: str, wanted: set[str]) -> Iterator[pl.DataFrame]:
    """The portal quotes cells that hold tabs or line breaks; data packages hold stray quotes.

    So quotes are at first plain text, and only the lines that then have the wrong width are read
    again with quoting.
    """
    import pyarrow as pa
    import pyarrow.csv

    layout = _layout(header, location)
    places = {name: at for name, at in layout.items() if name in wanted or at == min(layout.values())}
    irregular: list[tuple[int, str]] = []

    def set_aside(row: Any) -> str:
        irregular.append((line + row.number, row.text))
        return "skip"

    line = 1
    while block := file.read(_BLOCK_BYTES) + _line(file, location):
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(_as_utf8(block)),
                pyarrow.csv.ReadOptions(
                    column_names=list(map(str, range(len(header)))),
                    use_threads=False,
                    block_size=4 * len(block),
                ),
                pyarrow.csv.ParseOptions(delimiter="\t", quote_char=False, invalid_row_handler=set_aside),
                pyarrow.csv.ConvertOptions(
                    include_columns=[str(at) for at in places.values()],
                    column_types={str(at): pa.string() for at in places.values()},
                    check_utf8=False,
                ),
            )
        except pa.ArrowInvalid as error:
            raise DataError(f"{location}, after line {line}: {error}. Download it again.") from error
        batch = pl.DataFrame(table.rename_columns(list(places)))
        yield batch.with_columns(_unquoted(name) for name in places if batch[name].str.starts_with('"').any())
        line += block.count(b"\n")
        if rows := _requoted(irregular, len(header), location):
            yield pl.DataFrame({name: [row[at] for row in rows] for name, at in places.items()})
    if irregular:
        raise _wrong_width(location, irregular[0][0], len(header))


def _as_utf8(block: bytes) -> bytes:
    """BOLD's files hold some lines in a Windows encoding among those in UTF-8."""

    try:
        block.decode()
    except UnicodeDecodeError:
        if b"\n" in block:
            return b"\n".join(map(_as_utf8, block.split(b"\n")))
        return block.decode("cp1252", errors="replace").encode()
    return block


def _unquoted(name: str) -> pl.Expr:
    inner = pl.col(name).str.extract(r'^"(.*)"$').str.replace_all('""', '"', literal=True)
    return pl.coalesce(inner, name).alias(name)


def _requoted(irregular: list[tuple[int, str]], width: int, location: str) -> list[list[str]]:
    """Take the whole records out of `irregular`. One that the next block may complete stays."""
    csv.field_size_limit(limits.LINE_BYTES)
    reader = csv.reader((f"{text}\n" for _, text in irregular), delimiter="\t")
    rows, used = [], 0
    try:
        for cells in reader:
            if len(cells) >= width and not any(cells[width:]):
                rows.append(cells)
            elif any(cell.strip() for cell in cells):
                if reader.line_num == len(irregular):
                    break
                raise _wrong_width(location, irregular[used][0], width)
            used = reader.line_num
    except csv.Error as error:
        raise _wrong_width(location, irregular[used][0], width) from error
    del irregular[:used]
    return rows


def _wrong_width(location: str, line: int, width: int) -> DataError:
    return DataError(
        f"{location}, line {line} does not have the header's {width} cells: "
        "the file is cut short or damaged. Download it again."
    )


def _json_lines(first: bytes, file: IO[bytes], location: str, wanted: set[str]) -> Iterator[pl.DataFrame]:
    remedy = "It should hold one JSON record a line. Download it again."
    try:
        _layout([key for key in json.loads(first) if key != "marker_code"], location)
    except (ValueError, RecursionError) as error:
        raise DataError(f"{location}, line 1 is not a JSON record. {remedy}") from error
    # A record may lack keys, so the first one does not settle the columns.
    keys = {"process_id": "processid", "specimen_id": "sampleid", "sample_code": "fieldid"}
    keys |= {"marker": "marker_code", "sequence": "nuc"}
    names = {keys.get(name, name): name for name in wanted}
    while block := first + file.read(_BLOCK_BYTES) + _line(file, location):
        first = b""
        try:
            yield pl.read_ndjson(io.BytesIO(block), schema=dict.fromkeys(names, pl.String)).rename(names)
        except pl.exceptions.PolarsError as error:
            reason = str(error).splitlines()[0][:200]
            raise DataError(f"{location} is cut short or damaged ({reason}). {remedy}") from error


def _fasta(location: str) -> Iterator[pl.DataFrame]:
    """Headers are `process ID|identification|marker|accession`, or any start of that."""
    records = fasta.read_fasta(location)
    while rows := list(itertools.islice(records, _FASTA_BATCH)):
        batch = pl.DataFrame(rows, schema=["header", "sequence"], orient="row")
        part = pl.col("header").str.strip_chars().str.split("|").list
        name = part.get(1, null_on_oob=True)
        genus = name.str.extract(r"^([A-Z][a-z]+) \S")
        yield batch.select(
            "sequence",
            process_id=part.get(0),
            identification=name,
            genus=genus,
            species=pl.when(genus.is_not_null()).then(name),
            marker=part.get(2, null_on_oob=True),
        )


def _saved_again(location: str) -> pl.DataFrame:
    """A workbook, or a table that has been through a spreadsheet. The workbench splits its columns."""
    sheet = tabular.read_sheet(location, is_header)
    records = _renamed(sheet)
    if sheet.separator is None and sheet.find(["Project Code"]) and "phylum" not in records.columns:
        import fastexcel

        if "Taxonomy" in fastexcel.read_excel(tabular.read_content(location)).sheet_names:
            names = _renamed(tabular.read_sheet(location, is_header, "Taxonomy"))
            names = names.unique("specimen_id", keep="first", maintain_order=True)
            records = records.join(names, on="specimen_id", how="left", maintain_order="left")
    return records


def _renamed(sheet: tabular.Sheet) -> pl.DataFrame:
    layout = _layout(sheet.columns, sheet.location)
    return pl.DataFrame({name: sheet.frame[sheet.columns[at]] for name, at in layout.items()})
