import tarfile

import polars as pl
import pytest

import traplake
from tests.system.freeze_study import FORMATS
from tests.system.studies import tables
from traplake.layout import FORMAT_VERSION
from traplake.models import tracking
from traplake.study import Study


def mlflow_artifacts(study):
    store = tracking.client(Study.load(study))
    runs = store.search_runs([experiment.experiment_id for experiment in store.search_experiments()])
    return {run.info.run_id: [file.path for file in store.list_artifacts(run.info.run_id)] for run in runs}


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_study_of_each_format_opens_whole_and_runs_on(cli, tmp_path, version):
    with tarfile.open(FORMATS / f"{version}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    study = tmp_path / "study"
    stored, runs = tables(study), mlflow_artifacts(study)
    truth = pl.read_csv(study / "truth.csv").filter(pl.col("sample_code") != "S03")
    assert len(stored["specimens"]) == len(stored["annotations"]) == truth["count"].sum()
    assert set(stored["abundance"]["sample_code"]) == {"S01", "S02", "S03"}
    assert ["calibration.json"] in runs.values()
    cli("export", study, "--out", tmp_path / "families.csv")

    sheet = study / "inputs" / "samples.csv"
    sheet.write_text(sheet.read_text().replace("Site 1", "Meadow"))
    cli("run", study)
    assert "Meadow" in traplake.open(study).sql("FROM samples")["site"]
    now = tables(study)
    for name in ("samples", "specimens", "annotations", "images"):
        assert len(now[name]) == len(stored[name])
    assert now["sample_status"]["status"].to_list() == ["ok"] * 3
    assert runs.items() <= mlflow_artifacts(study).items()


@pytest.mark.parametrize("command", ["run", "check", "sql", "report"])
def test_a_newer_format_is_refused_by_name(cli, tmp_path, command):
    (tmp_path / "study.toml").write_text(f"format_version = {FORMAT_VERSION + 1}\nunheard_of = true\n")
    said = cli(command, tmp_path, code=1).err
    assert f"format version {FORMAT_VERSION + 1}" in said and "Upgrade" in said
    assert [path.name for path in tmp_path.iterdir()] == ["study.toml"]
