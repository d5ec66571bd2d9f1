"""A study's lineages and names as one tree.

A taxon is its whole lineage, so two that disagree on any ancestor stay apart. A lineage that only
lacks a rank takes it from the one fuller lineage that agrees with it.
"""

import hashlib
import itertools
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property

import polars as pl

from traplake.lake.tables.specimens import BOLD_RANKS, TAXA, TAXON_LINEAGES, TAXON_NAMES, TAXON_RANKS
from traplake.taxonomy.backbone import BACKBONE, MICROLEPIDOPTERA
from traplake.taxonomy.checklists import SCHEMA

Lineage = tuple[str | None, ...]
"""Names in the order of TAXON_RANKS, ending in the taxon's own."""

LEVEL = {rank: level for level, rank in enumerate(TAXON_RANKS)}
_MIDDLE = tuple(LEVEL[rank] for rank in ("suborder", "infraorder", "superfamily"))
_CLASS, _ORDER, _FAMILY, _GENUS = (LEVEL[rank] for rank in ("class", "order", "family", "genus"))
_CLASSES_OF_DYNTAXA = ("Insecta", "Collembola", "Diplura", "Protura", "Arachnida")


def trimmed(names: Sequence[str | None]) -> Lineage:
    end = len(names)
    while end and names[end - 1] is None:
        end -= 1
    return tuple(names[:end])


def common_ancestor(lineages: Iterable[Lineage]) -> Lineage:
    shared = []
    for names in zip(*lineages, strict=False):
        if len(set(names) - {None}) > 1:
            break
        shared.append(names[0] if None not in names else None)
    return trimmed(shared)


def _padded(lineage: Lineage) -> Lineage:
    return lineage + (None,) * (len(TAXON_RANKS) - len(lineage))


def _of(ranks: dict[str, str]) -> Lineage:
    return trimmed([ranks.get(rank) for rank in TAXON_RANKS])


def _by_name(checklist: pl.DataFrame | None, names: Collection[str]) -> dict[str, list[Lineage]]:
    found = defaultdict(list)
    if checklist is not None:
        for name, *lineage in checklist.select(*SCHEMA).filter(pl.col("name").is_in(list(names))).iter_rows():
            found[name].append(trimmed(lineage))
    return found


def _tidied(name: str) -> str:
    return " ".join(name.replace("_", " ").split()).capitalize()


class Taxonomy:
    def __init__(
        self,
        lineages: pl.DataFrame,
        names: Collection[str] = (),
        dyntaxa: pl.DataFrame | None = None,
        ncbi: pl.DataFrame | None = None,
        microlepidoptera: Collection[str] = (),
    ) -> None:
        """`lineages` has BOLD's ranks. `names` are bare, and are looked up if no lineage holds them."""
        self._given = lineages.select(BOLD_RANKS).unique().sort(pl.all())
        self._names, self._small_moths = sorted(set(names)), set(microlepidoptera)
        absent = (pl.lit(None).alias(rank) for rank in TAXON_RANKS if rank not in BOLD_RANKS)
        rows = [trimmed(row) for row in self._given.with_columns(absent).select(TAXON_RANKS).iter_rows()]
        held = {name for row in rows for name in row if name}
        unheld = {_tidied(name) for name in self._names if name not in held} - held
        self._dyntaxa, self._ncbi = _by_name(dyntaxa, held | unheld), _by_name(ncbi, held | unheld)
        self._looked_up = {
            name: [_of(BACKBONE[name])] if name in BACKBONE else self._dyntaxa[name] or self._ncbi[name]
            for name in unheld
        }
        # What a checklist says of a bare name yields to the study's own lineages, whose gaps it never fills.
        added = {lineage for found in self._looked_up.values() for lineage in found}
        filled = _filled(set(rows))
        filled |= _grafted(added - set(rows), filled.values())
        middles = self._middle_ranks(set(filled.values()))
        self._final = {given: self._with_middle(lineage, middles) for given, lineage in filled.items()}
        self._rows = [self._final[row] for row in rows]

    @cached_property
    def _ids(self) -> dict[Lineage, str]:
        taxa: set[Lineage] = set()
        for lineage in self._final.values():
            while lineage and lineage not in taxa:
                taxa.add(lineage)
                lineage = trimmed(lineage[:-1])
        return {t: f"{t[-1]}:{hashlib.sha256(repr(t).encode()).hexdigest()[:8]}" for t in taxa}

    @cached_property
    def _homonyms(self) -> dict[str, list[Lineage]]:
        found = defaultdict(list)
        for taxon in self._ids:
            found[_tidied(str(taxon[-1]))].append(taxon)
        return found

    def resolve(self, name: str) -> tuple[Lineage, str]:
        """A name's taxon and how sure that is: `ok`, `ambiguous` (their common ancestor) or `unknown`."""
        name = _tidied(name)
        found = {self._final[lineage] for lineage in self._looked_up.get(name, ())}
        if name != MICROLEPIDOPTERA:
            found = set(self._homonyms.get(name, found))
        # Traps catch arthropods, and some of their names are also those of plants or birds.
        found = {taxon for taxon in found if "Arthropoda" in taxon[:2]} or found
        if len(found) == 1:
            return found.pop(), "ok"
        return (common_ancestor(found), "ambiguous") if found else ((), "unknown")

    def taxa(self) -> pl.DataFrame:
        paths: dict[Lineage, list[str]] = {(): []}
        rows = []
        for taxon in sorted(self._ids, key=len):
            above = paths[trimmed(taxon[:-1])]
            paths[taxon] = [*above, self._ids[taxon]]
            own = (self._ids[taxon], above[-1] if above else None, TAXON_RANKS[len(taxon) - 1], len(taxon))
            rows.append((*own, taxon[-1], *_padded(taxon), "\0".join(paths[taxon])))
        frame = pl.DataFrame(rows, {**TAXA.schema, "lineage_ids": pl.String}, orient="row")
        return frame.with_columns(pl.col("lineage_ids").str.split("\0"))

    def lineages(self) -> pl.DataFrame:
        ids = pl.Series("taxon_id", [self._ids.get(lineage) for lineage in self._rows], pl.String)
        return TAXON_LINEAGES.conform(self._given.with_columns(ids))

    def names(self) -> pl.DataFrame:
        resolved = ((name, *self.resolve(name)) for name in self._names)
        rows = [(name, self._ids.get(taxon), status) for name, taxon, status in resolved]
        return pl.DataFrame(rows, TAXON_NAMES.schema, orient="row")

    def _middle_ranks(self, lineages: Iterable[Lineage]) -> dict[Lineage, Lineage]:
        """Suborder, infraorder and superfamily for each family, so that all its genera share them."""
        votes: dict[Lineage, Counter[tuple[bool, Lineage]]] = defaultdict(Counter)
        for names in {_padded(lineage[: _GENUS + 1]) for lineage in lineages if self._dyntaxa}:
            for level in (_FAMILY, _GENUS) if names[_CLASS] in _CLASSES_OF_DYNTAXA else ():
                if not (match := _match(self._dyntaxa, names, level)):
                    continue
                middle = tuple(match[at] for at in _MIDDLE)
                agrees = names[_FAMILY] in (None, match[_FAMILY]) or level == _FAMILY
                if not agrees:
                    if other := _match(self._ncbi, names, _FAMILY) or _match(self._ncbi, names, _GENUS):
                        middle = tuple(match[at] and (other[at] or match[at]) for at in _MIDDLE)
                    elif match[_ORDER] != names[_ORDER]:
                        continue
                if any(middle):
                    votes[_family_of(names)][agrees, middle] += 1
        return {
            family: max(counts, key=lambda vote: (vote[0], counts[vote], repr(vote)))[1]
            for family, counts in votes.items()
        }

    def _with_middle(self, lineage: Lineage, middles: dict[Lineage, Lineage]) -> Lineage:
        names = list(_padded(lineage))
        for level, name in zip(_MIDDLE, middles.get(_family_of(tuple(names)), ()), strict=False):
            names[level] = name
        if names[LEVEL["superfamily"]] in self._small_moths and names[_ORDER] == "Lepidoptera":
            names[LEVEL["informal_group"]] = MICROLEPIDOPTERA
        return trimmed(names)


