"""Abundance on simulated studies: from the raw files, and at scale. `raw` or `scale` runs one part."""

import subprocess
import sys
import time

import polars as pl

from benchmarks.common import TRAPLAKE, print_table, work_folder
from tests.abundance.lakes import estimate, lake_of
from traplake.abundance.scores import COVERED
from traplake.assets.abundance import abundance
from traplake.lake.store import Lake
from traplake.lake.tables.dna import CLUSTER_READS
from traplake.lake.tables.samples import SAMPLES
from traplake.simulate.community import simulate_community
from traplake.simulate.study import write_study
from traplake.study_file import create_study

DECLINING, SORTED = "Sciaridae", 6


def raw_study(seed, community):
    folder = work_folder(f"abundance/simulated-{seed}")
    if not (folder / "study.toml").exists():
        create_study(folder, write_study(folder, community, sorted_samples=SORTED, pairs=5000, seed=seed))
    subprocess.run([*TRAPLAKE, "run", folder], check=True, capture_output=True)
    return {table: Lake(str(folder / "lake")).scan(table).collect() for table in abundance.needs}


def trial_row(result, community):
    changes = result.changes(community)
    decline = changes.filter(taxon=DECLINING).row(0, named=True)
    stable = changes.filter(pl.col("taxon") != DECLINING, pl.col("animals") > 200)
    drift = (stable["estimate"] / stable["true_count"]).sort()
    return [
        f"`{result.calibration['method'].item()}`",
        result.error(community, first=SORTED),
        result.beside_truth(community, first=SORTED).select(COVERED.mean()).item(),
        f"{decline['estimate']:.2f} ({decline['true_count']:.2f})",
        f"{drift[0]:.2f}–{drift[-1]:.2f}",
    ]


def raw():
    rows = []
    for seed in (11, 12):
        community = simulate_community(seed, samples=30, animals=150, years=2, change={DECLINING: 0.5})
        lake = raw_study(seed, community)
        unsorted = {**lake, SAMPLES: lake[SAMPLES].with_columns(fully_sorted=False)}
        results = estimate(unsorted, method="read_share"), estimate(unsorted), estimate(lake)
        rows += [[seed, *trial_row(result, community)] for result in results]
    change = f"{DECLINING}, year 2 ÷ year 1 (true)"
    print_table(["Seed", "Method", "Error by family", "Coverage", change, "Stable families ÷ true"], rows)


def scale():
    estimate(lake_of(simulate_community(), sorted_samples=3))
    community = simulate_community(species=30_000, samples=1000, sites=25, animals=500)
    lake = lake_of(community, sorted_samples=1000, masks=True)
    start = time.perf_counter()
    result = estimate(lake)
    seconds = time.perf_counter() - start
    row = [1000, lake[CLUSTER_READS]["cluster_id"].n_unique(), len(result.abundance), seconds]
    print_table(["Sorted samples", "Clusters", "Rows of `abundance`", "Seconds"], [row])


if __name__ == "__main__":
    for part in sys.argv[1:] or ("raw", "scale"):
        {"raw": raw, "scale": scale}[part]()
