import contextlib
import csv
import gzip
import io
import tarfile

import openpyxl
import polars as pl
import pytest
import xlsxwriter

from tests.sources.fuzzing import mutations
from traplake import limits
from traplake.errors import DataError
from traplake.lake.tables.specimens import SPECIMENS
from traplake.simulate.bold import bcdm_records, write_bold_export
from traplake.sources import bold
from traplake.sources.bold_specimens import specimen_tables, store_records

RANKS = {"phylum": "Arthropoda", "class": "Insecta", "order": "Diptera", "family": "Phoridae"}
ANIMALS = pl.DataFrame(
    {
        "sample_code": ["007", "007", None],
        "genus": ["Megaselia", None, "Phora"],
        "sequence": ["ACGT", None, "GGNT"],
    }
).with_columns(**{rank: pl.lit(name) for rank, name in RANKS.items()})
V5 = bcdm_records(ANIMALS)
V4_NAMES = {"fieldid": "fieldnum", "nuc": "nucleotides", "marker_code": "markercode"}
V4_NAMES |= {rank: f"{rank}_name" for rank in (*RANKS, "genus")}


def tsv(frame, **options):
    return frame.write_csv(separator="\t", **options).encode()


def as_package(content):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        for name, text in (("BOLD.datapackage.json", b"{}"), ("BOLD.tsv", content)):
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text))
    return packed.getvalue()


def as_workbook(frame):
    with xlsxwriter.Workbook(packed := io.BytesIO()) as book:
        frame.write_excel(book)
    return packed.getvalue()


FORMS = {
    "v5.tsv": tsv(V5, null_value="None"),
    "quoted.tsv": tsv(V5.with_columns(notes=pl.lit('two\nlines,\ta "tab"'))),
    "stray quote.tsv": tsv(V5.with_columns(notes=pl.lit('"5 m')), quote_style="never"),
    "windows.txt": tsv(V5.with_columns(site=pl.lit("Åsa")), line_terminator="\r\n").decode().encode("cp1252"),
    "joined.tsv": tsv(V5[:1])
    + b"\t" * (V5.width - 1)
    + b"\n"
    + tsv(V5[1:])
    + b"Total"
    + b"\t" * (V5.width - 1),
    "v5.jsonl": V5.write_ndjson().encode(),
    "v4.tsv.gz": gzip.compress(tsv(V5.rename(V4_NAMES))),
    "package.tar.gz": as_package(tsv(V5.rename({"nuc": "nucraw"}), null_value="None")),
    "saved again.csv": V5.write_csv(separator=";").encode("utf-16"),
    "saved again.xlsx": as_workbook(V5),
}


@pytest.fixture
def read(tmp_path):
    def tables(files, **options):
        stored = {}
        for name, content in files.items():
            (tmp_path / name).write_bytes(content)
            store_records(str(tmp_path / name), stored.setdefault(f"in/{name}", tmp_path / f"{name}.parquet"))
        specimens, photos, left_out = specimen_tables(stored, {}, **options)
        return SPECIMENS.conform(specimens).collect(), photos, left_out

    return tables


@pytest.mark.parametrize("name", FORMS)
def test_every_layout_gives_the_same_table(read, name):
    specimens = read({name: FORMS[name]})[0]
    assert specimens.select(ANIMALS.columns).equals(ANIMALS)
    assert specimens.equals(read({"v5.tsv": FORMS["v5.tsv"]})[0])


def test_a_record_across_two_blocks_is_read(read, monkeypatch):
    monkeypatch.setattr(bold, "_BLOCK_BYTES", 7)
    assert read({"a.tsv": FORMS["quoted.tsv"]})[0].select(ANIMALS.columns).equals(ANIMALS)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"id\tbarcode\ttaxon\n1\tACGT\tPhora\n", r"a\.tsv is in no known BOLD layout.*id, barcode, taxon"),
        (tsv(V5.rename({"nuc": "dna"})), "no known BOLD layout"),
        (FORMS["v5.tsv"][:-150], "line 4 .* cut short"),
        (FORMS["v5.jsonl"][:-50], "cut short"),
        (b"<!DOCTYPE html>\n<html>Error</html>", "no known BOLD layout"),
        (b"", "empty"),
    ],
    ids=range(6),
)
def test_other_files_are_refused_by_name(read, content, said):
    with pytest.raises(DataError, match=said):
        read({"a.tsv": content})


def test_a_line_past_the_limit_is_refused(read):
    with pytest.raises(DataError, match="over the limit"):
        read({"a.tsv": b"x" * (limits.LINE_BYTES + 1)})


def test_a_specimen_is_one_row_with_its_coi_barcode(read):
    other_marker = V5.with_columns(marker_code=pl.lit("28S"), nuc=pl.lit("T" * 50))
    barcodes = b">SIMUL2-21|Phoridae|COI-5P\r\n--ccaa\r\n>SIMUL1-21|Megaselia|ITS\r\nGGGGGGG\r\n"
    specimens = read({"a.tsv": tsv(other_marker), "b.tsv": tsv(V5), "c.fas": barcodes})[0].sort("process_id")
    assert specimens.select("sample_code", "sequence").rows() == [
        ("007", "ACGT"),
        ("007", "CCAA"),
        (None, "GGNT"),
    ]


