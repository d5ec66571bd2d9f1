from dataclasses import replace

import numpy as np
import pytest

from traplake.models.classifier.features import SIZE_COLUMNS, describe, rescaled
from traplake.models.classifier.groups import choose_groups, lineage_of
from traplake.models.classifier.model import ALL_EVIDENCE, UNLABELLED, Sample
from traplake.models.classifier.validation import fit_ensemble, objection, score


def lineage(*names, finest="order"):
    return lineage_of(("Arthropoda", *names), finest)


def twice(*counts):
    return [(sample, taxon, count) for taxon, count in counts for sample in "AB"]


def look_alike_samples(informative):
    """Groups 0 and 1 look the same and never share a sample; group 2 looks different."""
    rng, samples = np.random.default_rng(0), []
    for number in range(12):
        labels = np.repeat([number % 2, 2], [20, 10])
        features = rng.normal(size=(30, 99)) + 2 * (labels == 2)[:, None]
        counts = np.bincount(labels) if informative else rng.integers(0, 2, 3) * 20
        samples.append(Sample(f"S{number:02}", features, labels, np.column_stack([counts * 100, counts > 0])))
    return samples


def test_dna_tells_apart_what_looks_cannot():
    samples = look_alike_samples(informative=True)
    scores = score(fit_ensemble(samples, 3), samples)
    assert scores["crop"].accuracy < 0.75
    assert scores[ALL_EVIDENCE].accuracy > 0.95


def test_unrelated_dna_does_not_overrule_the_crop():
    samples = look_alike_samples(informative=False)
    ensemble = fit_ensemble(samples, 3)
    for sample in samples:
        (chances,) = ensemble.for_sample(sample.code).probabilities(sample)
        assert ((chances.argmax(axis=1) == 2) == (sample.labels == 2)).all()


def test_a_samples_own_labels_never_reach_its_classifier():
    first, *others = look_alike_samples(informative=True)
    outcomes = [
        fit_ensemble([sample, *others], 3).for_sample(first.code).probabilities(first)[0]
        for sample in (first, replace(first, labels=2 - first.labels))
    ]
    assert np.array_equal(*outcomes)


def test_counts_are_used_only_if_they_beat_guesses_without_photos():
    varied = {"A": np.array([9, 1]), "B": np.array([1, 9]), "C": np.array([5, 5])}
    assert objection(0.1, varied, {}) is None
    assert "limit" in objection(0.3, varied, {})
    assert "other samples" in objection(0.1, dict.fromkeys("ABC", np.array([9, 1])), {})
    assert "DNA alone" in objection(
        0.1, varied, {code: np.column_stack([n, n]) for code, n in varied.items()}
    )
    assert "are needed" in objection(0.0, {"A": varied["A"]}, {})


def test_groups_go_as_deep_as_the_labels_do():
    flies, springtails, beetles = (
        lineage("Insecta", "Diptera"),
        lineage("Collembola"),
        lineage("Insecta", "Coleoptera"),
    )
    slender, mites = lineage("Collembola", "Entomobryomorpha"), ((None, "Mites"),)
    labels = twice(
        (flies, 50),
        (lineage("Insecta"), 20),
        (lineage(), 500),
        (springtails, 30),
        (slender, 8),
        (beetles, 2),
        (mites, 9),
    )
    groups = choose_groups([*labels, ("A", lineage("Insecta", "Odonata"), 30)])
    assert groups.taxa == [("class", "Collembola"), ("order", "Diptera"), (None, "Mites"), (None, None)]
    places = [groups.position(taxon) for taxon in (slender, flies, beetles, lineage("Insecta"), lineage())]
    assert places == [0, 1, 3, UNLABELLED, UNLABELLED]


def test_rare_families_stay_together_in_their_order():
    families = [lineage("Insecta", "Diptera", f"Family {n}", finest="family") for n in range(5)]
    ants = lineage("Insecta", "Hymenoptera", "Formicidae", finest="family")
    groups = choose_groups(twice((ants, 20), *((family, 2) for family in families)))
    assert groups.taxa == [("order", "Diptera"), ("family", "Formicidae")]


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (300, 7)])
@pytest.mark.parametrize("grey", [0, 255])
def test_featureless_crops_have_finite_features(shape, grey):
    assert np.isfinite(describe([np.full((*shape, 3), grey, np.uint8)])).all()


def test_features_follow_the_animal_and_not_how_it_lies():
    def animal(width, colour):
        crop = np.full((60, 60, 3), 240, np.uint8)
        crop[30 - width : 30 + width, 5:30] = crop[28:32, 30:55] = colour
        return crop

    fly = animal(8, (60, 50, 40))
    doubled = fly.repeat(2, axis=0).repeat(2, axis=1)
    same, turned, large, other = describe(
        [fly, np.ascontiguousarray(np.rot90(fly)), doubled, animal(3, (200, 120, 30))]
    )
    assert np.abs(same - turned).max() < np.abs(same - other).max() / 10
    assert rescaled(large[None], 0.5)[0, :SIZE_COLUMNS] == pytest.approx(same[:SIZE_COLUMNS], abs=0.06)
