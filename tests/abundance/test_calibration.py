"""Learning from sorted samples, and the evidence for the method that is chosen."""

import json

import numpy as np
import polars as pl
import pytest

from tests.abundance.lakes import animals_and_reads, estimate, lake_of
from traplake.abundance import evidence, validation
from traplake.abundance.calibration import default_calibration, read_calibration
from traplake.abundance.effects import Effects
from traplake.abundance.scores import COVERED, count_effect, sample_scores, summarise
from traplake.errors import DataError
from traplake.lake.tables.abundance import GIVEN_CALIBRATION
from traplake.lake.tables.dna import CLUSTER_READS
from traplake.lake.tables.samples import SAMPLES, SORTED_COUNTS
from traplake.lake.tables.specimens import SPECIMENS
from traplake.lake.tables.vision import IMAGE_COUNTS
from traplake.simulate.community import simulate_community

COMMUNITY = simulate_community(4, species=90, samples=36, animals=300, years=2, change={"Sciaridae": 0.5})
SORTED = 4


@pytest.fixture(scope="module")
def lake():
    return lake_of(COMMUNITY, SORTED)


@pytest.fixture(scope="module")
def calibrated(lake):
    return estimate(lake)


@pytest.fixture(scope="module")
def uncalibrated():
    return estimate(lake_of(COMMUNITY))


def error(result):
    return result.error(COMMUNITY, first=SORTED)


def given(result):
    return GIVEN_CALIBRATION.from_rows(
        [{"uri": "saved.json", "content": result.calibration["content"].item()}]
    )


def test_sorted_samples_beat_the_default_which_beats_read_shares(calibrated, uncalibrated):
    shares = estimate(lake_of(COMMUNITY), method="read_share")
    assert error(calibrated) < error(uncalibrated) / 1.5
    assert error(uncalibrated) < error(shares) / 2
    assert [result.calibration["source"].item() for result in (calibrated, uncalibrated)] == [
        "study",
        "default",
    ]
    assert uncalibrated.method_scores.is_empty()


def test_intervals_cover_samples_that_nobody_sorted(calibrated, uncalibrated):
    for result in (calibrated, uncalibrated):
        assert 0.8 < result.beside_truth(COMMUNITY, first=SORTED).select(COVERED.mean()).item() < 0.99


def test_a_decline_is_recovered_and_stable_families_stay(calibrated):
    changes = calibrated.changes(COMMUNITY).filter(pl.col("animals") > 300)
    assert changes.filter(taxon="Sciaridae")["estimate"].item() == pytest.approx(0.5, abs=0.12)
    assert len(changes) > 5 and np.allclose(changes["estimate"], changes["true_count"], rtol=0.2)


def test_the_method_with_the_least_error_is_used(calibrated):
    scores = calibrated.method_scores
    best = scores.group_by("method").agg(pl.mean("error")).sort("error")["method"][0]
    assert set(scores.filter("chosen")["method"]) == set(calibrated.abundance["method"]) == {best}
    assert set(scores["left_out"]) == {"sample", "site"}
    assert {"read_share", "fourth_root", "default_model", "model"} < set(scores["method"])


def test_read_shares_win_where_reads_are_counts(lake):
    exact = animals_and_reads(COMMUNITY).with_columns(read_count=100 * pl.col("count"))
    result = estimate({**lake, CLUSTER_READS: exact})
    assert result.calibration["method"].item() == "read_share"
    assert error(result) < 1e-9


def test_no_held_out_estimate_depends_on_its_own_truth(lake):
    own = pl.col("sample_code") == "S01"
    shuffled = pl.when(own).then(pl.col("count").reverse().over("sample_code")).otherwise("count")
    results = [
        estimate({**lake, SORTED_COUNTS: lake[SORTED_COUNTS].with_columns(count=counts)}, method="model")
        for counts in (pl.col("count"), shuffled)
    ]
    assert len({result.calibration["method"].item() for result in results}) == 1
    before, after = (
        result.held_out_estimates.filter(pl.col("estimate") > 0).drop("true_count") for result in results
    )
    assert before.filter(own).equals(after.filter(own))
    assert not before.remove(own).equals(after.remove(own))
    assert results[0].of("S01", "family") == results[1].of("S01", "family")


