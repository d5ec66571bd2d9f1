import random

import numpy as np
import polars as pl
import pytest
from Bio import Align
from Bio.Data import CodonTable

from tests.dna.lab import A2, BARCODES, LINEAGES, A, B, C, D, DnaStudy, changed, write_libraries
from traplake.dna import index
from traplake.dna.alignment import DNA, compare, starts_of
from traplake.dna.landmarks import LANDMARKS
from traplake.dna.relatives import find_centres
from traplake.lake.tables.common import RANKS
from traplake.simulate import reads as simulated
from traplake.simulate.bold import write_bold_export
from traplake.sources.fasta import fasta_text, reverse_complement


def outsider(group):
    """A gene for the group's protein, with some changes, in an insect's codons: the hardest to tell apart."""
    protein = next(protein for name, protein in LANDMARKS if name == group)[-139:]
    codons = {A[at : at + 3]: None for at in range(1, 418, 3)} | CodonTable.unambiguous_dna_by_id[
        5
    ].forward_table
    codon_of = {acid: codon for codon, acid in reversed(codons.items())}
    return changed("A" + "".join(map(codon_of.get, protein)), *range(5, 139, 9))


def sintax(*records):
    return fasta_text(
        (f"r;tax={','.join(f'{r[0]}:{n}' for r, n in zip(RANKS, names, strict=False))}", s)
        for names, s in records
    )


def names(row):
    return tuple(row[rank] for rank in RANKS if row[rank])


def test_a_variant_is_named_as_far_as_the_evidence_goes(tmp_path):
    twin = (*LINEAGES[2][:5], "Megaselia gemina")
    mislabelled = [(LINEAGES[4], changed(BARCODES[4], at)) for at in range(9)] + [(LINEAGES[0], BARCODES[4])]
    cousin = simulated.amplicon(simulated.barcode((*LINEAGES[0][:3], "Tipulidae", "Tipula", "Tipula prima")))
    human, wolbachia = outsider("Chordata"), outsider("Bacteria")
    records = [(LINEAGES[0], BARCODES[0]), (LINEAGES[2], BARCODES[2]), (twin, BARCODES[2]), *mislabelled]
    (tmp_path / "ref.fasta").write_text(sintax(*records, (LINEAGES[6], reverse_complement(BARCODES[6]))))
    write_libraries(
        tmp_path / "reads", {"S": dict.fromkeys([changed(A, 7), A2, B, C, D, cousin, human, wolbachia], 9)}
    )
    study = DnaStudy(tmp_path, reads=["reads"], reference="ref.fasta")
    taxa = study.taxa()
    assert (names(taxa[changed(A, 7)]), taxa[changed(A, 7)]["identity"]) == (
        LINEAGES[0],
        pytest.approx(417 / 418),
    )
    assert names(taxa[A2]) in (LINEAGES[0][:4], LINEAGES[0][:5])
    assert [names(taxa[each]) for each in (B, C, D)] == [LINEAGES[2][:5], LINEAGES[4], LINEAGES[6]]
    assert (taxa[cousin]["family"], taxa[cousin]["role"]) == (None, "target")
    assert [(names(taxa[each]), taxa[each]["role"]) for each in (human, wolbachia)] == [
        ((), "non_target")
    ] * 2
    assert study["cluster_reads"]["read_count"].sum() == 6 * 9


def test_with_no_reference_there_are_clusters_and_a_suggestion(tmp_path, cli):
    counts = {A: 90, changed(A, 3, 30, 60, 90): 40, B: 20, outsider("Chordata"): 30, D: 50}
    write_libraries(tmp_path / "reads", {"S": counts})
    (tmp_path / "spikes.fasta").write_text(f">cricket\n{changed(BARCODES[6], 100)}\n")
    study = DnaStudy(tmp_path, reads=["reads"], spike_ins="spikes.fasta")
    assert sorted(study["cluster_reads"].select("read_count", "variant_count").rows()) == [(20, 1), (130, 2)]
    assert study.taxa()[D]["role"] == "spike_in"
    said = cli("check", tmp_path).out
    assert "traplake reference" in said and simulated.PRIMERS[0] in said


