"""Names by rank, as the reference libraries and naming tools write them."""

import re
from collections.abc import Sequence
from functools import lru_cache

import polars as pl

from traplake.errors import DataError
from traplake.lake.tables.common import RANKS
from traplake.sources.codes import listed
from traplake.sources.tabular import MISSING, Sheet

NAME_RANKS = ("kingdom", *RANKS)
NAME_COLUMNS = (*NAME_RANKS, "bin_uri")
Names = tuple[str | None, ...]
"""A value for each of NAME_COLUMNS."""
NO_NAMES: Names = (None,) * len(NAME_COLUMNS)

LINEAGE_COLUMN_NAMES = ("taxonomy", "lineage", "taxon", "consensus_lineage", "tax", "classification")
SEQUENCE_COLUMN_NAMES = ("sequence", "seq", "sequences", "nuc", "nucleotides", "dna_sequence", "barcode")

_ORDERS_BY_CLASS = {
    "Insecta": "Archaeognatha Blattodea Coleoptera Dermaptera Diptera Embioptera Ephemeroptera Hemiptera "
    "Hymenoptera Lepidoptera Mantodea Mecoptera Megaloptera Neuroptera Odonata Orthoptera Phasmatodea "
    "Plecoptera Psocodea Psocoptera Raphidioptera Siphonaptera Strepsiptera Thysanoptera Trichoptera "
    "Zygentoma",
    "Collembola": "Entomobryomorpha Neelipleona Poduromorpha Symphypleona",
    "Arachnida": "Araneae Ixodida Mesostigmata Opiliones Pseudoscorpiones Sarcoptiformes Scorpiones "
    "Trombidiformes",
    "Malacostraca": "Amphipoda Decapoda Isopoda",
    "Chilopoda": "Geophilomorpha Lithobiomorpha Scolopendromorpha",
    "Diplopoda": "Chordeumatida Glomerida Julida Polydesmida Polyxenida",
    "Diplura": "Diplura",
    "Protura": "Protura",
}
_CLASS_OF = {order: class_ for class_, orders in _ORDERS_BY_CLASS.items() for order in orders.split()}
# The usual strangers in a trap, so that a table without a phylum column still tells them apart.
_MEMBERS_BY_PHYLUM = {
    "Arthropoda": " ".join(_ORDERS_BY_CLASS),
    "Chordata": "Mammalia Aves Amphibia Reptilia Actinopterygii Actinopteri Primates Artiodactyla Carnivora "
    "Rodentia Chiroptera Lagomorpha Passeriformes Galliformes Anura Squamata",
    "Mollusca": "Gastropoda Bivalvia Stylommatophora",
    "Annelida": "Clitellata Haplotaxida Crassiclitellata Enchytraeida",
    "Nematoda": "Chromadorea Enoplea Rhabditida",
    "Oomycota": "Oomycetes Peronosporea Peronosporales Pythiales",
    "Proteobacteria": "Alphaproteobacteria Gammaproteobacteria Rickettsiales",
}
_PHYLUM_OF = {name: phylum for phylum, names in _MEMBERS_BY_PHYLUM.items() for name in names.split()}
_DOMAINS = {"root", "Root", "cellular organisms", "Eukaryota", "Opisthokonta"}
_KINGDOMS = {"Animalia", "Metazoa", "Bacteria", "Fungi", "Plantae", "Viridiplantae", "Chromista", "Protista"}

_PLACEHOLDER = re.compile(
    r"(^|[\s._-])(unclassified|unassigned|unidentified|unknown|uncultured|undetermined|undefined|unresolved"
    r"|indet|incertae|no[\s._-]?(match|hit)|incomplete[\s._-]?taxonomy|environmental|metagenome|none"
    r"|(?<=[\s_])(spp?|cf|aff|nr|gen))($|[\s._-])|(?-i:[\s_]X+)$|^(spp?\.?|na|-1|[\W_]*)$",
    re.IGNORECASE,
)
_BIN = re.compile(r"BOLD?[:_]?([A-Z]{3}\d{4})\b")
_PREFIXED = re.compile(r"(?:^|[;,=|\s])\s*([a-zA-Z])(?:__|:)([^;,|]*)")
_BINOMIAL = re.compile(r"([A-Z][a-z]+)[ _][a-z]")
_CONFIDENCE = re.compile(r"\s*\([\d.]+\)$")