def test_a_calibration_that_has_seen_the_samples_is_not_scored_on_them(lake, calibrated):
    code = "new " + pl.col("sample_code")
    renamed = {
        table: f.with_columns(sample_code=code) if "sample_code" in f else f for table, f in lake.items()
    }
    result = estimate({**renamed, GIVEN_CALIBRATION: given(calibrated)})
    assert "has seen" in result.messages
    assert {"saved_model", "updated_model"}.isdisjoint(result.method_scores["method"])


def test_a_saved_calibration_serves_another_study(calibrated, uncalibrated):
    result = estimate({**lake_of(COMMUNITY), GIVEN_CALIBRATION: given(calibrated)})
    assert result.calibration.select("source", "method").row(0) == ("file", "saved_model")
    assert error(result) == pytest.approx(error(calibrated), abs=0.01)


def test_a_calibration_counts_for_less_where_the_reads_do_not_bear_it_out(calibrated):
    other_laboratory = lake_of(simulate_community(8, species=90, samples=6))
    descriptions = [
        estimate({**lake, GIVEN_CALIBRATION: given(calibrated)}).calibration["description"].item()
        for lake in (lake_of(COMMUNITY), other_laboratory)
    ]
    original = calibrated.calibration["description"].item()
    assert descriptions[0] == original and "bear them out" in descriptions[1].removeprefix(original)


def test_specimens_calibrate_only_where_the_sample_is_declared_sorted(calibrated):
    caught = animals_and_reads(COMMUNITY).filter(pl.col("sample_code") <= "S06")
    specimens = caught[np.repeat(np.arange(len(caught)), caught["count"])]
    # One barcode in ten has failed, and some of the rest are named to family only.
    position = pl.int_range(pl.len())
    specimens = specimens.with_columns(
        pl.when(position % 10 != 0).then(pl.col("phylum", "class", "order", "family")),
        pl.when(position % 10 > 1).then(pl.col("genus", "species")),
    )
    result = estimate(
        {**lake_of(COMMUNITY, SORTED), SORTED_COUNTS: SORTED_COUNTS.empty(), SPECIMENS: specimens}
    )
    true_total = sum(catch.counts.sum() for catch in COMMUNITY.catches[:SORTED])
    assert result.calibration["content"].item() != calibrated.calibration["content"].item()
    assert result.held_out_estimates.filter(left_out="sample", rank="order")["true_count"].sum() == true_total
    assert error(result) < error(calibrated) + 0.03


def test_counts_by_family_calibrate_and_are_scored_no_lower(lake, calibrated):
    families = lake[SORTED_COUNTS].join(
        animals_and_reads(COMMUNITY).unique("cluster_id"), left_on="taxon", right_on="cluster_id"
    )
    families = families.group_by("sample_code", taxon="family", maintain_order=True).agg(pl.sum("count"))
    result = estimate({**lake, SORTED_COUNTS: families})
    assert set(result.method_scores["rank"]) == {"class", "order", "family"}
    assert error(result) < error(calibrated) + 0.04


@pytest.mark.parametrize("taxon", [None, "Unheard of"])
def test_sorted_totals_alone_leave_the_default(lake, taxon):
    totals = lake[IMAGE_COUNTS].head(SORTED).with_columns(taxon=pl.lit(taxon, pl.String))
    result = estimate({**lake, SORTED_COUNTS: totals})
    assert result.calibration["method"].item() == "default_model" and result.method_scores.is_empty()


def test_one_sorted_sample_builds_on_the_default(uncalibrated):
    result = estimate(lake_of(COMMUNITY, 1))
    assert result.calibration["method"].item() == "updated_model"
    assert error(result) < error(uncalibrated)


