import polars as pl
import pytest

import traplake
from tests.dna.lab import BARCODES, LINEAGES, A, B, C, DnaStudy, denoised, libraries, write_libraries
from traplake.dna import library
from traplake.lake.schema import Table
from traplake.lake.tables import dna
from traplake.lake.tables.common import RANKS
from traplake.simulate.bold import write_bold_export
from traplake.sources.fasta import read_fasta


def test_a_cut_gzip_fails_its_own_sample_and_the_next_run_finishes(tmp_path, reads, build, cli, monkeypatch):
    good = {"S_Rep1": {A: 60, B: 40}, "S_Rep2": {A: 80, B: 20}, "Empty": {}}
    write_libraries(reads, {**good, "T_Rep1": {C: 50}, "T_Rep2": {C: 51}})
    whole = (cut := reads / "T_Rep2_R1.fastq.gz").read_bytes()
    cut.write_bytes(whole[:-30])
    specimens = [("S", *LINEAGES[at], BARCODES[at]) for at in (0, 6)]
    write_bold_export(
        tmp_path / "bold.tsv", pl.DataFrame(specimens, ["sample_code", *RANKS, "sequence"], orient="row")
    )
    study = build("--reads", reads, "--specimens", tmp_path / "bold.tsv", code=1)

    def rows(query):
        return traplake.open(tmp_path / "study").sql(query).rows()

    ((error,),) = study.sql("SELECT message FROM problems WHERE severity = 'error'").rows()
    assert "T_Rep2_R1.fastq.gz is cut short" in error
    assert rows("SELECT sample_code, status FROM dna_status ORDER BY 1") == [
        ("Empty", "empty_library"),
        ("S", "ok"),
        ("T", "reads_failed"),
    ]
    assert rows("SELECT DISTINCT sample_code FROM abundance") == [("S",)]
    assert rows("SELECT step, remaining FROM reads_by_step WHERE library = 'T_Rep1' ORDER BY position") == [
        ("raw", 50),
        ("sample_failed", 0),
    ]
    assert rows("SELECT shared_variants, similarity FROM replicate_agreement") == [(2, 0.8)]
    assert rows("SELECT read_count, clusters FROM depth_and_richness") == [(200, 2)]
    assert rows("SELECT family, found, read_count FROM specimen_recovery ORDER BY 1") == [
        ("Gryllidae", False, None),
        ("Sciaridae", True, 140),
    ]

    opened, read_pairs = [], library.read_pairs
    monkeypatch.setattr(library, "read_pairs", lambda *files: opened.append(files[0]) or read_pairs(*files))
    cut.write_bytes(whole)
    cli("run", tmp_path / "study")
    assert opened == [str(cut)]
    assert rows("SELECT DISTINCT sample_code FROM abundance ORDER BY 1") == [("S",), ("T",)]


def test_adding_and_removing_samples_gives_the_tables_of_a_fresh_run(tmp_path, reads):
    (tmp_path / "ref.fasta").write_text(f">r;tax=o:Diptera;\n{B}\n")
    inputs = {"reads": ["../reads"], "reference": "../ref.fasta"}
    write_libraries(reads, {"S": {A: 60, B: 1}, "Gone": {C: 9}})
    grown = DnaStudy(tmp_path / "grown", **inputs)
    write_libraries(reads, {"T": {B: 30}})
    for path in reads.glob("Gone*"):
        path.unlink()
    grown.update()
    fresh = DnaStudy(tmp_path / "fresh", **inputs)
    assert grown.reads() == {"S": {A: 60, B: 1}, "T": {B: 30}}
    for table in vars(dna).values():
        assert not isinstance(table, Table) or grown[table.name].equals(fresh[table.name]), table.name


def test_check_finds_faults_in_the_reads_without_computing(tmp_path, reads, cli):
    write_libraries(reads, {"S_Rep1": {A: 200}, "S_Rep2": {A: 9}, "Stranger": {A: 9}, "T": {A: 9}})
    (reads / "T_R1.fastq.gz").write_text("<html>")
    (tmp_path / "samples.csv").write_text("sample\nS\nT\n")
    (tmp_path / "ref.fasta").write_text(f">only_an_id\n{A}\n")
    options = [
        "--samples",
        tmp_path / "samples.csv",
        "--reference",
        tmp_path / "ref.fasta",
        "--primers",
        "fwhF2,fwhR2n",
    ]
    cli("init", tmp_path / "study", "--reads", reads, *options)
    said = cli("check", tmp_path / "study", code=1).out
    for words in (
        "S: 2 libraries are summed",
        "Stranger",
        "T_R1.fastq.gz",
        "carry the primers BF3,BR2",
        "ref.fasta has no names",
    ):
        assert words in said


def test_lifeplans_reversed_samples_keep_their_reads(data, cli, tmp_path):
    cli("denoise", data / "lifeplan-reads/reads/run1", "--out", tmp_path)
    fates = [row for name, row in libraries(tmp_path).items() if name.startswith("G")]
    assert {row["sample"] for row in fates if row["reversed_reads"]} == {"G2CUN6", "G2GRPW"}
    kept = (
        pl.DataFrame(fates)
        .group_by(pl.col("reversed_reads") > 0)
        .agg(pl.sum("denoised_reads") / pl.sum("raw_reads"))
    )
    assert kept["denoised_reads"].to_list() == pytest.approx([0.75, 0.75], abs=0.04)


def test_the_canopy_studys_variants_are_found(data, cli, tmp_path):
    cli("denoise", data / "canopy-reads/raw", "--out", tmp_path)
    ours = set().union(*denoised(tmp_path).values())
    theirs = {sequence for _, sequence in read_fasta(str(data / "canopy-reads/expected/9_mbc_final.fasta"))}
    assert len(ours & theirs) >= 0.97 * len(theirs)


def test_malaise_counts_hold_no_spike_in_and_no_moose(data, tmp_path):
    files = {
        "samples": "samples.csv",
        "read_table": "reads_lysate.tsv",
        "read_taxa": "taxa.tsv",
        "spike_ins": "spike_ins.txt",
    }
    study = DnaStudy(tmp_path, **{name: str(data / "malaise-counts" / file) for name, file in files.items()})
    clusters = study["cluster_reads"]
    assert set(clusters["phylum"]) == {"Arthropoda"} and clusters["sample_code"].n_unique() == 10
    assert not {"Gryllus", "Gryllodes", "Shelfordella"} & set(clusters["genus"])
    assert not clusters["species"].str.contains("_X|unclassified|bicornuta").any()
