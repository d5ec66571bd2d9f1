import gzip

import polars as pl
import pytest

from traplake.simulate.reads import barcode
from traplake.sources.references import read_reference
from traplake.study import Study

FASTA = f">a;tax=p:Arthropoda,c:Insecta,o:Diptera;\n{barcode(['Arthropoda'])}\n".encode()


@pytest.fixture
def study(cli, tmp_path):
    cli("init", tmp_path / "study")
    return tmp_path / "study"


def reference_of(folder):
    study = Study.load(folder)
    return pl.concat(read_reference(study.locate(study.inputs.reference)))


def test_a_query_by_taxon_and_country_becomes_the_reference(cli, services, study):
    comments = (study / "study.toml").read_text().count("#")
    cli("reference", study, "--taxon", "Diptera", "--taxon", "Coleoptera", "--country", "Norway")
    assert sorted(reference_of(study)["order"]) == ["Coleoptera", "Diptera"]
    assert (study / "study.toml").read_text().count("#") == comments
    assert "in place of" in cli("reference", study, "--country", "Sweden").err
    assert reference_of(study)["order"].to_list() == ["Diptera", "Diptera"]


def test_unknown_and_ambiguous_names_are_refused(cli, services, study):
    assert "no taxon called Dipterra" in cli("reference", study, "--taxon", "Dipterra", code=2).err
    assert (
        "family:Drosophila, genus:Drosophila" in cli("reference", study, "--taxon", "Drosophila", code=2).err
    )
    cli("reference", study, code=2)
    assert Study.load(study).inputs.reference is None
    cli("reference", study, "--taxon", "family:Drosophila")
    assert len(reference_of(study)) == 1


def test_an_address_is_fetched_afresh_and_kept_only_if_it_is_a_reference(cli, services, study):
    arguments = ("reference", study, "--url", "https://lab.example/coi.fasta.gz?key=s3cret")
    for copies in (1, 2):
        services.files["lab.example/coi.fasta.gz"] = gzip.compress(FASTA * copies)
        services.faults = {"coi": ["short", "web page"]}
        cli(*arguments)
        assert len(reference_of(study)) == copies
    services.files["lab.example/coi.fasta.gz"] = gzip.compress(b"a,b\n1,2\n")
    assert "coi.fasta.gz" in cli(*arguments, code=1).err
    assert len(reference_of(study)) == 2
    assert "s3cret" not in (study / "study.toml").read_text()
