"""Reads: from FASTQ files or a read table to named clusters in each sample."""

import polars as pl

from traplake.assets.samples import sheet_codes
from traplake.lake.run import Run
from traplake.lake.schema import Table
from traplake.lake.step import step
from traplake.lake.tables import dna
from traplake.lake.tables.downloads import DOWNLOADS
from traplake.lake.tables.samples import SAMPLE_SHEET
from traplake.lake.tables.specimens import SPECIMENS
from traplake.sources.fastq_names import SUFFIXES


def _fastq(run: Run) -> list[str]:
    return run.files.below(run.study.inputs.reads, SUFFIXES)


def _library_inputs(run: Run) -> list[str | None]:
    inputs = run.study.inputs
    return [*_fastq(run), inputs.library_sheet, inputs.read_table, inputs.read_taxa]


@step(
    [dna.LIBRARIES, dna.LIBRARY_FILES, dna.IMPORTED_READS, dna.IMPORTED_TAXA],
    [SAMPLE_SHEET, DOWNLOADS],
    files=_library_inputs,
    settings=lambda study: (study.inputs.reads, bool(study.inputs.reference)),
    reads_inputs=True,
)
def libraries(run: Run) -> dict[Table, pl.DataFrame]:
    from traplake.dna.inputs import gather_libraries

    return gather_libraries(run, sheet_codes(run))


@step(
    [dna.ADDED_TAXA],
    files=lambda run: [run.study.inputs.spike_ins, run.study.inputs.mock],
    settings=lambda study: (study.inputs.spike_ins, study.inputs.mock),
    reads_inputs=True,
)
def added_taxa(run: Run) -> pl.DataFrame:
    from traplake.sources.spike_ins import read_added_taxa

    given = {"spike_in": run.study.inputs.spike_ins, "mock": run.study.inputs.mock}
    lists = [
        read_added_taxa(run.locate(uri)).with_columns(role=pl.lit(role)) for role, uri in given.items() if uri
    ]
    return pl.concat(lists) if lists else dna.ADDED_TAXA.empty()


@step(
    [dna.REFERENCE_SETS],
    [SPECIMENS],
    files=lambda run: [run.study.inputs.reference, run.study.inputs.reference_taxa],
    settings=lambda study: bool(study.inputs.reads or study.inputs.read_table),
    reads_inputs=True,
)
def reference_sets(run: Run) -> pl.DataFrame:
    from traplake.dna.reference_sets import index_references

    return index_references(run)


@step(
    [dna.RAW_VARIANTS, dna.RAW_READS, dna.LIBRARY_RESULTS, dna.READ_LOSSES],
    [dna.LIBRARIES, dna.LIBRARY_FILES, dna.IMPORTED_READS, dna.IMPORTED_TAXA],
    files=_fastq,
    settings=lambda study: study.settings.dna.primers,
)
def raw_reads(run: Run) -> dict[Table, pl.DataFrame]:
    from traplake.dna.raw_reads import gather_reads

    return gather_reads(run)


@step(
    [
        dna.VARIANTS,
        dna.VARIANT_READS,
        dna.REMOVED_READS,
        dna.VARIANT_TAXA,
        dna.CLUSTER_READS,
        dna.DNA_STATUS,
        dna.MOCK_READS,
    ],
    [
        dna.LIBRARIES,
        dna.LIBRARY_RESULTS,
        dna.RAW_VARIANTS,
        dna.RAW_READS,
        dna.IMPORTED_TAXA,
        dna.ADDED_TAXA,
        dna.REFERENCE_SETS,
        SPECIMENS,
    ],
    settings=lambda study: study.settings.dna,
)
def variants(run: Run) -> dict[Table, pl.DataFrame]:
    from traplake.dna.results import count_reads

    return count_reads(run)