def test_traps_stand_in_for_sites(lake):
    samples = lake[SAMPLES].with_columns(trap_id="site", site=None)
    assert "site" in estimate({**lake, SAMPLES: samples}, method="fourth_root").method_scores["left_out"]


def test_a_large_study_is_validated_on_some_of_its_samples(monkeypatch):
    monkeypatch.setattr(evidence, "MOST_SORTED", 8)
    monkeypatch.setattr(validation, "MOST_VALIDATED", 4)
    result = estimate(lake_of(COMMUNITY, 36))
    assert "8 of the 36" in result.messages and set(result.method_scores["sample_count"]) == {4}
    assert error(result) < 0.15


def test_intervals_widen_outside_the_scope(calibrated):
    lake = {**lake_of(COMMUNITY), GIVEN_CALIBRATION: given(calibrated)}
    near, far = estimate(lake), estimate({**lake, SAMPLES: lake[SAMPLES].with_columns(latitude=-20.0)})
    assert near.sample_status["outside_scope"][0] is None
    assert "km away" in far.sample_status["outside_scope"][0]
    assert near.abundance["estimate"].equals(far.abundance["estimate"])
    widths = [(result.abundance["upper"] - result.abundance["lower"]).sum() for result in (near, far)]
    assert widths[1] > 1.1 * widths[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_calibration_file_is_read_as_editors_save_it(tmp_path, encoding):
    text = default_calibration().to_json()
    (tmp_path / "saved.json").write_text(json.dumps(json.loads(text), indent=2), encoding)
    assert read_calibration(str(tmp_path / "saved.json")).to_json() == text


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"traplake_calibration": 2}, "traplake_calibration"),
        ({"spread": -1}, "spread"),
        ({"coefficients": {"length": 1}}, "coefficients"),
        ({"spreads": {"yield": [1]}}, "spreads"),
        ({"clusters": [["Arthropoda"]]}, "clusters"),
    ],
)
def test_a_damaged_calibration_file_is_refused_by_name(tmp_path, change, cause):
    (tmp_path / "saved.json").write_text(json.dumps(json.loads(default_calibration().to_json()) | change))
    with pytest.raises(DataError, match=f"saved.json.*{cause}"):
        read_calibration(str(tmp_path / "saved.json"))


def test_effects_agree_with_the_dense_gaussian_posterior():
    rng = np.random.default_rng(0)
    nodes, spreads = np.array([[0, 0, 0, 1, 1], [0, 0, 1, 2, 2], [0, 1, 2, 3, 4]]), [0.9, 0.5, 0.7]
    leaf, precision, value = rng.integers(5, size=9), rng.uniform(0.2, 3, 9), rng.normal(size=9)
    effects = Effects(nodes, leaf, spreads)
    effects.pool(np.array([precision, precision * value]), Effects(nodes, leaf, spreads))
    prior = sum(s**2 * (level[leaf, None] == level[leaf]) for s, level in zip(spreads, nodes, strict=True))
    for entry in range(9):
        rest = np.arange(9) != entry
        gain = np.linalg.solve((prior + np.diag(1 / precision))[np.ix_(rest, rest)], prior[rest, entry])
        expected = gain @ value[rest], prior[entry, entry] - gain @ prior[rest, entry]
        assert effects.expected[:, entry] == pytest.approx(expected)


def test_scores_by_hand():
    rows = [("Sciaridae", 10, 4, 2, 7), ("Muscidae", 0, 4, 0, 9), ("unclassified Diptera", 2, 4, 0, 9)]
    frame = pl.DataFrame(rows, ["taxon", "true_count", "estimate", "lower", "upper"], orient="row")
    scores = summarise(sample_scores(frame.with_columns(sample_code=1, rank=1), ["rank"]), ["rank"])
    assert scores.row(0)[2:] == pytest.approx([(6 + 4 + 6) / 24, (5 + 20 * 3 + 9) / 2, 0.5])
    assert count_effect([100, 50], [60, 50]) == pytest.approx(0.125)
