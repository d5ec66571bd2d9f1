"""Darwin Core checklists such as Dyntaxa, and NCBI's taxdump, as names with their lineages."""

import io
import posixpath
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import polars as pl

from traplake import limits
from traplake.errors import DataError
from traplake.lake import files
from traplake.lake.tables.specimens import TAXON_RANKS
from traplake.sources import archives, tabular
from traplake.sources.codes import listed

DUMP_FILES = ("nodes.dmp", "names.dmp")
SCHEMA = pl.Schema({"name": pl.String, **dict.fromkeys(TAXON_RANKS, pl.String)})
"""A checklist: each arthropod name, accepted or synonym, with the accepted taxon's lineage."""

_DEEPEST = 200
_TERMS = {
    "id": ("taxonid", "id"),
    "parent": ("parentnameusageid",),
    "accepted": ("acceptednameusageid",),
    "name": ("canonicalname", "scientificname"),
    "author": ("scientificnameauthorship",),
    "rank": ("taxonrank",),
    "status": ("taxonomicstatus",),
    **{rank: (rank,) for rank in TAXON_RANKS},
}
_CLASSES_IN_BOLD = ("Collembola", "Diplura", "Protura")
_LICE = ("Psocoptera", "Phthiraptera", "Anoplura", "Mallophaga")


def read_dyntaxa(location: str) -> pl.DataFrame:
    taxa = read_darwin_core(location)
    status = pl.col("status").fill_null("").str.to_lowercase()
    is_synonym = status.str.contains("synonym") & ~status.str.contains("parte|ambiguous")
    is_accepted = (pl.col("accepted").fill_null(pl.col("id")) == pl.col("id")) & ~status.str.contains(
        "synonym|misappl"
    )
    accepted = _with_lineages(taxa.filter(is_accepted), location)
    synonyms = taxa.filter(is_synonym).select("name", id="accepted").join(accepted.drop("name"), on="id")
    # A synonym that is also some taxon's accepted name stands for that taxon.
    synonyms = synonyms.join(accepted, on=["name", "phylum", "class"], how="anti", nulls_equal=True)
    return _arthropods(pl.concat([accepted.select(*SCHEMA), synonyms.select(*SCHEMA)]))


def read_ncbi(locations: Sequence[str]) -> pl.DataFrame:
    """Down to the genus, which is all that corrects a checklist."""
    nodes, names = read_taxdump(locations)
    scientific = names.filter(kind="scientific name").unique("id", keep="first").select("id", "name")
    higher = nodes.filter(~pl.col("rank").is_in(["species", "subspecies"])).join(scientific, on="id")
    taxa = _with_lineages(higher, locations[0])
    return _arthropods(taxa.filter(pl.col("rank") != "no rank").select(*SCHEMA))


