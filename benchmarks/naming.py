"""Naming against the Finnish barcodes: speed beside VSEARCH, and families named beside SINTAX.

    python -m benchmarks.naming [accuracy] [speed] [large]     all by default

Species are dealt into ten folds. A fold's barcodes are queries against all the others, so no query's
species is in the reference. Thresholds were chosen on fold 0; the figures come from fold 1.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.common import data_folder, print_table, timed, work_folder
from traplake.dna.alignment import DNA
from traplake.dna.index import Index
from traplake.dna.naming import Namer
from traplake.dna.protein import read_proteins
from traplake.lake.executor import core_count, execute
from traplake.lake.store import Lake
from traplake.sources.fasta import fasta_text, read_fasta
from traplake.sources.references import read_reference

RANKS = ("class", "order", "family", "genus", "species")
QUERIES, LARGE = 2000, 2_000_000


def barcodes() -> pl.DataFrame:
    table = pl.read_csv(data_folder() / "barcodes/finbol37k.tsv.gz", separator="\t")
    names = {r: pl.when(pl.col(f"{r}_node") >= 0).then(pl.format(f"{r}{{}}", f"{r}_node")) for r in RANKS}
    lineage = pl.concat_str(
        [f"{rank[0]}:" + pl.col(rank) for rank in RANKS], separator=",", ignore_nulls=True
    )
    return table.with_columns(**names).with_columns(
        header=pl.format("r{};tax=p:Arthropoda,{};", "ref_index", lineage),
        amplicon=pl.col("sequence").str.slice(240),
    )


def write(path: Path, records: pl.DataFrame, column: str) -> Path:
    path.write_text(fasta_text(records.select("header", column).rows()))
    return path


def name(reference: Path, queries: Path, store: Path | None = None) -> pl.DataFrame:
    """What a run does: build the index or load it, then name on all cores."""
    if not (index := store and Index.load(Lake(str(store)), "index")):
        index = Index.build(read_reference(str(reference)))
        if store:
            index.save(Lake(str(store)), "index")
    namer, sequences = Namer({"reference": index}), [sequence for _, sequence in read_fasta(str(queries))]
    calls = [(DNA.matrix(sequences[at : at + 1000]),) for at in range(0, len(sequences), 1000)]
    return pl.concat(frame for _, frame in sorted(execute(namer.name, calls), key=lambda done: done[0]))


def held_out(folder: Path, rank: str, fold: int) -> tuple[Path, Path, pl.DataFrame]:
    table = barcodes()
    out = (pl.col(f"{rank}_node") >= 0) & (pl.col(f"{rank}_node") % 10 == fold)
    queries = table.filter(out, pl.col("species").is_not_null(), pl.col("family").is_not_null())
    queries = queries.sample(min(QUERIES, len(queries)), seed=0)
    files = (
        write(folder / "reference.fasta", table.filter(~out), "sequence"),
        write(folder / "queries.fasta", queries, "amplicon"),
    )
    return *files, queries


def accuracy(folder: Path, fold: int = 1) -> None:
    def row(tool: str, given: pl.Series, truth: pl.Series) -> list[object]:
        right, named = (given == truth).sum(), given.count()
        return [tool, len(truth), named, right, f"{1 - right / max(1, named):.2%}"]

    reference, queries, truth = held_out(folder, "species", fold)
    ours = name(reference, queries)
    rows = [row(f"traplake, {rank}", ours[rank], truth[rank]) for rank in ("order", "family")]
    rows.append(
        row(
            "traplake, genus",
            *(frame["genus"].filter(truth["genus"].is_not_null()) for frame in (ours, truth)),
        )
    )
    if not (result := folder / f"sintax-{fold}.tsv").exists():
        command = ["--sintax", queries, "--db", reference, "--randseed", "1", "--tabbedout", result]
        subprocess.run(["vsearch", "--quiet", *command], check=True)
    found = pl.DataFrame(
        [line.split("\t")[:2] for line in result.read_text().splitlines()], ["header", "names"], orient="row"
    )
    found = truth.join(found, on="header").with_columns(
        given=pl.col("names").str.extract(r"f:(\w+)"),
        sure=pl.col("names").str.extract(r"f:\w+\(([\d.]+)").cast(float),
    )
    by_cutoff = [
        row(
            f"SINTAX, family, cutoff {cutoff:.2f}",
            found["given"].set((found["sure"] < cutoff).fill_null(True), None),
            found["family"],
        )
        for cutoff in np.arange(101) / 100
    ]
    for error in (1 - rows[1][3] / rows[1][2], 0.02):
        rows.append(
            next((each for each in by_cutoff if 1 - each[3] / max(1, each[2]) <= error), by_cutoff[-1])
        )
    reference, queries, truth = held_out(folder, "family", fold)
    rows.append(
        row(
            "traplake, family, with the whole family left out",
            name(reference, queries)["family"],
            truth["family"],
        )
    )
    print_table(["Tool and rank", "Queries", "Named", "Right", "Wrong of those named"], rows)
    proteins = pl.concat(
        read_proteins(part.to_list())
        for part in barcodes().sample(10_000, seed=0).select("amplicon").to_series().reshape((10, -1))
    )
    print_table(
        ["Arthropod barcodes whose protein resembles", "Count"],
        proteins["resembles"].value_counts(sort=True).rows(),
    )


def speed(folder: Path) -> None:
    variants = list(read_fasta(str(data_folder() / "barcodes/malaise_variants.fasta.gz")))
    (queries := folder / "variants.fasta").write_text(fasta_text(variants))
    reference = write(folder / "finbol.fasta", barcodes(), "sequence")
    ours = [sys.executable, "-m", "benchmarks.naming", "name", reference, queries]
    peer = ["vsearch", "--quiet", "--threads", core_count(), "--usearch_global", queries, "--db", reference]
    timings = {
        "traplake, index built before": timed([*ours, folder / "finbol"], 2),
        "traplake, building the index": timed(ours),
        "vsearch --usearch_global --id 0.8": timed(
            [*peer, "--id", "0.8", "--blast6out", folder / "hits.tsv"]
        ),
    }
    print_table(
        [f"{len(variants):,} variants", "Seconds"], [[tool, t.seconds] for tool, t in timings.items()]
    )


def large(folder: Path) -> None:
    """Real barcodes, each with relatives in which 40 third positions are drawn anew."""
    table, rng = barcodes(), np.random.default_rng(0)
    bases = np.frombuffer(table["sequence"].str.join("").item().encode(), np.uint8).reshape(len(table), -1)
    reference, truth = folder / "large.fasta", []
    with reference.open("w") as file:
        for copy in range(-(-LARGE // len(table))):
            relatives = bases.copy()
            places = 3 * rng.integers(1, 219, (len(bases), 40))
            np.put_along_axis(
                relatives, places, rng.choice(np.frombuffer(b"AATTCG", np.uint8), places.shape), 1
            )
            records = [
                (f"{header[:-1]}x{copy};", row.tobytes().decode())
                for header, row in zip(table["header"], relatives, strict=True)
            ]
            file.write(fasta_text(records))
            truth += records[copy::1000]
    (queries := folder / "large-queries.fasta").write_text(fasta_text((h, s[240:]) for h, s in truth))
    command = [sys.executable, "-m", "benchmarks.naming", "name", reference, queries, folder / "large"]
    Lake(str(folder / "large")).remove(["index/lineages.parquet"])
    rows = [[what, *vars(timed(command)).values()] for what in ("Building the index, and naming", "Naming")]
    print_table([f"{(copy + 1) * len(table):,} barcodes, {len(truth):,} queries", "Seconds", "Peak GB"], rows)
    exact = (name(reference, queries, folder / "large")["identity"] == 1).mean()
    print(f"Queries that found their own barcode: {exact:.1%}")
    reference.unlink()


if __name__ == "__main__":
    if sys.argv[1:2] == ["name"]:
        name(*map(Path, sys.argv[2:]))
    else:
        for part in sys.argv[1:] or ("accuracy", "speed", "large"):
            {"accuracy": accuracy, "speed": speed, "large": large}[part](work_folder("naming"))
