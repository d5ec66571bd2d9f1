"""Reference libraries: FASTA with SINTAX, QIIME, DADA2 or BOLD headers, BOLD's exports, or any table."""

import itertools
import re
from collections.abc import Iterator

import polars as pl

from traplake.errors import DataError
from traplake.sources import bold
from traplake.sources.archives import opened
from traplake.sources.fasta import is_fasta, read_fasta
from traplake.sources.lineages import (
    NAME_COLUMNS,
    NAME_RANKS,
    NO_NAMES,
    SEQUENCE_COLUMN_NAMES,
    Names,
    bin_in,
    names_frame,
    names_in,
    parse_lineage,
    require_names,
    tidy,
    tidy_frame,
)
from traplake.sources.read_taxa import read_otu_sheet, read_read_taxa

BATCH = 20_000

_PREFIX = re.compile(r"(?<![A-Za-z\d])[dkpcofgs](__|:)")
_GENBANK_WORDS = re.compile(r" (gene|cds|genome|mitochondrial)\b")
_OTHER_MARKER = re.compile(r"\|(\d\dS|ITS\d?|CYTB|COII+|COI-3P|ND\d|EF1-alpha|matK|rbcLa?)(-\w+)?(\||$)")


def read_reference(location: str, taxa_location: str | None = None) -> Iterator[pl.DataFrame]:
    """Batches of NAME_COLUMNS and `sequence`. `taxa_location` names the records of a FASTA file by id."""
    if is_fasta(location):
        batches = _fasta(location, taxa_location)
    elif _is_from_bold(location):
        batches = (
            tidy_frame(batch.select(*NAME_COLUMNS, "sequence")) for batch in bold.read_barcodes(location)
        )
    else:
        batches = _table(location)
    first = next(batches, None)
    if first is None or first.is_empty():
        raise DataError(f"{location} holds no sequence. Give named COI barcodes.")
    if all(first[rank].is_null().all() for rank in NAME_RANKS):
        raise DataError(
            f"{taxa_location} names none of the records of {location}. Give both files of one reference."
            if taxa_location
            else f"{location} has no names that can be read. Write headers as "
            "`>id;tax=p:Arthropoda,c:Insecta,o:Diptera;`, "
            "or give a table of names by id as `reference_taxa` (--reference-taxa)."
        )
    return itertools.chain([first], batches)


def parse_header(header: str) -> Names:
    if prefix := _PREFIX.search(header):
        return parse_lineage(header[prefix.start() :])
    if _OTHER_MARKER.search(header):
        return NO_NAMES
    fields = header.split("|")
    listing = max(fields, key=lambda field: field.count(";") + field.count(","))
    is_list = listing.count(",") > 2 or (";" in listing and "=" not in listing)
    if is_list and not _GENBANK_WORDS.search(listing):
        # An id before the list stands apart by white space; a species in the list comes after a separator.
        return parse_lineage(re.sub(r"^[^;,\s]*\d[^;,\s]*[\s;]+(?=[A-Z][a-z]+[;,_])", "", listing))
    if len(fields) > 3 and "Arthropoda" in fields:
        return parse_lineage("|".join(fields[fields.index("Arthropoda") :]))
    # BOLD's `process ID|identification|marker`, or `ID Genus species` as GenBank and DADA2 have it.
    words = (fields[1] if len(fields) > 1 else header.partition(" ")[2]).split()
    names = parse_lineage(" ".join(words[:2]))
    if names == NO_NAMES and len(fields) > 1 and re.fullmatch(r"[A-Z][a-z]+(?<!inae)(?<!ini)", fields[1]):
        names = tidy([*NO_NAMES[:5], fields[1], None, None])
    return (*names[:-1], bin_in(header))


def _fasta(location: str, taxa_location: str | None) -> Iterator[pl.DataFrame]:
    taxa = read_read_taxa(taxa_location).select("variant_id", *NAME_COLUMNS) if taxa_location else None
    records = read_fasta(location)
    while batch := list(itertools.islice(records, BATCH)):
        headers, sequences = zip(*batch, strict=True)
        if taxa is None:
            names = names_frame([parse_header(header) for header in headers])
        else:
            ids = pl.DataFrame({"variant_id": headers}).select(pl.all().str.extract(r"^([^\s;]*)"))
            names = ids.join(taxa, on="variant_id", how="left", maintain_order="left").select(NAME_COLUMNS)
        yield names.with_columns(sequence=pl.Series(sequences))


def _is_from_bold(location: str) -> bool:
    with opened(location) as file:
        line = file.readline(2**16).decode("utf-8-sig", errors="replace")
    header = line.split("\t")
    return line.startswith("{") or (
        bold.is_header(header) and bool({"nuc", "nucraw", "nucleotides"} & {*line.split()})
    )


def _table(location: str) -> Iterator[pl.DataFrame]:
    sheet = read_otu_sheet(location)
    sequences = sheet.text(sheet.require(SEQUENCE_COLUMN_NAMES, "Give a table with sequences, or FASTA."))
    require_names(sheet)
    sequences = sequences.str.replace_all(r"[-.\s]", "").str.to_uppercase()
    markers = sheet.text(sheet.find(("marker_code", "marker"))).fill_null("COI")
    table = (
        names_in(sheet)
        .with_columns(sequence=sequences)
        .filter(markers.str.contains("(?i)^CO(I|1|X1)(-5P)?$"))
    )
    return table.iter_slices(BATCH)
