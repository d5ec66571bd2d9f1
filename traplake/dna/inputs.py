"""A study's libraries, and all else about reads that can be known without computing."""

import polars as pl

from traplake.errors import DataError, Problem
from traplake.lake.run import Run
from traplake.lake.schema import Table
from traplake.lake.tables.dna import IMPORTED_READS, IMPORTED_TAXA, LIBRARIES, LIBRARY_FILES
from traplake.sources import read_taxa
from traplake.sources.codes import SampleCodes, listed
from traplake.sources.fastq_names import Library, find_libraries
from traplake.sources.libraries import identify, usable, what_is_summed
from traplake.sources.library_sheet import apply_library_sheet
from traplake.sources.read_table import read_read_table

_NO_REFERENCE = (
    "There is no reference, so clusters are named only from the study's own specimens, if it has any. "
    "`traplake reference DIR --taxon Arthropoda --country NAME` makes one from BOLD."
)


def gather_libraries(run: Run, codes: SampleCodes) -> dict[Table, pl.DataFrame]:
    inputs = run.study.inputs
    fastq, run.problems = find_libraries({root: run.files.below([root]) for root in inputs.reads})
    columns, reads, otus = _imported(run, codes)
    if twice := {library.name for library in fastq} & {library.name for library in columns}:
        raise DataError(
            f"{listed(sorted(twice))}: both in {inputs.read_table} and as FASTQ. Give each library once."
        )
    identify([*fastq, *columns], codes)
    if inputs.library_sheet:
        run.problems += apply_library_sheet(run.locate(inputs.library_sheet), [*fastq, *columns], codes)
    fastq, fastq_problems = usable(fastq, "FASTQ files")
    columns, column_problems = usable(columns, f"Columns of {inputs.read_table}")
    run.problems += fastq_problems + column_problems
    if both := {each.sample_code for each in fastq} & {each.sample_code for each in columns} - {None}:
        raise DataError(
            f"{listed(sorted(map(str, both)))}: both in {inputs.read_table} and as FASTQ, "
            "so their animals would be counted twice. Give one of the two."
        )
    has_names = otus.select(
        pl.any_horizontal(pl.exclude("variant_id", "sequence").is_not_null().any())
    ).item()
    if (fastq or otus["sequence"].is_not_null().any()) and not (inputs.reference or has_names):
        run.problems.append(Problem("note", _NO_REFERENCE))
    elif columns and not has_names and otus["sequence"].is_null().all():
        message = f"{inputs.read_table} has no names or sequences, so all OTUs count. Give --read-taxa."
        run.problems.append(Problem("warning", message))
    if run.checking:
        from traplake.dna.inspection import inspect_reads

        run.problems += what_is_summed([*fastq, *columns]) + inspect_reads(run, fastq)
    rows = [
        {
            **vars(library),
            "library": library.name,
            "source": "fastq" if library.files or library.problem else "read_table",
        }
        for library in (*fastq, *columns)
    ]
    lanes = [
        {"library": each.name, "uri": uri, "mate_uri": mate} for each in fastq for uri, mate in each.files
    ]
    return {
        LIBRARIES: LIBRARIES.from_rows(rows),
        LIBRARY_FILES: LIBRARY_FILES.from_rows(lanes),
        IMPORTED_READS: reads.filter(pl.col("library").is_in([library.name for library in columns])),
        IMPORTED_TAXA: otus,
    }


def _imported(run: Run, codes: SampleCodes) -> tuple[list[Library], pl.DataFrame, pl.DataFrame]:
    inputs = run.study.inputs
    taxa = read_taxa.read_read_taxa(run.locate(inputs.read_taxa)) if inputs.read_taxa else None
    if not inputs.read_table:
        return [], IMPORTED_READS.empty(), IMPORTED_TAXA.empty() if taxa is None else taxa
    table = read_read_table(run.locate(inputs.read_table), codes)
    otus, problems = (
        (table.otus, []) if taxa is None else read_taxa.with_taxa(table.otus, taxa, str(inputs.read_taxa))
    )
    run.problems += table.problems + problems
    return table.libraries, table.reads, otus
