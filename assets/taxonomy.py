"""The one taxonomy that every table's names resolve to."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

import polars as pl

from traplake.errors import DataError, Problem
from traplake.lake.run import Notes, Run, Task
from traplake.lake.schema import Table
from traplake.lake.step import step
from traplake.lake.tables.dna import CLUSTER_READS, VARIANT_TAXA
from traplake.lake.tables.samples import GIVEN_COUNTS, SORTED_COUNTS
from traplake.lake.tables.specimens import BOLD_RANKS, SPECIMENS, TAXA, TAXON_LINEAGES, TAXON_NAMES
from traplake.lake.tables.vision import ANNOTATIONS
from traplake.settings.downloads import CHECKLISTS
from traplake.sources.codes import listed

if TYPE_CHECKING:
    from traplake.taxonomy.tree import Taxonomy


def _checklist_uris(run: Run, name: str) -> list[str]:
    given = getattr(run.settings.taxonomy, name)
    if not given and name in run.settings.downloads.checklists:
        given = CHECKLISTS[name]
    found = run.files.below([given])
    if found in ([], [given]):
        return found
    if dumps := [uri for uri in found if uri.lower().endswith(("nodes.dmp", "names.dmp"))]:
        return [uri for uri in dumps if not uri.lower().endswith("delnodes.dmp")]
    if tables := [uri for uri in found if uri.lower().endswith(("taxon.csv", "taxon.txt", "taxa.txt"))]:
        return tables[:1]
    raise DataError(f"{given} holds no checklist. Set taxonomy.{name} to the archive.")


def checklist_files(run: Run) -> list[str]:
    return [uri for name in CHECKLISTS for uri in _checklist_uris(run, name)]


def _read_checklist(locations: list[str], name: str) -> tuple[pl.DataFrame, Notes]:
    from traplake.taxonomy.checklists import read_dyntaxa, read_ncbi

    return read_ncbi(locations) if name == "ncbi" else read_dyntaxa(locations[0]), {}


def study_taxonomy(run: Run, tables: Sequence[Table], names: Collection[str]) -> Taxonomy:
    """For a step that needs these tables, `checklist_files` and the [taxonomy] settings."""
    from traplake.taxonomy.tree import Taxonomy

    checklists = {}
    for name in CHECKLISTS:
        uris = _checklist_uris(run, name)
        tasks = [Task(name, None, tuple(uris))] if uris else []
        for result in run.per_file(name, _read_checklist, tasks, name, key=1).done:
            checklists[name] = result.frame()
            if checklists[name].is_empty():
                run.problems.append(Problem("warning", f"{uris[0]} names no arthropods, and adds nothing."))
    parts = [TAXON_LINEAGES.conform(run.scan(table)).select(BOLD_RANKS).unique() for table in tables]
    small_moths = run.settings.taxonomy.microlepidoptera
    return Taxonomy(pl.concat(parts).collect(), names, **checklists, microlepidoptera=small_moths)


@step(
    [TAXA, TAXON_LINEAGES, TAXON_NAMES],
    [SPECIMENS, VARIANT_TAXA, CLUSTER_READS, ANNOTATIONS, GIVEN_COUNTS, SORTED_COUNTS],
    files=checklist_files,
    settings=lambda study: study.settings.taxonomy,
)
def taxa(run: Run) -> dict[Table, pl.DataFrame]:
    labels = [run.scan(table).select("taxon") for table in (ANNOTATIONS, GIVEN_COUNTS, SORTED_COUNTS)]
    labels.append(run.scan(ANNOTATIONS).select(taxon=pl.col("tentative_taxa").explode()))
    names = pl.concat(labels).unique().drop_nulls().collect().to_series().to_list()
    taxonomy = study_taxonomy(run, [SPECIMENS, VARIANT_TAXA, CLUSTER_READS], names)
    resolved = taxonomy.names()
    if len(homonyms := resolved.filter(status="ambiguous")):
        message = (
            f"In `taxa`, names of several taxa stand for their common ancestor: {listed(homonyms['name'])}."
        )
        run.problems.append(Problem("note", message))
    return {TAXA: taxonomy.taxa(), TAXON_LINEAGES: taxonomy.lineages(), TAXON_NAMES: resolved}