def test_specimens_that_share_a_sample_id_stay_apart(read):
    specimens = read({"a.tsv": tsv(V5.with_columns(sampleid=pl.Series(["x", "x", "y"])))})[0]
    assert specimens["specimen_id"].to_list() == ["SIMUL1-21", "SIMUL2-21", "y"]


def test_what_is_left_out_is_counted(read):
    nameless = V5.head(1).with_columns(processid=pl.lit(None, pl.String), sampleid=pl.lit(None, pl.String))
    specimens, _, left_out = read({"a.tsv": tsv(pl.concat([V5, nameless]))}, only=["007"])
    assert len(specimens) == 2
    assert sorted(left_out.rows()) == [("no ID", "007", 1), ("sample not taken", None, 1)]


def test_each_photo_keeps_its_own_licence(read):
    listing = b"processid\timage_urls\tcopyright_licenses\nSIMUL1-21\ta.jpg|https://h.example/b.jpg\t|CC BY\n"
    photos = read({"photos.tsv": listing, "a.tsv": tsv(V5)})[1]
    assert photos.select("specimen_id", "uri", "licence").rows() == [
        ("SIM-0000001", "in/a.jpg", None),
        ("SIM-0000001", "https://h.example/b.jpg", "CC BY"),
    ]


@pytest.mark.parametrize("name", ["v5.tsv", "v5.jsonl", "v4.tsv.gz", "package.tar.gz", "a.fas"])
def test_damaged_exports_give_a_table_or_a_message(tmp_path, name):
    few = V5.select("processid", "sampleid", "fieldid", "order", "nuc", "marker_code")
    small = {
        "v5.tsv": tsv(few),
        "v5.jsonl": few.write_ndjson().encode(),
        "a.fas": b">A-1|Phora atra|COI-5P\nACGT\n",
    }
    for content in mutations(small.get(name) or FORMS[name], 60):
        (tmp_path / name).write_bytes(content)
        with contextlib.suppress(DataError):
            assert all(
                batch.columns == list(bold.COLUMNS) for batch in bold.read_records(str(tmp_path / name))
            )


def test_a_new_file_is_read_alone_and_field_ids_follow_the_sheet(cli, tmp_path, monkeypatch):
    from traplake.assets import FLOW
    from traplake.lake.run import open_run
    from traplake.sources import bold_specimens
    from traplake.study import Study

    def specimens():
        with open_run(Study.load(tmp_path / "study")) as run:
            for table in [*FLOW.upstream(FLOW.maker["specimens"]), SPECIMENS]:
                FLOW.perform(run, FLOW.maker[table.name])
            return run.read(SPECIMENS)["sample_code"].to_list()

    write_bold_export(tmp_path / "bold/a.tsv", ANIMALS)
    (tmp_path / "samples.csv").write_text("sample\n7\n")
    cli("init", tmp_path / "study", "--specimens", tmp_path / "bold", "--samples", tmp_path / "samples.csv")
    assert specimens() == ["7", "7", None]
    (tmp_path / "bold/b.tsv").write_bytes(
        tsv(bcdm_records(ANIMALS.head(1).with_columns(sample_code=pl.lit("8")), 9))
    )
    opened = []
    monkeypatch.setattr(
        bold_specimens, "read_records", lambda *a: opened.append(a[0]) or bold.read_records(*a)
    )
    assert specimens() == ["7", "7", None, "8"]
    assert opened == [str(tmp_path / "bold/b.tsv")]
    assert "1 specimens have a field ID that is no sample" in cli("check", tmp_path / "study").out


def process_ids(path):
    """By other readers than ours."""
    if path.suffix == ".xlsx":
        rows = list(openpyxl.load_workbook(path, read_only=True)["Lab Sheet"].values)[2:]
    elif path.suffix == ".fasta":
        return {line[1:].split("|")[0] for line in path.read_text().splitlines() if line.startswith(">")}
    else:
        rows = list(
            csv.reader(path.read_text(errors="replace").split("\n"), delimiter="\t", quoting=csv.QUOTE_NONE)
        )
    column = 1 if path.suffix == ".xlsx" else 0
    return {row[column] for row in rows[1:] if row and row[column]}


def test_every_real_export_has_the_specimens_that_another_reader_finds(read, data):
    found = {}
    for path in (data / "bold-exports").iterdir():
        found[path.name] = read({path.name: path.read_bytes()})[0]
        assert sorted(found[path.name]["process_id"]) == sorted(process_ids(path))
    assert len(found) == 6
    assert found["v5_bcdm.tsv"]["sequence"].count() == 1648
    assert "None" not in found["v5_bcdm.tsv"]["sample_code"]
