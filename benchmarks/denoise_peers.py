"""What the denoising benchmarks share: simulated libraries with known truth, and the peers' chains."""

import gzip
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.common import data_folder
from traplake.lake.executor import core_count
from traplake.simulate.reads import PRIMERS, Protocol, amplicon, write_library
from traplake.sources.fasta import read_fasta, reverse_complement

HAPLOTYPES, PAIRS, SIGMA, CHIMERAS = 300, 200_000, 2, 0.03


def simulate(folder: Path, libraries: int, seed: int) -> pl.DataFrame:
    """Write libraries into `folder/reads`, unless they are there; return their true variants.

    Each draws its own haplotypes, half from the Finnish barcodes and half from real Malaise variants,
    which hold many close relatives. Every haplotype with at least one read counts as true.
    """
    if not (truth := folder / "truth.parquet").exists():
        barcodes = data_folder() / "barcodes"
        finnish = pl.read_csv(barcodes / "finbol37k.tsv.gz", separator="\t")["sequence"]
        malaise = (sequence for _, sequence in read_fasta(str(barcodes / "malaise_variants.fasta.gz")))
        pools = [
            sorted({s for s in pool if set(s) <= set("ACGT")}) for pool in (map(amplicon, finnish), malaise)
        ]
        protocol = Protocol(qualities=(_qualities(1), _qualities(2)), chimera_share=CHIMERAS)
        rng, parts = np.random.default_rng(seed), []
        for number in range(libraries):
            drawn = {
                pool[at] for pool in pools for at in rng.choice(len(pool), HAPLOTYPES // 2, replace=False)
            }
            haplotypes, shares = sorted(drawn), rng.lognormal(0, SIGMA, len(drawn))
            files = [folder / "reads" / f"S{number}_R{mate}.fastq.gz" for mate in (1, 2)]
            reads = write_library(*files, haplotypes, shares, PAIRS, seed * 1000 + number, protocol)
            parts.append(pl.DataFrame({"sample": f"S{number}", "sequence": haplotypes, "true_reads": reads}))
        pl.concat(parts).filter(pl.col("true_reads") > 0).write_parquet(truth)
    return pl.read_parquet(truth)


def _qualities(mate: int) -> np.ndarray:
    rows = []
    for path in sorted((data_folder() / "lifeplan-reads/reads/run1").glob(f"G*.R{mate}.fastq.gz")):
        rows += [
            line[:250] for line in gzip.decompress(path.read_bytes()).split(b"\n")[3::4] if len(line) >= 250
        ]
    return np.frombuffer(b"".join(rows), np.uint8).reshape(-1, 250) - 33


def vsearch_chain(pairs: dict[str, tuple[Path, Path]], out: Path, primers=PRIMERS) -> list[str]:
    """A command that merges, cuts primers, filters, dereplicates, denoises and removes chimeras."""
    out.mkdir(parents=True, exist_ok=True)
    vsearch, cores = "vsearch --quiet", core_count()
    lines = [f"cd {shlex.quote(str(out))}", ": > filtered.fasta"]
    for name, files in pairs.items():
        first, second = (shlex.quote(str(path)) for path in files)
        lines += [
            f"{vsearch} --threads {cores} --fastq_mergepairs {first} --reverse {second} "
            "--fastqout merged.fastq",
            f"{shlex.quote(sys.executable)} -m cutadapt --quiet -j {cores} --revcomp --discard-untrimmed "
            f"-g {primers[0]}...{reverse_complement(primers[1])} -o cut.fastq merged.fastq",
            f"{vsearch} --fastq_filter cut.fastq --fastq_maxee 1 --fastq_minlen 60 --fasta_width 0 "
            f"--relabel r --sample {name} --fastaout - >> filtered.fasta",
        ]
    lines += [
        f"{vsearch} --derep_fulllength filtered.fasta --sizeout --relabel u --output unique.fasta",
        f"{vsearch} --threads {cores} --cluster_unoise unique.fasta --minsize 4 --centroids denoised.fasta",
        f"{vsearch} --uchime3_denovo denoised.fasta --nonchimeras variants.fasta",
    ]
    return ["bash", "-ec", "exec 2>/dev/null\n" + "\n".join(lines)]


def vsearch_table(out: Path, identity: float | None) -> pl.DataFrame:
    """The chain's filtered reads mapped to its variants: exactly, or at an identity."""
    search = (
        ["--usearch_global", "filtered.fasta", "--id", str(identity)]
        if identity
        else ["--search_exact", "filtered.fasta"]
    )
    subprocess.run(
        ["vsearch", "--quiet", *search, "--db", "variants.fasta", "--otutabout", "table.tsv"],
        cwd=out,
        check=True,
    )
    return read_result(out)


def read_result(out: Path) -> pl.DataFrame:
    """`sample`, `sequence` and `read_count` from a folder's variants.fasta and table.tsv."""
    return read_table(out / "table.tsv", out / "variants.fasta")


def read_table(table: Path, fasta: Path) -> pl.DataFrame:
    sequences = {header.split(";")[0]: sequence for header, sequence in read_fasta(str(fasta))}
    wide = pl.read_csv(table, separator="\t", infer_schema=False)
    long = wide.unpivot(index=wide.columns[0], variable_name="sample", value_name="read_count")
    long = long.select(
        "sample", pl.col("read_count").cast(pl.Int64), sequence=pl.nth(0).replace_strict(sequences)
    )
    return long.filter(pl.col("read_count") > 0)


def pairs_in(folder: Path) -> dict[str, tuple[Path, Path]]:
    firsts = sorted(folder.rglob("*R1*.fastq.gz"))
    return {
        f"S{at}": (path, path.with_name("R2".join(path.name.rsplit("R1", 1))))
        for at, path in enumerate(firsts)
    }
