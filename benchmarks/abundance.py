"""Abundance against sorted samples. `--ship` also refits the default calibration."""

import dataclasses
import shutil
import sys
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.common import data_folder, print_table, work_folder
from tests.abundance.lakes import estimate
from traplake.abundance import calibration
from traplake.abundance.scores import COVERED, INTERVAL_SCORE, sample_scores
from traplake.assets import FLOW
from traplake.assets.abundance import abundance
from traplake.lake.run import open_run
from traplake.lake.tables.dna import IMPORTED_TAXA
from traplake.lake.tables.samples import SAMPLES, SORTED_COUNTS
from traplake.lake.tables.vision import IMAGE_COUNTS
from traplake.study import Study
from traplake.study_file import create_study

RANKS = ("class", "order", "family", "genus", "species", "cluster")
DEFAULT_DESCRIPTION = (
    "The default calibration rests on 10 sorted Malaise samples (3,086 specimens) from two traps in southern "
    "Sweden in spring 2019, metabarcoded from lysate. The data are by Iwaszkiewicz-Eggebrecht et al. "
    "(insect-biome-atlas/paper-metabar-accuracy; no licence stated)."
)


def read_study(name, **inputs):
    """The tables that the estimator needs, made from the files by the product's own steps."""
    shutil.rmtree(folder := work_folder(f"abundance/{name}"))
    create_study(folder, {"inputs": {key: str(path) for key, path in inputs.items()}})
    with open_run(Study.load(folder)) as run:
        for step in dict.fromkeys(FLOW.maker[table.name] for table in FLOW.upstream(abundance)):
            FLOW.perform(run, step)
        return {table: run.read(table) for table in abundance.needs}


def malaise(kind):
    data = data_folder() / "malaise-counts"
    files = {"samples": "samples.csv", "read_table": f"reads_{kind}.tsv", "read_taxa": "taxa.tsv"}
    files |= {"counts": "totals.csv", "sorted": "sorted.csv", "spike_ins": "spike_ins.txt"}
    return read_study(kind, **{key: data / name for key, name in files.items()})


def long_study(name, reads, truth, sites):
    """`reads` has sample, otu, reads and ranks; `truth` has sample, taxon and count."""
    folder = work_folder(f"abundance/{name}-inputs")
    frames = {
        "samples": sites,
        "read_table": reads.pivot("sample", index="otu", values="reads", aggregate_function="sum").fill_null(
            0
        ),
        "read_taxa": reads.drop("sample", "reads").unique("otu", maintain_order=True),
        "counts": truth.group_by("sample").agg(pl.sum("count")),
        "sorted": truth,
    }
    for key, frame in frames.items():
        frame.write_csv(folder / f"{key}.csv")
    return read_study(name, **{key: folder / f"{key}.csv" for key in frames})


def drosophila():
    """Mocks of one recipe at several sizes count as one site, so that the recipe is left out."""
    data = data_folder() / "drosophila-counts"
    reads = pl.read_csv(data / "reads.csv", null_values="NA").rename(str.lower)
    reads = reads.filter(pl.col("type").str.starts_with("Dros"), ~pl.col("species").str.contains("Synthetic"))
    reads = reads.drop("type").rename({"sample_name": "sample", "abundance": "reads"})
    sites = reads.select("sample", site=pl.col("sample").str.tail(1)).unique()
    truth = pl.read_csv(data / "counts.csv").rename({"Sample": "sample"}).join(sites, "sample", "semi")
    truth = truth.unpivot(index="sample", variable_name="taxon", value_name="count").cast({"count": int})
    return long_study("drosophila", reads, truth.filter(pl.col("count") > 0), sites)


def unsorted(lake):
    return {**lake, SAMPLES: lake[SAMPLES].with_columns(fully_sorted=False)}


def with_orders(lake):
    """The true counts by order, as if the photos had given them."""
    orders = lake[SORTED_COUNTS].join(lake[IMPORTED_TAXA], left_on="taxon", right_on="variant_id")
    groups = orders.group_by("sample_code", taxon="order").agg(pl.sum("count")).sort("sample_code", "taxon")
    groups = groups.with_columns(source=pl.lit("counts"), fraction=1.0)
    return {**lake, IMAGE_COUNTS: pl.concat([lake[IMAGE_COUNTS], groups])}