@lru_cache(2**16)
def clean_name(text: str | None) -> str | None:
    """A name, or None for a placeholder such as `unclassified.Diptera`, `Diptera_X`, `Aus sp.` or `NA`."""
    name = re.sub(r"^[a-z]__", "", " ".join((text or "").split()))
    return None if name in MISSING or _PLACEHOLDER.search(name) or _BIN.match(name) else name


def tidy(given: Sequence[str | None]) -> Names:
    """Values for NAME_COLUMNS, without placeholders, and with the names that follow from the others."""
    kingdom, phylum, class_, order, family, genus, species = map(clean_name, given[:7])
    # Some tools fill a lineage by repeating its last name.
    species = None if species in (genus, family, order, class_, phylum) else species
    genus = None if genus in (family, order, class_, phylum) else genus
    family = None if family in (order, class_, phylum) else family
    order = None if order in (class_, phylum) and order not in _CLASS_OF else order
    class_ = None if class_ == phylum else class_
    if species:
        species = species.replace("_", " ")
        if re.fullmatch(r"[a-z-]+(/[a-z-]+)+", species):
            species = None  # DADA2 lists the epithets that it cannot tell apart.
        elif genus and re.fullmatch(r"[a-z-]+", species):
            species = f"{genus} {species}"
        elif not genus and (binomial := _BINOMIAL.match(species)):
            genus = binomial[1]
    class_ = class_ or _CLASS_OF.get(order or "")
    phylum = phylum or _PHYLUM_OF.get(class_ or "") or _PHYLUM_OF.get(order or "")
    return kingdom, phylum, class_, order, family, genus, species, bin_in(f"{given[6]} {given[7]}")


def bin_in(text: str) -> str | None:
    """The Barcode Index Number that a text holds, if it holds just one."""
    found = set(_BIN.findall(text))
    return f"BOLD:{found.pop()}" if len(found) == 1 else None


@lru_cache(2**16)
def parse_lineage(text: str) -> Names:
    """SINTAX's `p:Arthropoda,c:…`, QIIME's `p__Arthropoda; c__…`, or a plain list as DADA2 has it."""
    found = {letter.lower(): _CONFIDENCE.sub("", name.strip()) for letter, name in _PREFIXED.findall(text)}
    prefixed = [found.get("k") or found.get("d"), *(found.get(rank[0]) for rank in RANKS)]
    names = prefixed if found else [_CONFIDENCE.sub("", n.strip()) for n in re.split(r"[;,|]", text)]
    # MIDORI and CRABS end every name in NCBI's number for it.
    if any(re.fullmatch(r"(Eukaryota_2759|Metazoa_33208|Arthropoda_6656)", name or "") for name in names):
        names = [name and re.sub(r"_\d+$", "", name) for name in names]
    return tidy([*(names if found else _ranked([name or "" for name in names])), text])


