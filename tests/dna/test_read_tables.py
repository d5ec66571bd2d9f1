import polars as pl
import pytest
import xlsxwriter

from tests.dna.lab import A, B, DnaStudy, changed
from traplake.errors import DataError
from traplake.sources.codes import SampleCodes
from traplake.sources.fasta import sequence_id
from traplake.sources.read_table import read_read_table


def study(folder, **files):
    for name, content in files.items():
        (folder / f"{name}.txt").write_text(content, "utf-8")
    return DnaStudy(folder, **{name: f"{name}.txt" for name in files})


@pytest.mark.parametrize(
    "text",
    [
        "otu\t01\t02\no1\t1200\t0\no2\t3\t4\n",
        "# Constructed from biom file\n#OTU ID\t01\t02\ttaxonomy\n"
        "o1\t1200.0\t0.0\to__Diptera\no2\t3.0\t4.0\tUnassigned\n",
        "Reads, spring\n\nOTU;01;02;Total;Note\no1;1.200;;1.200;big\no2;3;4;7;\nTotal;1.203;4;1.207;\n",
        '"01" "02"\n"o1" 1200 0\n"o2" 3 4\n'.replace(" ", "\t"),
        "sample,o1,o2\n01,1200,3\n02,0,4\n",
        "Sample,OTU,Abundance,Order\n01,o1,1200,Diptera\n01,o2,3,NA\n02,o2,4,NA\n",
    ],
)
def test_layouts(tmp_path, text):
    (path := tmp_path / "reads.txt").write_text(text)
    table = read_read_table(str(path), SampleCodes([]))
    assert sorted(table.reads.rows()) == [("01", "o1", 1200), ("01", "o2", 3), ("02", "o2", 4)]


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("o2,0.25", "line 3.*whole number"),
        ("o2,-1", "negative"),
        ("o2,many", "not a number"),
        ("o1,2", "more than one row"),
        (",2", "no OTU"),
    ],
)
def test_bad_cells_are_named(tmp_path, row, words):
    (path := tmp_path / "reads.csv").write_text(f"otu,S1\no1,5\n{row}\no3,1\n")
    with pytest.raises(DataError, match=words):
        read_read_table(str(path), SampleCodes([]))


def test_dada2_variants_are_clustered_and_named(tmp_path):
    near = changed(A, 5)
    found = study(
        tmp_path,
        read_table=f'"","{A}","{near}","{B}"\n"S1_F_filt.fastq.gz",50,20,0\n"S2_R1_001.fastq.gz",0,0,9\n',
        read_taxa=f'"","Kingdom","Phylum","Class","Order","Family","Genus","Species"\n'
        f'"{A}","Animalia","Arthropoda","Insecta","Diptera","Sciaridae","Bradysia","prima"\n'
        f'"{near}","Animalia","Arthropoda","Insecta","Diptera",NA,NA,NA\n"{B}",NA,NA,NA,NA,NA,NA,NA\n',
    )
    assert found.reads() == {"S1": {A: 50, near: 20}, "S2": {B: 9}}
    assert found["cluster_reads"].select("cluster_id", "species", "read_count", "variant_count").rows() == [
        (f"cluster_{sequence_id(A)[:12]}", "Bradysia prima", 70, 2),
        (f"cluster_{sequence_id(B)[:12]}", None, 9, 1),
    ]


def test_only_target_animals_count_and_an_empty_column_is_missing(tmp_path):
    rows = {
        "fly": "p__Arthropoda; o__Diptera; f__Diptera_X",
        "beetle": "o__Coleoptera",
        "cricket": "p__Arthropoda; g__Gryllus",
    }
    rows |= {"moose": "c__Mammalia", "wolbachia": "d__Bacteria", "junk": "Unassigned", "sorted": "o__Julida"}
    found = study(
        tmp_path,
        read_table="#OTU ID\tS1\tS2\tS3\n"
        + "".join(f"{otu}\t9\t0\t{9 * (otu == 'moose')}\n" for otu in list(rows)[:-1]),
        read_taxa="Feature ID\tTaxon\tConfidence\n#q2:types\tcategorical\tnumeric\n"
        + "".join(f"{otu}\t{names}\t0.9\n" for otu, names in rows.items()),
        spike_ins="gryllus\nAcheta\n",
    )
    assert found["cluster_reads"].select("cluster_id", "order", "family").rows() == [
        ("beetle", "Coleoptera", None),
        ("fly", "Diptera", None),
    ]
    assert found.taxa()["cricket"]["role"] == "spike_in"
    assert found.status() == {"S1": "ok", "S2": "empty_library", "S3": "no_target_reads"}
    assert "spike-ins Acheta." in found.messages
    assert "sorted" in found["imported_taxa"]["variant_id"]


def test_apscale_and_boldigger_workbooks(tmp_path):
    pl.DataFrame(
        {"hash": ["h1", "h2"], "sequence": [A, B], "S1_PE_trimmed_filtered": [70, 30]}
    ).write_parquet(tmp_path / "t.parquet.snappy")
    ranks = ["Phylum", "Class", "Order", "Family", "Genus", "Species", "Similarity"]
    sheets = {
        "Run 1": [["You searched for", *ranks], [">h1", *["Wrong"] * 6, 99], ["", *["Other"] * 6, 98]],
        "BOLDigger hit": [
            ["ID", *ranks],
            [">h1", "Arthropoda", "Insecta", "Diptera", "Sciaridae", "Aus", "bus", 99.5],
            [">h2", *["No Match"] * 7],
        ],
    }
    with xlsxwriter.Workbook(tmp_path / "hits.xlsx") as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for at, row in enumerate(rows):
                sheet.write_row(at, 0, row)
    found = DnaStudy(tmp_path, read_table="t.parquet.snappy", read_taxa="hits.xlsx")
    assert found.reads() == {"S1": {A: 70, B: 30}}
    assert [
        (row["cluster_id"], row["species"], row["identity"]) for row in map(found.taxa().get, (A, B))
    ] == [("h1", "Aus bus", 0.995), ("h2", None, None)]


def test_taxa_of_another_analysis_are_refused(tmp_path):
    with pytest.raises(DataError, match="names none"):
        study(tmp_path, read_table="otu,S1\nOTU_1,5\n", read_taxa="otu,order\nASV_1,Diptera\n")
