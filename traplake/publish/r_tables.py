"""Tables for R's vegan and phyloseq, with a script that loads them."""

import csv
import json
from pathlib import Path

import polars as pl

from traplake.lake.files import write_bytes, written_aside
from traplake.publish.formats import Request, require_free
from traplake.publish.long_table import as_plain_text, save_csv
from traplake.publish.results import Matrix, load_results

_READER = """\
# Load with: source("path/to/this/file.R", chdir = TRUE)
# Codes and names stay text: 007 is not 7, and a sample may be called NA.
read_table <- function(file, convert = TRUE) {
  plain <- function(text) sub("^'(\\\\s*[=+@-])", "\\\\1", text)
  table <- read.csv(file, colClasses = "character", na.strings = "", check.names = FALSE, encoding = "UTF-8")
  table[] <- lapply(table, plain)
  dimnames(table) <- list(table[[1]], plain(names(table)))
  table <- table[-1]
  if (convert) table[] <- lapply(table, type.convert, as.is = TRUE, na.strings = "")
  table
}
"""
_LOADERS = {
    "vegan": """
community <- as.matrix(read_table({community}))  # samples in rows
samples <- read_table({samples})  # in the same order; trap_days is the effort
taxa <- read_table({taxa}, convert = FALSE)
""",
    "phyloseq": """
physeq <- phyloseq::phyloseq(
  phyloseq::otu_table(as.matrix(read_table({otu_table})), taxa_are_rows = FALSE),
  phyloseq::sample_data(read_table({sample_data})),
  phyloseq::tax_table(as.matrix(read_table({tax_table}, convert = FALSE)))
)
""",
}


def write_vegan(request: Request) -> None:
    _write(request, "vegan", ("community", "samples", "taxa"))


def write_phyloseq(request: Request) -> None:
    _write(request, "phyloseq", ("otu_table", "sample_data", "tax_table"))


def _write(request: Request, package: str, tables: tuple[str, str, str]) -> None:
    results = load_results(request)
    matrix = results.filled_matrix()
    paths = _paths(request.out, [*(f"{t}.csv" for t in tables), "missing_samples.csv", "about.txt", "load.R"])
    for path in paths:
        require_free(request.study, path)
    counts, samples, taxa, missing, about, script = paths
    _save_matrix(matrix, counts)
    save_csv(matrix.samples, samples)
    save_csv(matrix.taxa, taxa)
    save_csv(matrix.missing, missing)
    write_bytes(about, results.about_text(matrix=True).encode())
    files = {table: _r_string(path.name) for table, path in zip(tables, paths, strict=False)}
    write_bytes(script, (_READER + _LOADERS[package].format(**files)).encode())
    request.say(f"In R: source({_r_string(script.as_posix())}, chdir = TRUE)")


def _r_string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _paths(out: Path, names: list[str]) -> list[Path]:
    """Files in the folder `out`; or, if `out` is a .csv, the matrix there and the others beside it."""
    if out.suffix.lower() == ".csv":
        return [out, *(out.with_name(f"{out.stem}_{name}") for name in names[1:])]
    return [out / name for name in names]


def _save_matrix(matrix: Matrix, target: Path) -> None:
    taxa = matrix.taxa.select(as_plain_text(pl.col("taxon"))).to_series()
    codes = matrix.samples.select(as_plain_text(pl.col("sample_code"))).to_series()
    with written_aside(target) as path, path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["sample_code", *taxa])
        writer.writerows([code, *row] for code, row in zip(codes, matrix.dense_rows(), strict=True))
