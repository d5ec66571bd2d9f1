"""What a number in `abundance` means, whatever the photos and the reads hold."""

import itertools

import numpy as np
import polars as pl
import pytest

from tests.abundance.lakes import estimate, lake_of
from traplake.abundance.lineages import LEVELS
from traplake.lake.tables.classifier import CLASSIFIED_COUNTS
from traplake.lake.tables.common import RANKS
from traplake.lake.tables.dna import ADDED_TAXA, CLUSTER_READS, DNA_STATUS
from traplake.lake.tables.samples import SAMPLES
from traplake.lake.tables.specimens import TAXA
from traplake.lake.tables.vision import COUNT_STATUS, IMAGE_COUNTS
from traplake.simulate.community import simulate_community

CLUSTERS = [
    ("Insecta", "Diptera", "Sciaridae", "Bradysia", "midge", 900),
    ("Insecta", "Diptera", "Sciaridae", None, "other midge", 300),
    ("Insecta", "Diptera", "Muscidae", "Helina", "fly", 9000),
    ("Insecta", "Coleoptera", None, None, "beetle", 500),
    ("Collembola", "Entomobryomorpha", "Entomobryidae", None, "springtail", 2000),
]


def one_sample(counts, source="counts", fraction=1.0):
    """Sample A, with image counts by taxon; the total is under None."""
    columns = ["class", "order", "family", "genus", "cluster_id", "read_count"]
    reads = pl.DataFrame(CLUSTERS, columns, orient="row")
    rows = [{"taxon": taxon, "count": count} for taxon, count in counts.items()]
    status = pl.DataFrame({"sample_code": "A", "status": "ok", "detail": "Fine."})
    return {
        SAMPLES: pl.DataFrame({"sample_code": "A", "fully_sorted": False}),
        CLUSTER_READS: reads.with_columns(sample_code=pl.lit("A"), phylum=pl.lit("Arthropoda")),
        DNA_STATUS: status,
        COUNT_STATUS: status if counts else status.clear(),
        IMAGE_COUNTS: IMAGE_COUNTS.from_rows(
            [{"sample_code": "A", "source": source, "fraction": fraction, **row} for row in rows]
        ),
    }


def width(result, rank, taxon):
    return result.of("A", rank, "upper")[taxon] - result.of("A", rank, "lower")[taxon]


@pytest.mark.parametrize("method", ["auto", "read_share"])
def test_ranks_add_up_to_the_count_and_to_each_other(method):
    lake = lake_of(simulate_community(1, samples=4))
    rows = estimate(lake, method=method).abundance
    totals = rows.group_by("sample_code", "rank").agg(pl.sum("estimate", "share"))
    totals = totals.join(lake[IMAGE_COUNTS], "sample_code")
    assert len(totals) == 4 * len(LEVELS)
    assert np.allclose(totals["estimate"], totals["count"]) and np.allclose(totals["share"], 1)
    for upper, lower in itertools.pairwise(LEVELS):
        sums = rows.filter(rank=lower).group_by("sample_code", taxon=upper).agg(below=pl.sum("estimate"))
        both = rows.filter(rank=upper).join(sums, ["sample_code", "taxon"], "full")
        assert np.allclose(both["estimate"], both["below"])
    assert rows.select(pl.col("estimate").is_between("lower", "upper").all(ignore_nulls=False)).item()
    assert rows["lower"].min() == 0
    assert rows.equals(rows.sort("sample_code", "rank", "taxon"))


def test_read_share_is_the_share_of_reads():
    result = estimate(one_sample({None: 127}), method="read_share")
    assert result.of("A", "family") == pytest.approx(
        {"Sciaridae": 12, "Muscidae": 90, "unclassified Coleoptera": 5, "Entomobryidae": 20}
    )


