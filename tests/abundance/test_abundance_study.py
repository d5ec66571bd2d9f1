"""Abundance through the commands, from a read table."""

import polars as pl
import pytest

from tests.abundance.lakes import animals_and_reads
from traplake.lake.tables.common import RANKS
from traplake.models import tracking
from traplake.simulate.community import simulate_community
from traplake.study import Study


def options(folder, **frames):
    for name, frame in frames.items():
        frame.write_csv(folder / f"{name}.csv")
    return [part for name in frames for part in (f"--{name.replace('_', '-')}", folder / f"{name}.csv")]


def test_a_study_compares_methods_in_mlflow_and_lends_its_calibration(cli, build, tmp_path):
    caught = animals_and_reads(simulate_community(7, samples=5))
    inputs = options(
        tmp_path,
        read_table=caught.pivot("sample_code", index="cluster_id", values="read_count").fill_null(0),
        read_taxa=caught.select("cluster_id", *RANKS).unique(),
        counts=caught.group_by("sample_code").agg(pl.sum("count")),
    )
    truth = caught.filter(pl.col("sample_code") < "S04").select("sample_code", "count", taxon="species")
    first = build(*inputs, *options(tmp_path, sorted=truth))

    store = tracking.client(Study.load(tmp_path / "study"))
    runs = store.search_runs([store.get_experiment_by_name("abundance").experiment_id])
    logged = {run.info.run_name: run.data.metrics["sample_left_out.family.error"] for run in runs}
    assert logged == dict(first.sql("SELECT method, error FROM method_scores WHERE rank = 'family'").rows())
    assert logged["model"] < logged["read_share"] / 2

    cli("export", tmp_path / "study", "--format", "calibration", "--out", tmp_path / "saved.json")
    second = build(*inputs, "--calibration", tmp_path / "saved.json", name="second")
    query = "SELECT taxon, estimate FROM abundance WHERE sample_code = 'S05' AND rank = 'order'"
    assert dict(second.sql(query).rows()) == pytest.approx(dict(first.sql(query).rows()), rel=0.15, abs=1)
    assert second.sql("SELECT source FROM calibration").item() == "file"

    refused = cli(
        "export", tmp_path / "second", "--format", "calibration", "--out", tmp_path / "x.json", code=1
    )
    assert "no calibration of its own" in refused.err
    (tmp_path / "saved.json").write_text("sample,count\n")
    assert "saved.json is not a calibration" in cli("check", tmp_path / "second", code=1).out


def test_real_sorted_samples_halve_the_error_of_read_shares(build, data):
    files = {"samples": "samples.csv", "read-table": "reads_lysate.tsv", "read-taxa": "taxa.tsv"}
    files |= {"counts": "totals.csv", "sorted": "sorted.csv", "spike-ins": "spike_ins.txt"}
    study = build(
        *(part for key, name in files.items() for part in (f"--{key}", data / "malaise-counts" / name))
    )
    errors = dict(
        study.sql("SELECT method, max(error) FROM method_scores WHERE rank = 'family' GROUP BY 1").rows()
    )
    assert set(errors) == {"model", "read_share", "square_root", "fourth_root"}, "the default has seen these"
    assert errors["read_share"] == pytest.approx(0.532, abs=0.001) and errors["model"] < 0.266
    assert {"Alces", "Gryllus", "Shelfordella"}.isdisjoint(study.sql("SELECT taxon FROM abundance")["taxon"])
