"""Image counts are corrected only by what better counts show."""

import numpy as np
import polars as pl
import pytest

from tests.abundance.lakes import animals_and_reads, estimate, lake_of
from traplake.abundance.undercount import correct_totals
from traplake.lake.tables.vision import IMAGE_COUNTS, IMAGE_DETECTIONS, IMAGES
from traplake.simulate.community import simulate_community

TRUTH = np.array([100, 1500, 300, 900, 600, 200, 1200, 150.0])
SORTED = np.where(np.arange(8) < 6, TRUTH, np.nan)
NONE = np.full(8, np.nan)


def totals(counts, source, truth=SORTED, detected=NONE, **options):
    frame = pl.DataFrame({"count": counts, "source": source})
    return correct_totals(frame, detected, truth, np.zeros(8), **options)


def test_crowded_trays_are_scaled_up_more():
    found = totals(TRUTH / (1 + TRUTH / 2500), "detector")
    assert found.total[6:] == pytest.approx(TRUTH[6:], rel=0.06)
    assert found.measured.all() and found.error.max() < 0.12


def test_exact_counts_stay_exact():
    found = totals(TRUTH, "counts")
    assert list(found.total) == list(TRUTH) and found.error.max() == 0


@pytest.mark.parametrize(("source", "factor"), [("detector", 1), ("annotations", 1.2)])
def test_only_a_detector_is_scaled_down(source, factor):
    assert totals(1.2 * TRUTH, source).total == pytest.approx(factor * TRUTH, rel=0.01)


def test_two_pairs_measure_nothing_and_the_setting_turns_correction_off():
    few = totals(0.7 * TRUTH, "detector", np.where(np.arange(8) < 2, TRUTH, np.nan))
    off = totals(0.7 * TRUTH, "detector", correct=False)
    assert few.total == pytest.approx(0.7 * TRUTH) and not few.measured.any()
    assert off.total == pytest.approx(0.7 * TRUTH) and off.error.min() > 0.3


def test_no_sample_is_corrected_by_its_own_truth():
    counts = 0.7 * TRUTH
    odd = SORTED * [1.1, 1, 1, 1, 1, 1, 1, 1]
    assert totals(counts, "detector", odd).total[0] == pytest.approx(
        totals(counts, "detector").total[0], rel=0.01
    )


@pytest.mark.parametrize(("split", "factor"), [("val", 1), ("train", 0.8)])
def test_hand_counts_correct_the_detector_unless_it_learnt_from_those_photos(split, factor):
    lake = lake_of(simulate_community(5, samples=5), masks=True)
    truth, by_hand = lake[IMAGE_COUNTS], pl.col("sample_code") <= "S03"
    detected = (0.8 * pl.col("count")).round()
    lake[IMAGES] = lake[IMAGES].with_columns(split=pl.lit(split), width_px=100)
    lake[IMAGE_DETECTIONS] = truth.select("sample_code", count=detected, image_id="sample_code")
    lake[IMAGE_COUNTS] = truth.with_columns(
        count=pl.when(by_hand).then("count").otherwise(detected),
        source=pl.when(by_hand).then("source").otherwise(pl.lit("detector")),
    )
    status = estimate(lake).sample_status.row(-1, named=True)
    assert status["total"] == pytest.approx(factor * truth["count"][-1], rel=0.02)
    assert status["measured_errors"] == ("count" if factor == 1 else "neither")
    assert ("Corrected by a factor of 1.2" in status["detail"]) == (factor == 1)


def test_springtails_that_photos_miss_are_restored():
    community = simulate_community(6, species=30, samples=12, sites=6, animals=400)
    truth = animals_and_reads(community).group_by("sample_code", taxon="class").agg(pl.sum("count"))
    seen = truth.with_columns(pl.col("count") / (1 + (pl.col("taxon") == "Collembola"))).sort(
        "sample_code", "taxon"
    )
    counts = pl.concat([seen.group_by("sample_code").agg(pl.sum("count")), seen], how="diagonal")
    lake = lake_of(community, sorted_samples=9)
    lake[IMAGE_COUNTS] = counts.with_columns(source=pl.lit("annotations"), fraction=1.0)
    rows = estimate(lake, method="fourth_root").beside_truth(community, "class", first=9)
    sums = {
        taxon: found / true
        for taxon, found, true in rows.group_by("taxon").agg(pl.sum("estimate", "true_count")).rows()
    }
    assert sums["Collembola"] > 0.7 and sums["Insecta"] == pytest.approx(1, abs=0.06)