def test_samples_without_reads_or_a_count_get_a_status_and_no_zeros():
    lake = lake_of(simulate_community(2, samples=6))
    code = pl.col("sample_code")
    lake[CLUSTER_READS] = lake[CLUSTER_READS].remove(code.is_in(["S01", "S02"]))
    failed = pl.when(code == "S01").then(pl.lit("empty_library")).otherwise("status")
    lake[DNA_STATUS] = lake[DNA_STATUS].remove(code == "S02").with_columns(status=failed)
    for table in (IMAGE_COUNTS, COUNT_STATUS):
        lake[table] = lake[table].remove(code == "S03")
    lake[SAMPLES] = lake[SAMPLES].with_columns(sheet_problem=pl.when(code == "S04").then(pl.lit("Twice.")))
    lake[IMAGE_COUNTS] = lake[IMAGE_COUNTS].with_columns(pl.col("count") * (code != "S05"))
    result = estimate(lake)

    status = result.sample_status.sort("sample_code")
    assert list(status["status"]) == ["empty_library", "no_reads", "no_count", "sheet_problem", "ok", "ok"]
    assert set(result.abundance["sample_code"]) == {"S03", "S05", "S06"}
    uncounted = result.abundance.filter(sample_code="S03", rank="family")
    assert uncounted["share"].sum() == pytest.approx(1)
    assert uncounted.select(pl.col("estimate", "lower", "upper").count()).row(0) == (0, 0, 0)
    assert set(result.abundance.filter(sample_code="S05").select("estimate", "upper").rows()) == {(0, 0)}
    assert "No animals were counted" in status["detail"][4]


def test_a_study_without_reads_has_statuses_only():
    lake = one_sample({None: 10})
    result = estimate({table: lake[table] for table in (SAMPLES, IMAGE_COUNTS, COUNT_STATUS)})
    assert result.abundance.is_empty() and result.calibration.is_empty()
    assert result.sample_status["status"].to_list() == ["no_reads"]


def test_without_names_there_are_still_clusters():
    lake = one_sample({None: 100, "Diptera": 80})
    lake[CLUSTER_READS] = lake[CLUSTER_READS].drop(RANKS, strict=False)
    result = estimate(lake)
    clusters = result.of("A", "cluster")
    assert len(clusters) == 5 and clusters["fly"] > clusters["beetle"] > 1
    assert result.of("A", "family") == pytest.approx({"unclassified": 100})


def test_counts_by_group_hold_and_animals_without_reads_stay():
    result = estimate(one_sample({None: 100, "diptera": 60, "Hymenoptera": 15, "Coleoptera": 0}))
    assert result.of("A", "order") == pytest.approx(
        {"Diptera": 60, "Hymenoptera": 15, "Coleoptera": 0, "Entomobryomorpha": 25}
    )
    assert result.of("A", "cluster")["unclassified Hymenoptera"] == pytest.approx(15)
    assert result.of("A", "order", "read_count")["Hymenoptera"] == 0
    assert width(result, "order", "Diptera") < 1 < width(result, "family", "Sciaridae")


def test_a_given_group_leaves_out_the_groups_within_it():
    result = estimate(one_sample({None: 75, "Diptera": 10, "Sciaridae": 50, "Tipulidae": 5, "Insecta": 10}))
    families = result.of("A", "family")
    assert [families[name] for name in ("Sciaridae", "Muscidae", "Tipulidae")] == pytest.approx([50, 10, 5])
    assert result.of("A", "order")["Diptera"] == pytest.approx(65)


def test_unlabelled_masks_may_be_of_any_taxon():
    labelled = estimate(one_sample({None: 100, "Diptera": 5, "Coleoptera": 50}, "annotations")).of(
        "A", "order"
    )
    assert labelled["Diptera"] > 20 and 50 <= labelled["Coleoptera"] < 58


@pytest.mark.parametrize("checklist", [True, False])
def test_a_suborder_holds_its_families_if_they_are_known(checklist):
    lake = one_sample({None: 100, "Nematocera": 70, "Coleoptera": 10, "Collembola": 10})
    fly = {"phylum": "Arthropoda", "class": "Insecta", "order": "Diptera", "suborder": "Nematocera"}
    lake[TAXA] = TAXA.from_rows([fly, {**fly, "family": "Sciaridae"}] if checklist else [fly])
    result = estimate(lake)
    assert result.of("A", "order")["Diptera"] == pytest.approx(80 if checklist else 70)
    assert (result.of("A", "family")["Sciaridae"] == pytest.approx(70)) == checklist
    assert "unclassified Diptera" not in result.of("A", "family")


