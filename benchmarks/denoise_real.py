"""Real libraries: agreement with the canopy study's own result, and reads kept beside cutadapt + VSEARCH."""

import shutil
import subprocess

import polars as pl

import traplake
from benchmarks.common import TRAPLAKE, data_folder, print_table, work_folder
from benchmarks.denoise_peers import pairs_in, read_result, read_table, vsearch_chain, vsearch_table

CANOPY_PRIMERS = "CCNGAYATRGCNTTYCCNCG,TANACYTCNGGRTGNCCRAARAAYCA"


def canopy() -> None:
    data, folder = data_folder() / "canopy-reads", work_folder("denoise-real")
    theirs = read_table(data / "expected/9_mbc_final_readsmap.tsv", data / "expected/9_mbc_final.fasta")
    shutil.rmtree(study := folder / "canopy", ignore_errors=True)
    subprocess.run(
        [*TRAPLAKE, "init", study, "--reads", data / "raw", "--primers", CANOPY_PRIMERS], check=True
    )
    subprocess.run([*TRAPLAKE, "run", study], check=True)
    queries = {
        "denoised": "SELECT sequence, read_count FROM raw_reads JOIN raw_variants USING (variant_id)",
        "cleaned": "SELECT sequence, read_count FROM variant_reads JOIN variants USING (variant_id)",
    }

    def share(reads: pl.DataFrame, others: pl.DataFrame) -> str:
        shared = reads.join(others, on="sequence", how="semi")
        return f"{shared['read_count'].sum() / reads['read_count'].sum():.1%}"

    rows = []
    for stage, query in queries.items():
        ours = traplake.open(study).sql(query)
        shared = len(set(ours["sequence"]) & set(theirs["sequence"]))
        rows.append([stage, ours["sequence"].n_unique(), shared, share(theirs, ours), share(ours, theirs)])
    print(f"The authors have {theirs['sequence'].n_unique()} variants.")
    print_table(["Stage", "Our variants", "Shared", "Of their reads", "Of our reads"], rows)


def reads_kept() -> None:
    rows = []
    for name in ("spacer-reads", "lifeplan-reads"):
        reads, folder = data_folder() / name, work_folder("denoise-real") / name
        subprocess.run([*TRAPLAKE, "denoise", reads, "--out", folder / "traplake"], check=True)
        ours = pl.read_csv(folder / "traplake/libraries.tsv", separator="\t")
        if not (folder / "vsearch/table.tsv").exists():
            subprocess.run(vsearch_chain(pairs_in(reads), folder / "vsearch"), check=True)
            vsearch_table(folder / "vsearch", 0.97)
        filtered = ours.select(pl.sum_horizontal("^(denoised_reads|chimera|unconfirmed)$").sum()).item()
        counts = [
            ours["raw_reads"].sum(),
            filtered,
            (folder / "vsearch/filtered.fasta").read_text().count(">"),
            ours["denoised_reads"].sum(),
            read_result(folder / "vsearch")["read_count"].sum(),
        ]
        rows.append([name, *(f"{count:,}" for count in counts)])
    print_table(
        ["Reads", "Pairs", "Filtered: traplake", "VSEARCH", "In the table: traplake", "VSEARCH"], rows
    )


if __name__ == "__main__":
    canopy()
    reads_kept()