def test_a_changed_reference_changes_the_names_and_is_indexed_once(tmp_path, monkeypatch):
    builds, build = [], index.Index.build
    monkeypatch.setattr(index.Index, "build", lambda batches: builds.append(1) or build(batches))
    write_libraries(tmp_path / "reads", {"S": {A: 9}})
    (tmp_path / "ref.fasta").write_text(sintax((LINEAGES[0], A), (LINEAGES[2], B)))
    study = DnaStudy(tmp_path, reads=["reads"], reference="ref.fasta")
    digest = study["reference_sets"]["digest"].item()
    write_libraries(tmp_path / "reads", {"T": {B: 9}})
    study.update()
    assert (names(study.taxa()[B]), len(builds)) == (LINEAGES[2], 1)
    (tmp_path / "ref.fasta").write_text(sintax((LINEAGES[4], A)))
    study.update()
    assert names(study.taxa()[A]) == LINEAGES[4]
    assert study["reference_sets"]["digest"].item() != digest


def test_the_samples_own_specimens_count_first(tmp_path):
    twin = (*LINEAGES[0][:5], "Bradysia gemina")
    rows = [
        ("S", *LINEAGES[0], BARCODES[0]),
        ("Other", *twin, BARCODES[0]),
        ("Other", *LINEAGES[2], BARCODES[2]),
    ]
    rows += [("S", *LINEAGES[4][:4], None, None, BARCODES[4])]
    write_bold_export(
        tmp_path / "bold.tsv", pl.DataFrame(rows, ["sample_code", *RANKS, "sequence"], orient="row")
    )
    (tmp_path / "ref.fasta").write_text(sintax((twin, BARCODES[0]), (LINEAGES[4], BARCODES[4])))
    write_libraries(tmp_path / "reads", {"S": {A: 9, B: 9, C: 9}})
    taxa = DnaStudy(tmp_path, reads=["reads"], reference="ref.fasta", specimens=["bold.tsv"]).taxa()
    assert [names(taxa[each]) for each in (A, B, C)] == [LINEAGES[0], LINEAGES[2], LINEAGES[4]]
    assert [taxa[each]["named_by"] for each in (A, B)] == ["own_specimen", "specimens"]


def test_identity_agrees_with_a_full_alignment():
    rng = random.Random(0)
    aligner = Align.PairwiseAligner(
        match_score=0, mismatch_score=-1, open_gap_score=-2, extend_gap_score=-0.35
    )
    aligner.end_gap_score = 0
    for barcode in BARCODES:
        query = changed(barcode[240:], *rng.sample(range(139), rng.randrange(25)))
        at = rng.randrange(80, 330)
        query = query[:at] + query[at + rng.choice([0, 3, 6]) :]
        identity, _ = compare(
            DNA.matrix([query]), DNA.encode(barcode), starts_of([658]), np.zeros((1, 1), int), DNA
        )
        aligner.end_insertion_score = -9
        assert identity.item() == pytest.approx(1 + aligner.score(barcode, query) / len(query), abs=0.005)


def test_clusters_are_those_of_comparing_every_pair():
    rng = random.Random(0)
    sequences = [
        changed(rng.choice([A, B, A[:313]]), *rng.sample(range(104), rng.randrange(14))) for _ in range(150)
    ]
    centres, expected = [], []
    for row, sequence in enumerate(sequences):
        alike = [
            (sum(map(str.__ne__, sequence, sequences[at])), at)
            for at in centres
            if len(sequences[at]) == len(sequence)
        ]
        differences, centre = min(alike, default=(999, row))
        expected.append(centre if differences <= 0.03 * len(sequence) else row)
        centres += [row] * (expected[-1] == row)
    assert (
        find_centres(pl.Series(sequences), pl.Series([None] * 150, dtype=pl.String), 0.97).tolist()
        == expected
    )
    assert find_centres(pl.Series([A, changed(A, 1)]), pl.Series(["Aus bus", "Aus cus"]), 0.97).tolist() == [
        0,
        1,
    ]
