import contextlib
import gzip
import random

import polars as pl
import pytest

from tests.dna.lab import A
from traplake import limits
from traplake.errors import DataError
from traplake.sources.codes import SampleCodes
from traplake.sources.lineages import clean_name
from traplake.sources.read_table import read_read_table
from traplake.sources.read_taxa import read_read_taxa
from traplake.sources.references import parse_header, read_reference
from traplake.sources.spike_ins import read_added_taxa

FULL = ("Arthropoda", "Insecta", "Diptera", "Sciaridae", "Bradysia", "Bradysia prima")


@pytest.mark.parametrize(
    "header",
    [
        "X1;tax=k:Animalia,p:Arthropoda,c:Insecta,o:Diptera,f:Sciaridae,g:Bradysia,s:Bradysia_prima;",
        "X1;tax=o:Diptera,f:Sciaridae,s:Bradysia prima",
        "X1 k__Animalia; p__Arthropoda; c__Insecta; o__Diptera; f__Sciaridae; g__Bradysia; s__prima",
        "Animalia;Arthropoda;Insecta;Diptera;Sciaridae;Bradysia;Bradysia_prima;",
        "MG1.1 Eukaryota;Arthropoda;Insecta;Diptera;Sciaridae;Bradysia;prima",
        "Eukaryota_2759;Arthropoda_6656;Insecta_50557;Diptera_7147;Sciaridae_7184;"
        "Bradysia_1;Bradysia prima_2",
        "Eukaryota;Metazoa;Arthropoda;Hexapoda;Insecta;Diptera;Sciaroidea;Sciaridae;Bradysia;Bradysia prima",
        "AB1-20|COI-5P|Finland|Animalia,Arthropoda,Insecta,Diptera,Sciaridae,Sciarinae,"
        "None,Bradysia,Bradysia prima,None",
    ],
)
def test_header_forms(header):
    assert parse_header(header)[1:7] == FULL


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("AB1-20|Bradysia prima|COI-5P|MG1", {"Bradysia", "Bradysia prima"}),
        (
            "MG1.1 Bradysia prima voucher 7 cytochrome oxidase, partial cds; mitochondrial",
            {"Bradysia", "Bradysia prima"},
        ),
        ("AB1-20|Bradysia sp. 4|COI-5P", {"Bradysia"}),
        ("AB1-20|Sciaridae|COI-5P|BOLD:AAA1234", {"Sciaridae", "BOLD:AAA1234"}),
        ("AB1-20|Diptera|COI-5P", set(FULL[:3])),
        ("AB1-20|Bradysia prima|28S", set()),
        ("Animalia;Arthropoda;Insecta;Diptera;Diptera_X;Diptera_XX;", {"Animalia", *FULL[:3]}),
        ("r1;tax=c:7,o:44,f:family_404;", {"7", "44", "family_404"}),
        ("AB1-20", set()),
    ],
)
def test_partial_headers(header, names):
    assert set(parse_header(header)) - {None} == names


def test_placeholders_are_not_names():
    placeholders = "unclassified.Diptera|Diptera_X|Aus_XX|NA|Aus sp.|Aus_sp._3|"
    placeholders += "No Match|no-match|g__|Unassigned|Aus cf. bus"
    assert {clean_name(text) for text in placeholders.split("|")} == {None}
    for name in ("Nanna", "Xya", "Spilomena", "Aus spinosa", "Noneda", "Scopula x"):
        assert clean_name(name) == name


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.fasta.gz", gzip.compress(f">1;tax=o:Diptera;\n{A[:70].lower()}\n\n--{A[70:]}".encode())),
        ("a.fas", f">1;tax=o:Diptera;\r\n{A}\r\n".encode("utf-16")),
        ("a.csv", f"\ufeffID;Order;Sequence\n1;Diptera;{A}\n".encode()),
        ("a.tsv", f"Feature ID\tTaxon\tseq\n1\tp__Arthropoda; o__Diptera; f__\t{A}\n".encode()),
        (
            "bold.tsv",
            f"processid\torder\tmarker_code\tnuc\n1\tDiptera\tCOI-5P\t-{A}\n2\tJulida\t28S\t{A}\n".encode(),
        ),
    ],
)
def test_reference_files(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    found = pl.concat(read_reference(str(tmp_path / name)))
    assert found.select("phylum", "order", "family", "sequence").rows() == [
        ("Arthropoda", "Diptera", None, A)
    ]


def test_a_fasta_of_ids_needs_its_table(tmp_path):
    (fasta := tmp_path / "seqs.fasta").write_text(f">a1 anything\n{A}\n")
    (taxa := tmp_path / "taxonomy.tsv").write_text("Feature ID\tTaxon\na1\to__Diptera\n")
    with pytest.raises(DataError, match="reference-taxa"):
        read_reference(str(fasta))
    assert next(read_reference(str(fasta), str(taxa)))["order"].to_list() == ["Diptera"]


def test_a_line_over_the_limit_is_refused(tmp_path):
    (path := tmp_path / "genome.fasta.gz").write_bytes(
        gzip.compress(b">a\n" + b"A" * (limits.LINE_BYTES + 9), 1)
    )
    with pytest.raises(DataError, match=r"line 2.*limit"):
        read_reference(str(path))


@pytest.mark.parametrize(
    "content",
    [
        "Gryllus\r\n\r\n# added in 2021\r\nAus bus\r\n",
        "Spike-ins\nGryllus\nAus bus",
        "Genus;Species;Added\nGryllus;;2\nAus;bus;1\n",
        "Gryllus, Aus bus",
    ],
)
def test_spike_in_lists(tmp_path, content):
    (path := tmp_path / "spikes.txt").write_bytes(content.encode())
    assert read_added_taxa(str(path))["name"].to_list() == ["Gryllus", "Aus bus"]


@pytest.mark.parametrize(
    ("read", "text"),
    [
        (
            lambda at: list(read_reference(at)),
            f">a;tax=o:Diptera,g:Aus;\n{A[:80]}\n>b|Aus bus|COI-5P\n{A[:80]}\n>Animalia;Arthropoda;X\nAC\n",
        ),
        (
            lambda at: read_read_table(at, SampleCodes([])),
            "#OTU ID\tA\tB\ttaxonomy\no1\t1.0\t0\tk__X; o__Y\no2\t3\t4\tNA\n",
        ),
        (
            read_read_taxa,
            "id,Order,Genus,Species,Similarity\n>o1,Diptera,Aus,bus,99.5\no2,No Match,,,No Match\n",
        ),
        (read_added_taxa, f"name,sequence\nGryllus,\nsynthetic,{A[:60]}\n"),
    ],
    ids=["reference", "read table", "read taxa", "spike-ins"],
)
def test_mangled_files_are_read_or_refused_with_a_message(tmp_path, read, text):
    rng, path, refused = random.Random(0), tmp_path / "file.txt", 60
    for _ in range(60):
        content = bytearray(text.encode())
        for _ in range(rng.randrange(1, 6)):
            at = rng.randrange(len(content) + 1)
            content[at : at + rng.choice([0, 1, 1, 9])] = rng.choice(
                [b"", *(bytes([b]) for b in b'\t\n,;|>"_: -9e*^\0\xff')]
            )
        path.write_bytes(content)
        with contextlib.suppress(DataError):
            read(str(path))
            refused -= 1
    assert refused < 58
