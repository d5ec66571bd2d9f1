"""Denoising a folder of FASTQ files without a study."""

from pathlib import Path

import polars as pl

from traplake.dna.library import CANDIDATES, denoise_library
from traplake.dna.pooling import Pooled, lanes_of, pool
from traplake.dna.primers import Primers
from traplake.errors import DataError, Problem
from traplake.lake import files
from traplake.lake.executor import execute
from traplake.progress import track
from traplake.sources.codes import SampleCodes
from traplake.sources.fasta import fasta_text
from traplake.sources.fastq_names import find_libraries
from traplake.sources.libraries import identify


def denoise_folder(folder: str, primers: Primers | None, out: str) -> list[Problem]:
    """Write variants.fasta, table.tsv, library_table.tsv and libraries.tsv."""
    folder = folder if files.is_url(folder) else Path(folder).as_posix()
    libraries, problems = find_libraries(
        {folder: [files.join(folder, name) for name in files.list_files(folder)]}
    )
    if not libraries:
        return problems
    identify(libraries, SampleCodes([]))
    samples = {library.name: library.sample_code or library.name for library in libraries}
    failed = {library.name: library.problem for library in libraries if library.problem}
    readable = [library for library in libraries if not library.problem]
    calls = [(*lanes_of(library.files), primers) for library in readable]
    frames, notes = [pl.DataFrame(schema={**CANDIDATES, "library": pl.String})], {}
    for at, outcome in track(execute(denoise_library, calls), "denoising", len(calls)):
        name = readable[at].name
        if isinstance(outcome, DataError):
            failed[name] = str(outcome)
        else:
            frames.append(outcome[0].with_columns(library=pl.lit(name)))
            notes[name] = outcome[1]
    pooled = pool(pl.concat(frames).lazy(), samples, notes, failed)
    problems += [Problem("error", message) for _, message in sorted(failed.items())]
    problems += pooled.warnings([library.name for library in libraries if library.control])
    if pooled.reads.is_empty() and not failed:
        problems.append(Problem("error", f"No library in {folder} has usable reads."))
    _write(pooled, samples, {samples[name] for name in failed}, out)
    return problems


def _write(pooled: Pooled, samples: dict[str, str], incomplete: set[str], out: str) -> None:
    sample = pl.col("library").replace_strict(samples, return_dtype=pl.String).alias("sample")
    reads = pooled.reads.with_columns(sample).filter(~pl.col("sample").is_in(incomplete))
    sizes = reads.group_by("variant_id").agg(pl.col("read_count").sum())
    variants = pooled.variants.join(sizes, on="variant_id").sort(-pl.col("read_count"), "variant_id")
    files.write_bytes(
        files.join(out, "variants.fasta"),
        fasta_text(variants.select("variant_id", "sequence").rows()).encode(),
    )

    def write(name: str, frame: pl.DataFrame) -> None:
        with files.written_aside(files.join(out, name)) as path:
            frame.write_csv(path, separator="\t")

    # A sample without reads gets no column, since zeros would say that its taxa are absent.
    for name, by in (("table.tsv", "sample"), ("library_table.tsv", "library")):
        wide = reads.pivot(
            by, index="variant_id", values="read_count", aggregate_function="sum", sort_columns=True
        )
        write(
            name,
            variants.select("variant_id").join(wide, on="variant_id", maintain_order="left").fill_null(0),
        )
    losses = pooled.losses.pivot("reason", index="library", values="read_count", sort_columns=True)
    results = pooled.results.join(losses, on="library", how="left").insert_column(1, sample)
    write(
        "libraries.tsv",
        results.with_columns(pl.col(losses.columns[1:]).fill_null(0 * pl.col("raw_reads"))).sort("library"),
    )
