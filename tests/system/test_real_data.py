"""The shared data, unedited, through `init`, `run` and `sql`."""

import shutil

import polars as pl
import pytest

from traplake.models import tracking
from traplake.sources.fasta import fasta_text, read_fasta
from traplake.study import Study

CODES = ("G1P4N6", "G2CUN6", "G1NNDB")


def malaise_reference(data, path):
    """Real variants, with the family that their cluster is named after."""
    table = pl.read_csv(data / "barcodes/malaise_variants.tsv", separator="\t").drop_nulls("cluster")
    families = dict(table.select("ASV", pl.col("cluster").str.extract("^[^_]+", 0)).rows())
    records = read_fasta(str(data / "barcodes/malaise_variants.fasta.gz"))
    named = (
        (f"{name};tax=p:Arthropoda,f:{families[name]};", bases) for name, bases in records if name in families
    )
    path.write_text(fasta_text(named))
    return path


def test_dishes_under_lifeplan_codes_give_abundance(build, data, tmp_path):
    """The pairing of photos and reads is artificial: this shows only that the path works."""
    (tmp_path / "photos").mkdir()
    for code, photo in zip(CODES, sorted((data / "dishes").iterdir()), strict=True):
        shutil.copy(photo, tmp_path / "photos" / f"{code}.jpg")
    reference = malaise_reference(data, tmp_path / "reference.fasta")
    study = build(
        *("--samples", data / "lifeplan-reads/samples.csv", "--reads", data / "lifeplan-reads/reads"),
        *("--images", tmp_path / "photos", "--reference", reference),
    )
    totals = study.sql(
        "SELECT sample_code, sum(estimate) AS estimate, any_value(count) AS count, count(family) AS named"
        " FROM abundance JOIN (SELECT sample_code, count FROM image_counts WHERE taxon IS NULL)"
        " USING (sample_code) WHERE rank = 'family' GROUP BY ALL"
    )
    assert set(totals["sample_code"]) == set(CODES)
    assert totals["estimate"].to_list() == pytest.approx(totals["count"].to_list())
    assert totals["named"].min() >= 3
    others = study.sql("FROM abundance WHERE NOT list_contains(?, sample_code)", [CODES])
    assert others["sample_code"].n_unique() == 2
    assert others["estimate"].is_null().all()


def test_sticky_cards_are_scored_in_mlflow(build, data):
    cards = data / "sticky-masks"
    study = build("--images", cards / "images", "--annotations", f"val={cards / 'val.json'}")
    assert study.sql("SELECT count(*) FROM annotations").item() == 141
    store = tracking.client(Study.load(study.directory))
    (run,) = store.search_runs([store.get_experiment_by_name("detection").experiment_id])
    score = study.sql("SELECT ap50 FROM detector_scores WHERE split = 'val'").item()
    assert score > 0.5
    assert score in run.data.metrics.values()
