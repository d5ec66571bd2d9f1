import random

from tests.dna.lab import A2, A, B, C, D, DnaStudy, changed, write_libraries


def study(folder, libraries, dna=None, **inputs):
    write_libraries(folder / "reads", libraries)
    found = DnaStudy(folder, dna, reads=["reads"], **inputs)
    samples = found["raw_reads"].join(found["libraries"].drop_nulls("sample_code"), on="library")
    assert samples["read_count"].sum() == sum(
        found[t]["read_count"].sum() for t in ("variant_reads", "removed_reads")
    )
    return found


def test_pseudogenes_and_other_dna_go_but_a_missing_codon_stays(tmp_path):
    stop, shifted, shorter = B[:100] + "TAA" + B[103:], C[:400] + C[401:], D[:202] + D[205:]
    other = "".join(random.Random(0).choices("ACGT", k=300))
    counts = {A: 300, A2: 200, stop: 20, shifted: 20, shorter: 20, other: 20}
    found = study(tmp_path, {"S": counts})
    assert found.removed() == {
        ("S", stop, "stop_codon"),
        ("S", shifted, "frame_shift"),
        ("S", other, "not_coi"),
    }
    assert study(tmp_path / "raw", {"S": counts}, {"skip_cleaning": ["pseudogenes"]}).reads() == {"S": counts}


def test_a_contaminant_goes_but_a_dominant_species_that_leaked_into_the_blank_stays(tmp_path):
    libraries = {"S": {A: 900, B: 20, C: 50}, "T": {A: 150, D: 800, B: 45}, "Blank": {A: 60, B: 30}}
    found = study(tmp_path, libraries)
    assert found.reads() == {"S": {A: 900, C: 50}, "T": {A: 150, D: 800}}
    assert found.removed() == {("S", B, "blank"), ("T", B, "blank")}


def test_a_blank_speaks_for_its_own_plate(tmp_path):
    (tmp_path / "sheet.csv").write_text("library,plate,control\nS,1,\nT,2,\nW,1,blank\n")
    found = study(
        tmp_path, {"S": {A: 200, B: 20}, "T": {C: 200, B: 20}, "W": {B: 30}}, library_sheet="sheet.csv"
    )
    assert found.removed() == {("S", B, "blank")}


def test_tag_jumps_stay_within_a_run(tmp_path):
    write_libraries(tmp_path / "reads/run2", {"V": {B: 100, A: 3}})
    write_libraries(tmp_path / "reads/run1", {"S": {A: 2000}, "T": {B: 100, A: 3}, "U": {C: 300, A: 40}})
    assert study(tmp_path, {}).removed() == {("T", A, "tag_jump")}


def test_replicates_veto_only_what_they_were_deep_enough_to_see(tmp_path):
    libraries = {
        "S_Rep1": {A: 100, B: 30, C: 2, D: 9},
        "S_Rep2": {A: 100, D: 9},
        "T_Rep1": {B: 100, C: 30},
        "T_Rep2": {B: 3},
    }
    found = study(tmp_path, {**libraries, "U_Rep1": {C: 50}, "U_Rep2": {}})
    assert found.removed() == {("S_Rep1", B, "one_replicate")}
    assert set(found.status().values()) == {"ok"}


def test_a_daughter_goes_but_a_relative_with_a_life_of_its_own_stays(tmp_path):
    daughter, relative = changed(A, *range(2, 139, 8)), changed(A, *range(5, 139, 8))
    libraries = {f"S{n}": {A: 200 * n, daughter: 6 * n, relative: 8} for n in (1, 2, 3)}
    found = study(tmp_path, {**libraries, "S4": {B: 200, relative: 8}})
    assert found.removed() == {(name, daughter, "daughter") for name in libraries}
    assert set(found["removed_reads"]["parent_id"]) == {found.taxa()[A]["variant_id"]}


def test_a_mock_is_scored_and_a_failed_pcr_is_no_sample(tmp_path):
    (tmp_path / "mock.fasta").write_text(f">first\n{A}\n>second\n{B}\n")
    found = study(
        tmp_path, {"Mock": {A: 90, C: 10}, "S": {D: 900}, "T": {D: 800}, "U": {B: 3}}, mock="mock.fasta"
    )
    assert found["mock_reads"].select("member", "read_count").rows() == [
        (None, 10),
        ("first", 90),
        ("second", 0),
    ]
    assert "Mock lacks second" in found.messages
    assert found.status() == {"S": "ok", "T": "ok", "U": "too_few_reads"}
    assert set(found["cluster_reads"]["sample_code"]) == {"S", "T"}
