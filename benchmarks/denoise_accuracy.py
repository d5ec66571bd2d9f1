"""Precision and recall of exact variants on simulated libraries, beside VSEARCH and DADA2.

DADA2 takes minutes, so its result is kept; remove benchmarks/work/denoise-accuracy to repeat it.
"""

import shutil
import subprocess
from pathlib import Path

import polars as pl

import traplake
from benchmarks.common import TRAPLAKE, print_table, work_folder
from benchmarks.denoise_peers import pairs_in, read_result, simulate, vsearch_chain, vsearch_table

KEY = ["sample", "sequence"]


def dada2(folder: Path) -> pl.DataFrame:
    if not (table := folder / "dada2" / "seqtab.csv").exists():
        table.parent.mkdir(exist_ok=True)
        subprocess.run(
            ["Rscript", Path(__file__).with_name("denoise_dada2.R"), folder / "reads", table.parent],
            check=True,
        )
    wide = pl.read_csv(table)
    long = wide.rename({wide.columns[0]: "sample"}).unpivot(index="sample", variable_name="sequence")
    return long.filter(pl.col("value") > 0)


def vsearch(folder: Path) -> pl.DataFrame:
    if (folder / "vsearch" / "table.tsv").exists():
        return read_result(folder / "vsearch")
    subprocess.run(vsearch_chain(pairs_in(folder / "reads"), folder / "vsearch"), check=True)
    return vsearch_table(folder / "vsearch", None)


def main() -> None:
    folder = work_folder("denoise-accuracy")
    truth = simulate(folder, libraries=2, seed=0)
    subprocess.run([*TRAPLAKE, "denoise", folder / "reads", "--out", folder / "traplake"], check=True)
    shutil.rmtree(study := folder / "study", ignore_errors=True)
    subprocess.run([*TRAPLAKE, "init", study, "--reads", folder / "reads"], check=True)
    subprocess.run([*TRAPLAKE, "run", study], check=True)
    lake = traplake.open(study)
    found = {
        "traplake denoise": read_result(folder / "traplake"),
        "traplake run (cleaned)": lake.sql(
            "SELECT sample_code AS sample, sequence FROM variant_reads JOIN variants USING (variant_id)"
        ),
        "cutadapt + VSEARCH": vsearch(folder),
        "DADA2": dada2(folder),
    }
    rows = []
    for tool, variants in found.items():
        right = len(variants.join(truth, on=KEY))
        rows.append([tool, len(variants), right, f"{right / len(variants):.3f}", f"{right / len(truth):.3f}"])
    print(f"{len(truth)} true variants")
    print_table(["Tool", "Variants", "True", "Precision", "Recall"], rows)
    removed = lake.sql(
        "SELECT sample_code AS sample, sequence, reason "
        "FROM removed_reads JOIN raw_variants USING (variant_id)"
    )
    print_table(
        ["Cleaning", "True variants lost"], removed.join(truth, on=KEY)["reason"].value_counts().rows()
    )


if __name__ == "__main__":
    main()