def _ranked(names: list[str]) -> list[str | None]:
    """The ranks of a plain list: by each name's place, or by its form where ranks are missing or added."""
    names = [name for name in names if name not in _DOMAINS and not re.fullmatch(r"\w+(inae|oidea)", name)]
    while names and not names[-1]:
        names.pop()
    kingdom = names.pop(0) if names and names[0] in _KINGDOMS else None
    if len(names) > 1 and names[1] in _MEMBERS_BY_PHYLUM and not kingdom:
        kingdom = names.pop(0)
    known = [_rank_by_form(name) for name in names]
    fits = all(rank in (None, place) for rank, place in zip(known, RANKS, strict=False))
    if fits and len(names) <= len(RANKS) and (len(names) > 1 or kingdom or any(known)):
        return [kingdom, *names, *[None] * (len(RANKS) - len(names))]
    by_rank = {rank: name for rank, name in reversed(list(zip(known, names, strict=True))) if rank}
    if "family" in by_rank:
        at = names.index(by_rank["family"])
        if at in (2, 3):
            by_rank = dict(zip(RANKS[3 - at : 3], names, strict=False)) | by_rank
        if genera := [
            n for n in names[at + 1 :] if re.fullmatch(r"[A-Z][a-z]+(?<!ini)", n) and clean_name(n)
        ]:
            by_rank["genus"] = genera[0]
    # The name in `Genus species`, and in `Genus sp. 3`, is surer than a tribe or subgenus above it.
    if first_word := next((m[1] for name in names if (m := re.match(r"([A-Z][a-z]+)[ _]\S", name))), None):
        by_rank.setdefault(rank := _rank_by_form(first_word) or "genus", first_word)
        if rank == "genus" and "species" in by_rank:
            by_rank["genus"] = first_word
    return [kingdom, *map(by_rank.get, RANKS)]


def _rank_by_form(name: str) -> str | None:
    if name in _MEMBERS_BY_PHYLUM:
        return "phylum"
    if name in _ORDERS_BY_CLASS:
        return "class"
    if name in _CLASS_OF:
        return "order"
    if re.fullmatch(r"[A-Z][a-z]+idae", name):
        return "family"
    return "species" if _BINOMIAL.match(name) and clean_name(name) else None


def names_frame(rows: Sequence[Names]) -> pl.DataFrame:
    return pl.DataFrame(rows, schema=dict.fromkeys(NAME_COLUMNS, pl.String), orient="row")


def tidy_frame(frame: pl.DataFrame) -> pl.DataFrame:
    """`tidy` for each row of a frame that has NAME_COLUMNS. Its other columns are kept."""
    distinct = frame.select(NAME_COLUMNS).unique()
    tidied = names_frame([tidy(row) for row in distinct.iter_rows()]).select(pl.all().name.prefix("tidy "))
    joined = frame.join(
        distinct.hstack(tidied), on=NAME_COLUMNS, how="left", nulls_equal=True, maintain_order="left"
    )
    return joined.drop(NAME_COLUMNS).rename({f"tidy {name}": name for name in NAME_COLUMNS})


def name_columns(sheet: Sheet) -> dict[str, str]:
    """The columns of a sheet that hold names: by rank, or else one `lineage`."""
    spellings = {rank: [rank, f"{rank}_name", f"tax_{rank}"] for rank in NAME_RANKS}
    spellings["kingdom"] += ["domain", "superkingdom"]
    # ORDER is a reserved word in databases.
    spellings["order"] += ["oorder"]
    found = {rank: column for rank, names in spellings.items() if (column := sheet.find(names))}
    if not found and (column := sheet.find(LINEAGE_COLUMN_NAMES)):
        found["lineage"] = column
    if found and (column := sheet.find(("bin_uri", "bin", "bold_bin"))):
        found["bin_uri"] = column
    return found


def require_names(sheet: Sheet) -> None:
    if not name_columns(sheet):
        raise DataError(
            f"{sheet.location} has no column of names among: {listed(sheet.columns, 30)}. "
            "Give a column for each rank, such as `order` and `family`, or one called `taxonomy`."
        )


def names_in(sheet: Sheet) -> pl.DataFrame:
    """NAME_COLUMNS for each row of a sheet; all null if it has no names."""
    columns = name_columns(sheet)
    if "lineage" in columns:
        return names_frame([parse_lineage(text or "") for text in sheet.frame[columns["lineage"]]])
    return tidy_frame(pl.DataFrame({name: sheet.text(columns.get(name)) for name in NAME_COLUMNS}))