def test_unknown_groups_are_reported_and_still_counted():
    result = estimate(one_sample({None: 100, "Diptra": 30, "Other": 20, "Diptera": 50}))
    assert "Diptra" in result.messages and "Other" not in result.messages
    assert sum(result.of("A", "order").values()) == pytest.approx(100)


def test_counted_spike_ins_and_snails_are_set_aside():
    lake = one_sample({None: 100, "Gryllus": 4, "Gastropoda": 6, "Diptera": 50})
    lake[ADDED_TAXA] = ADDED_TAXA.from_rows([{"role": "spike_in", "name": "Gryllus"}])
    lake[TAXA] = TAXA.from_rows([{"phylum": "Mollusca", "class": "Gastropoda"}])
    assert estimate(lake).of("A", "phylum") == pytest.approx({"Arthropoda": 90})


def test_a_classifier_counts_as_far_as_it_was_right():
    def beetles(error, trusted=True):
        lake = one_sample({None: 100}, "detector")
        shares = {"Diptera": 0.3, "Coleoptera": 0.6, "Araneae": 0.095, "Odonata": 0.005}
        common = {"sample_code": "A", "trusted": trusted, "count_error": error}
        rows = [{**common, "taxon": taxon, "share": share} for taxon, share in shares.items()]
        orders = estimate({**lake, CLASSIFIED_COUNTS: CLASSIFIED_COUNTS.from_rows(rows)}).of("A", "order")
        assert ("Araneae" in orders, "Odonata" in orders) == (trusted, False)
        assert sum(orders.values()) == pytest.approx(100)
        return orders["Coleoptera"]

    assert beetles(0.01, trusted=False) < beetles(0.2) < 45 and beetles(0.01) == pytest.approx(60, abs=1)


def test_intervals_carry_the_error_of_the_count():
    given, detected, part = (
        estimate(one_sample({None: 400}, *how)) for how in (["counts"], ["detector"], ["detector", 0.05])
    )
    widths = [width(result, "phylum", "Arthropoda") for result in (given, detected, part)]
    assert widths[0] < 1 < 200 < widths[1] < widths[2]
    assert width(detected, "order", "Diptera") > width(given, "order", "Diptera")
    assert detected.sample_status["measured_errors"].item() == "neither"


@pytest.mark.parametrize("seed", range(12))
def test_any_catch_gives_finite_estimates_that_add_up(seed):
    rng = np.random.default_rng(seed)
    lake = one_sample({None: (total := float(rng.choice([0.5, 1, 3, 400, 2e5])))}, "detector")
    reads = lake[CLUSTER_READS].head(rng.integers(1, 6))
    lake[CLUSTER_READS] = reads.with_columns(read_count=10 ** rng.integers(0, 9, len(reads)))
    rows = estimate(lake).abundance.filter(rank="cluster")
    assert rows["estimate"].sum() == pytest.approx(total)
    assert np.isfinite(rows.select("share", "estimate", "lower", "upper").to_numpy()).all()


def test_biomass_divides_the_wet_mass_by_size():
    community = simulate_community(3, samples=6)
    lake = lake_of(community, sorted_samples=3, masks=True)
    lake[SAMPLES] = lake[SAMPLES].with_columns(pl.when(pl.col("sample_code") != "S01").then("wet_mass_g"))
    result = estimate(lake)
    assert set(result.of("S01", "order", "biomass_g").values()) == {None}
    errors = []
    for catch in community.catches[1:]:
        found, shares = (result.of(catch.sample_code, "family", name) for name in ("biomass_g", "share"))
        assert sum(found.values()) == pytest.approx(catch.wet_mass_g)
        families = np.array([community.taxa[taxon].family for taxon in catch.animal_taxa])
        mass = catch.animal_lengths_mm**2.6
        truth = np.array([mass[families == family].sum() / mass.sum() for family in found])
        guesses = np.array([list(found.values()), list(shares.values())]) / [[catch.wet_mass_g], [1]]
        errors.append(np.abs(guesses - truth).sum(1) / 2)
    by_size, by_number = np.mean(errors, axis=0)
    assert by_size < by_number / 2
