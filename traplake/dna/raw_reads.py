"""A study's variants and reads before cleaning: denoised from FASTQ, or imported."""

from collections import defaultdict

import polars as pl

from traplake.errors import Problem
from traplake.lake.run import Run, Task
from traplake.lake.schema import Table
from traplake.lake.tables import dna
from traplake.sources.codes import listed


def gather_reads(run: Run) -> dict[Table, pl.DataFrame]:
    libraries = run.read(dna.LIBRARIES)
    parts = [_imported(run, libraries.filter(source="read_table"))]
    if len(fastq := libraries.filter(source="fastq")):
        parts.append(_denoised(run, fastq))
    tables = {table: pl.concat(table.conform(part[table]) for part in parts) for table in parts[0]}
    # An imported variant that is named by its MD5 can be one that was also denoised here.
    return tables | {dna.RAW_VARIANTS: tables[dna.RAW_VARIANTS].unique("variant_id", keep="last")}


def _imported(run: Run, libraries: pl.DataFrame) -> dict[Table, pl.DataFrame]:
    reads = run.read(dna.IMPORTED_READS)
    totals = reads.group_by("library").agg(raw_reads=pl.col("read_count").sum())
    results = libraries.join(totals, on="library", how="left").with_columns(pl.col("raw_reads").fill_null(0))
    empty = pl.col("raw_reads") == 0
    results = results.with_columns(
        denoised_reads="raw_reads",
        status=pl.when(empty).then(pl.lit("empty")).otherwise(pl.lit("ok")),
        detail=pl.when(empty).then(pl.format("{} holds no reads.", "library")),
    )
    if len(names := results.filter(empty, pl.col("control").is_null())["library"].sort()):
        run.problems.append(Problem("warning", f"The read table has no reads for {listed(names)}."))
    return {
        dna.RAW_VARIANTS: run.read(dna.IMPORTED_TAXA).join(reads, on="variant_id", how="semi"),
        dna.RAW_READS: reads,
        dna.LIBRARY_RESULTS: results,
        dna.READ_LOSSES: dna.READ_LOSSES.empty(),
    }


def _denoised(run: Run, libraries: pl.DataFrame) -> dict[Table, pl.DataFrame]:
    from traplake.dna.library import CANDIDATES, VERSION, denoise_library
    from traplake.dna.pooling import lanes_of, pool
    from traplake.dna.primers import parse_primers

    primers = parse_primers(text) if (text := run.settings.dna.primers) else None
    files = defaultdict(list)
    for library, uri, mate in run.read(dna.LIBRARY_FILES).rows():
        files[library].append((uri, mate))
    readable = libraries.filter(pl.col("problem").is_null()).select("library", "sample_code")
    tasks = [Task(name, code, *lanes_of(files[name])) for name, code in readable.rows()]
    results = run.per_file("libraries", denoise_library, tasks, primers, key=(VERSION, primers))

    # Libraries whose files are equal share one stored result.
    owners = pl.DataFrame(
        [(str(result.path), result.task.name) for result in results.done], ["path", "library"], orient="row"
    ).cast(pl.String)
    candidates = pl.LazyFrame(schema={**CANDIDATES, "path": pl.String})
    if paths := owners["path"].unique().to_list():
        candidates = pl.scan_parquet(paths, glob=False, hive_partitioning=False, include_file_paths="path")
    samples = dict(libraries.select("library", pl.coalesce("sample_code", "library")).rows())
    failed = dict(libraries.drop_nulls("problem").select("library", "problem").rows())
    failed |= {task.name: message for task, message in results.failed.items()}
    notes = {result.task.name: result.notes() for result in results.done}
    file_name = pl.col("path").str.extract(r"(\w+)\.parquet$")
    candidates = (
        candidates.with_columns(file_name).join(owners.lazy().with_columns(file_name), on="path").drop("path")
    )
    pooled = pool(candidates, samples, notes, failed)
    run.problems += pooled.warnings(libraries.drop_nulls("control")["library"].to_list())
    copies = owners.filter(
        pl.col("library").is_in([name for name, note in notes.items() if note["raw_reads"]])
    )
    if len(repeated := copies.filter(pl.col("path").is_duplicated())["library"].sort()):
        message = (
            f"Some libraries' files are exact copies of each other: {listed(repeated)}. Remove the copies."
        )
        run.problems.append(Problem("warning", message))
    return {
        dna.RAW_VARIANTS: pooled.variants,
        dna.RAW_READS: pooled.reads,
        dna.LIBRARY_RESULTS: pooled.results,
        dna.READ_LOSSES: pooled.losses,
    }