def beside_truth(rows, held_out):
    """Rows of `abundance` with the true counts of a result's `held_out_estimates`."""
    key = ["sample_code", "rank", "taxon"]
    truth = held_out.filter(pl.col("true_count") > 0, left_out="sample").select(*key, "true_count")
    rows = rows.join(truth, ["sample_code", "rank"], "semi")
    return rows.join(truth, key, "full", coalesce=True).fill_null(0)


def with_range(rows, value, weight):
    """A ratio of sums over samples, and its 90% bootstrap range."""
    sums = rows.group_by("sample_code").agg(a=value, b=weight).sort("sample_code").select("a", "b").to_numpy()
    drawn = sums[np.random.default_rng(0).integers(len(sums), size=(4000, len(sums)))].sum(1)
    low, high = np.quantile(drawn[:, 0] / drawn[:, 1], [0.05, 0.95])
    return f"{sums[:, 0].sum() / sums[:, 1].sum():.3g} ({low:.3g}–{high:.3g})"


def trial_row(name, rows, rank):
    errors = sample_scores(rows, ["rank"])
    by_rank = dict(errors.group_by("rank").agg(pl.mean("error")).rows())
    cells = {r: f"{by_rank[r]:.3f}" if r in by_rank else "" for r in RANKS}
    cells[rank] = with_range(errors.filter(rank=rank), pl.sum("error"), pl.len())
    scored = rows.filter(rank=rank)
    intervals = (with_range(scored, value.sum(), pl.len()) for value in (INTERVAL_SCORE, COVERED))
    return [name, *cells.values(), *intervals]


def compare(title, lake, rank, *, orders=False, default=False):
    result = estimate(lake)
    held_out = result.held_out_estimates
    trials = {
        name: estimate(lake, method=method).held_out_estimates.filter(left_out="sample")
        for name, method in (("Read shares", "read_share"), ("Fourth root of reads", "fourth_root"))
    }
    if default:
        trials["Default calibration"] = beside_truth(estimate(unsorted(lake)).abundance, held_out)
    for left_out in ("site", "sample"):
        trials[f"`{result.calibration['method'].item()}`, {left_out} left out"] = held_out.filter(
            left_out=left_out
        )
    if orders:
        trials["The same, counts by order known"] = beside_truth(
            estimate(with_orders(lake)).abundance, held_out
        )
    print(f"{title}\n")
    header = ["Trial", *map(str.title, RANKS), f"Interval score by {rank}", "Coverage"]
    print_table(header, [trial_row(name, rows, rank) for name, rows in trials.items()])
    return held_out


def coverage_by_size(rows):
    size = pl.col("estimate")
    classes = {
        "All": pl.lit(True),
        "Under 2, with the families that have no reads": size < 2,
        "Under 2, with reads": size.is_between(0, 2, closed="none"),
        "2 to 20": size.is_between(2, 20),
        "Over 20": size > 20,
    }
    parts = {name: rows.filter(condition) for name, condition in classes.items()}
    lines = [[name, len(part), with_range(part, COVERED.sum(), pl.len())] for name, part in parts.items()]
    print_table(["Estimates by family, site left out", "Rows", "Coverage"], lines)


def ship(lake):
    fitted = calibration.parse_calibration(estimate(lake, method="model").calibration["content"].item())
    # Intervals are not narrowed for studies that the calibration has not seen.
    fitted = dataclasses.replace(fitted, description=DEFAULT_DESCRIPTION, spread=max(fitted.spread, 1.0))
    Path(calibration.__file__).with_name(calibration.DEFAULT_FILE).write_text(fitted.to_json(), "utf-8")


def main():
    lysate = malaise("lysate")
    if "--ship" in sys.argv:
        ship(lysate)
    held_out = compare("Malaise samples, lysate", lysate, "family", orders=True)
    coverage_by_size(held_out.filter(left_out="site", rank="family"))
    compare("Malaise samples, homogenate", malaise("homogenate"), "family", orders=True)
    compare("Drosophila mocks", drosophila(), "species", default=True)


if __name__ == "__main__":
    main()