def read_taxdump(locations: Sequence[str]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Every row of nodes.dmp and names.dmp, from one archive or from the two files."""
    if len(locations) == 1 and archives.is_archive(locations[0]):
        content = _archive_files(locations[0], DUMP_FILES)
    else:
        content = {Path(location).name.lower(): tabular.read_content(location) for location in locations}

    def table(name: str, columns: dict[str, int]) -> pl.DataFrame:
        if name not in content:
            raise DataError(f"{locations[0]}: no {name}. Give NCBI's taxdump, packed or as a folder.")
        lines = pl.Series(content.pop(name).decode(errors="replace").splitlines(), dtype=pl.String)
        cells = lines.filter(lines != "").str.splitn("\t|", max(columns.values()) + 2).struct.unnest()
        frame = cells.select(pl.nth(at).str.strip_chars().alias(column) for column, at in columns.items())
        if frame.is_empty() or any(frame.null_count().row(0)):
            raise DataError(f"{locations[0]}: {name} is cut short or is no NCBI dump. Download it again.")
        return frame

    return table("nodes.dmp", {"id": 0, "parent": 1, "rank": 2}), table(
        "names.dmp", {"id": 0, "name": 1, "kind": 3}
    )


def read_darwin_core(location: str) -> pl.DataFrame:
    """Every row of the core table, from an archive or from that table alone."""
    if archives.is_archive(location):
        frame = _core_table(location)
    else:
        sheet = tabular.read_sheet(location, tabular.has_column("scientificName"))
        frame = sheet.frame.select(pl.selectors.by_name(sheet.columns))
    present = {tabular.fold(column): column for column in frame.columns}
    found = {term: next((present[s] for s in names if s in present), None) for term, names in _TERMS.items()}
    if not (found["id"] and found["name"] and found["rank"]):
        raise DataError(
            f"{location} is no checklist: it needs taxonID, scientificName and taxonRank, "
            f"and has {listed(frame.columns, 30)}."
        )
    taxa = pl.DataFrame(
        {term: frame[column] if column else [None] * len(frame) for term, column in found.items()},
        dict.fromkeys(found, pl.String),
    ).select(pl.all().str.strip_chars().replace("", None))
    name = pl.col("name").str.strip_suffix(pl.col("author").fill_null("")).str.strip_chars()
    return taxa.with_columns(name, pl.col("rank").str.to_lowercase())


def _archive_files(location: str, names: Sequence[str]) -> dict[str, bytes]:
    found = {}
    with files.open_binary(location) as raw, archives.reported(location):
        for inner, member in archives.members(raw, location):
            if (name := posixpath.basename(inner).lower()) in names:
                found[name] = member.read(limits.SHEET_BYTES + 1)
                if len(found[name]) > limits.SHEET_BYTES:
                    raise DataError(f"{location}: {inner} is over the limit of {limits.SHEET_BYTES:,} bytes.")
    return found


def _core_table(location: str) -> pl.DataFrame:
    """meta.xml says which file, how it is written and what its columns hold. Else the header does."""
    try:
        meta = _archive_files(location, ["meta.xml"]).get("meta.xml")
        core = ElementTree.fromstring(meta).find("{*}core") if meta else None
        if core is None:
            names, options, terms = ["taxon.csv", "taxon.txt", "taxon.tsv", "taxa.txt"], {}, {}
        else:
            names = [posixpath.basename(core.findtext("{*}files/{*}location", "").strip()).lower()]
            options = core.attrib
            terms = {
                int(field.attrib["index"]): field.get("term", "id").rsplit("/", 1)[-1]
                for field in (*core.findall("{*}id"), *core.findall("{*}field[@index]"))
            }
        if not (content := next(iter(_archive_files(location, names).values()), None)):
            raise DataError(f"{location} holds no {names[0]}. Give a Darwin Core archive of taxa.")
        separator = options.get("fieldsTerminatedBy", "," if options else "\t").replace("\\t", "\t")
        frame = pl.read_csv(
            io.BytesIO(content.decode(options.get("encoding", "utf-8"), errors="replace").encode()),
            has_header=not terms or options.get("ignoreHeaderLines", "0") != "0",
            separator=separator,
            quote_char=options.get("fieldsEnclosedBy", '"' if separator == "," else "") or None,
            infer_schema=False,
        )
        return pl.DataFrame({term: frame.to_series(at) for at, term in terms.items()}) if terms else frame
    except (ElementTree.ParseError, pl.exceptions.PolarsError, ValueError, LookupError) as error:
        reason = str(error).strip().split("\n")[0][:200]
        raise DataError(f"{location} is no readable Darwin Core archive ({reason}).") from error


def _with_lineages(taxa: pl.DataFrame, location: str) -> pl.DataFrame:
    """Each rank from the row's ancestors, else from the row's own column for it."""
    taxa = taxa.drop_nulls(["id", "name"]).unique("id", keep="first", maintain_order=True)
    rows, nowhere = np.arange(len(taxa)), len(taxa)
    parents = (
        taxa["parent"].replace_strict(taxa["id"], rows, default=nowhere, return_dtype=pl.Int64).to_numpy()
    )
    parents = np.append(np.where(parents == rows, nowhere, parents), nowhere)
    # BOLD's three classes of entognaths are orders, or have no rank, in other checklists.
    rank = pl.when(pl.col("name").is_in(_CLASSES_IN_BOLD) & (pl.col("rank") != "genus")).then(pl.lit("class"))
    levels = {name: level for level, name in enumerate(TAXON_RANKS)}
    level = taxa.select(rank.otherwise("rank").replace_strict(levels, default=-1)).to_series().to_numpy()
    nearest = np.full((len(TAXON_RANKS), len(taxa)), nowhere)
    above = rows
    for _ in range(_DEEPEST):
        rows, above = rows[above != nowhere], above[above != nowhere]
        new = (level[above] >= 0) & (nearest[level[above], rows] == nowhere)
        nearest[level[above[new]], rows[new]] = above[new]
        above = parents[above]
    if len(rows):
        raise DataError(
            f"{location}: {taxa['name'][int(rows[0])]} is its own ancestor. Correct the checklist."
        )
    names = taxa["name"].extend_constant(None, 1)
    inherited = {rank: names.gather(nearest[level]) for rank, level in levels.items()}
    return taxa.with_columns(
        (found.fill_null(taxa[rank]) if rank in taxa else found).alias(rank)
        for rank, found in inherited.items()
    )


def _arthropods(checklist: pl.DataFrame) -> pl.DataFrame:
    """In BOLD's terms, where the paper settles a difference."""
    is_entognath = pl.col("class").is_in(_CLASSES_IN_BOLD).fill_null(False)
    return (
        checklist.filter(phylum="Arthropoda")
        .with_columns(
            pl.when(~is_entognath).then(pl.col("suborder", "infraorder")),
            pl.col("order").replace(list(_LICE), "Psocodea"),
            kingdom=pl.lit("Animalia"),
        )
        .unique()
        .sort(pl.all())
    )