def _family_of(names: Lineage) -> Lineage:
    return (*names[: _ORDER + 1], names[_FAMILY], None if names[_FAMILY] else names[_GENUS])


def _match(checklist: dict[str, list[Lineage]], names: Lineage, level: int) -> Lineage | None:
    """The checklist's one taxon of this name and rank within the class, or the one in the same family."""
    found = {_padded(t) for t in checklist.get(names[level] or "", ()) if len(t) == level + 1}
    found = {taxon for taxon in found if taxon[_CLASS] == names[_CLASS]}
    found = {taxon for taxon in found if taxon[_FAMILY] == names[_FAMILY]} or found
    return found.pop() if len(found) == 1 else None


def _agrees(fuller: Lineage, lineage: Lineage) -> bool:
    return all(name in (None, other) for name, other in zip(lineage, fuller, strict=True))


def _filled(lineages: set[Lineage]) -> dict[Lineage, Lineage]:
    """Each lineage with its gaps filled, from the kingdom down."""
    filled: dict[Lineage, Lineage] = {(): ()}
    for level in range(len(TAXON_RANKS)):
        spellings = defaultdict(list)
        for start in {
            lineage[: level + 1] for lineage in lineages if len(lineage) > level and lineage[level]
        }:
            above = filled[trimmed(start[:-1])]
            spellings[(*above, *[None] * (level - len(above)), start[-1])].append(start)
        known: dict[str | None, list[Lineage]] = defaultdict(list)
        for taxon in sorted(spellings, key=lambda taxon: taxon.count(None)):
            usual = _of(BACKBONE[str(taxon[-1])]) if taxon[-1] in BACKBONE else ()
            complete = (
                usual
                if len(usual) == len(taxon) and _agrees(usual, taxon) and usual[-1] == taxon[-1]
                else taxon
            )
            fuller = [other for other in known[taxon[-1]] if _agrees(other, complete)]
            if not fuller:
                known[taxon[-1]].append(complete)
            filled |= dict.fromkeys(spellings[taxon], fuller[0] if len(fuller) == 1 else complete)
    return {lineage: filled[lineage] for lineage in lineages}


def _grafted(added: Iterable[Lineage], study: Iterable[Lineage]) -> dict[Lineage, Lineage]:
    """A checklist's lineages, each below the study's own taxon of the same family, order or class."""
    levels, own = (_CLASS, _ORDER, _FAMILY), defaultdict(set)
    for lineage in {lineage[: _FAMILY + 1] for lineage in study}:
        for level in levels:
            if len(lineage) > level and lineage[level]:
                own[level, lineage[level]].add(lineage[: level + 1])
    grafted = {lineage: lineage for lineage in added}
    for lineage, level in itertools.product(list(grafted), levels):
        if len(lineage) > level and len(stocks := own[level, lineage[level]]) == 1:
            grafted[lineage] = next(iter(stocks)) + lineage[level + 1 :]
    return grafted
