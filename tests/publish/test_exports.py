import json
import shutil
import subprocess
import zipfile

import biom
import numpy as np
import openpyxl
import polars as pl
import pytest
from biom.cli.table_validator import TableValidator
from dwca.read import DwCAReader

import traplake
from tests.publish.studies import FORMULA, run_study

TOTALS = {"007": 140, "NA": 56, "=1+1": 25}
READS = {"007": 10_040, "NA": 7530, "=1+1": 2900, "NOPHOTO": 1400}
RANKS = ("phylum", "class", "order", "family", "genus", "species", "cluster")
DWC = "http://rs.tdwg.org/dwc/terms/"


@pytest.fixture
def export(cli, study, tmp_path):
    def run(format, name, *options, source=study):
        cli("export", source, "--format", format, "--out", tmp_path / name, *options)
        return tmp_path / name

    return run


@pytest.fixture(scope="module")
def lone_study(tmp_path_factory):
    files = {"read_table": "otu,ONLY\notu1,5000\n", "counts": "sample,count\nONLY,12\n"}
    return run_study(tmp_path_factory.mktemp("lone") / "study", files)


def sums(rows, column):
    return dict(rows.drop_nulls(column).group_by("sample_code").agg(pl.col(column).sum()).rows())


def run_r(folder, packages, script):
    """What the script prints, as JSON. Skips without R or the packages."""
    if not shutil.which("Rscript"):
        pytest.skip("R is not installed")
    needed = ", ".join(f'"{name}"' for name in (*packages, "jsonlite"))
    guard = f"for (name in c({needed})) if (!nzchar(system.file(package = name))) quit(status = 77)\n"
    (folder / "test.R").write_text(f"{guard}cat(jsonlite::toJSON({{{script}}}, auto_unbox = TRUE))", "utf-8")
    ended = subprocess.run(["Rscript", "test.R"], cwd=folder, capture_output=True, encoding="utf-8")
    if ended.returncode == 77:
        pytest.skip(f"R lacks one of {needed}")
    assert ended.returncode == 0, ended.stderr
    return json.loads(ended.stdout)


@pytest.mark.parametrize("rank", RANKS)
def test_every_rank_has_the_same_totals(export, rank):
    rows = pl.read_parquet(export("parquet", "out.parquet", "--rank", rank))
    assert sums(rows, "estimate") == pytest.approx(TOTALS)
    assert sums(rows, "draw") == TOTALS
    assert sums(rows, "read_count") == READS
    assert sums(rows, "estimate_per_trap_day") == pytest.approx({"007": 20, "NA": 4, "=1+1": 5})


def test_missing_samples_have_a_status_and_no_number(export):
    rows = pl.read_csv(export("csv", "out.csv"), infer_schema=False)
    missing = rows.filter(pl.col("sample_code").is_in(["NOPHOTO", "NOREADS", "LOST"]))
    assert missing["sample_code"].n_unique() == 3
    assert "ok" not in missing["status"]
    assert missing.select("estimate", "lower", "upper", "draw").null_count().row(0) == (missing.height,) * 4
    assert missing.filter(pl.col("sample_code") != "NOPHOTO")["presence"].to_list() == [None, None]


def test_csv_states_its_inputs_and_disarms_formulas(export, study):
    out = export("csv", "out.csv")
    assert {"007", "NA", "'=1+1"} < set(pl.read_csv(out, infer_schema=False)["sample_code"])
    about = out.with_name("out.csv.about.txt").read_text("utf-8")
    assert traplake.open(study).sql("SELECT description FROM calibration").item() in about
    assert "read_table: read_table.csv (SHA-256 " in about
    assert str(study) not in about


def test_draws_are_seeded_unbiased_and_add_up_across_ranks(export):
    def drawn(seed, rank="cluster"):
        return pl.read_parquet(export("parquet", "out.parquet", "--rank", rank, "--seed", seed)).drop_nulls(
            "draw"
        )

    draws = [drawn(seed) for seed in range(20)]
    counts, estimates = np.array([rows["draw"] for rows in draws]), draws[0]["estimate"].to_numpy()
    assert drawn(0).equals(draws[0])
    assert len(np.unique(counts, axis=0)) > 1
    assert np.abs(counts - estimates).max() < 1
    assert counts.mean(axis=0) == pytest.approx(estimates, abs=0.35)
    by_order = draws[3].group_by("sample_code", "order").agg(pl.col("draw").sum())
    assert set(by_order.rows()) == set(drawn(3, "order").select(by_order.columns).rows())


def test_xlsx_keeps_text_as_text_and_missing_blank(export):
    book = openpyxl.load_workbook(export("xlsx", "out.xlsx"))
    cells = [cell for sheet in book for row in sheet for cell in row]
    assert not [cell for cell in cells if cell.data_type == "f"]
    assert {FORMULA, "{=1+1}", "=1+1", "007"} <= {cell.value for cell in cells}
    matrix = {row[0]: row[3:] for row in list(book["Matrix"].values)[1:]}
    assert {code: sum(matrix.pop(code)) for code in TOTALS} == pytest.approx(TOTALS)
    assert {code: set(values) for code, values in matrix.items()} == {
        c: {None} for c in ("NOPHOTO", "NOREADS", "LOST")
    }
    assert {"status", "sheet_status", "trap_days"} <= set(next(book["Samples"].values))


def test_vegan_loads_it(export, tmp_path):
    export("vegan", "estimates")
    export("vegan", "draws.csv", "--value", "draw", "--rank", "cluster")
    script = """
    source("estimates/load.R", chdir = TRUE)
    found <- list(totals = as.list(rowSums(community)), days = samples$trap_days, notes = samples$notes,
                  distances = length(vegan::vegdist(community)))
    source("draws_load.R", chdir = TRUE)
    richness <- unname(vegan::estimateR(community)["S.obs", ])
    c(found, list(draws = as.list(rowSums(community)), richness = richness))
    """
    found = run_r(tmp_path, ["vegan"], script)
    assert found["totals"] == found["draws"] == TOTALS
    assert dict(zip(found["totals"], found["days"], strict=True)) == {"007": 7, "NA": 14, "=1+1": 5}
    assert FORMULA in found["notes"]
    assert (found["distances"], len(found["richness"])) == (3, 3)
    assert set(pl.read_csv(tmp_path / "estimates/missing_samples.csv")["sample_code"]) == {
        "NOPHOTO",
        "NOREADS",
        "LOST",
    }


def test_phyloseq_loads_its_tables_and_biom(export, lone_study, tmp_path):
    export("phyloseq", "tables", "--rank", "cluster")
    export("phyloseq", "lone", source=lone_study)
    export("biom", "table.biom")
    export("biom", "lone.biom", source=lone_study)
    script = """
    sums <- function(physeq) as.list(phyloseq::sample_sums(physeq))
    source("lone/load.R", chdir = TRUE)
    lone <- sums(physeq)
    source("tables/load.R", chdir = TRUE)
    list(lone = lone, tables = sums(physeq), orders = sums(phyloseq::tax_glom(physeq, "order")),
         biom = sums(phyloseq::import_biom("table.biom")),
         lone_biom = sum(biomformat::biom_data(biomformat::read_biom("lone.biom"))))
    """
    found = run_r(tmp_path, ["phyloseq"], script)
    assert found == {
        "lone": {"ONLY": 12},
        "tables": TOTALS,
        "orders": TOTALS,
        "biom": TOTALS,
        "lone_biom": 12,
    }


@pytest.mark.parametrize(
    ("value", "totals"),
    [
        ("estimate", TOTALS),
        ("draw", TOTALS),
        ("reads", READS),
        ("share", dict.fromkeys(READS, 1)),
        ("presence", {"007": 3, "NA": 3, "=1+1": 2, "NOPHOTO": 2}),
    ],
)
def test_biom_holds_the_samples_that_have_the_value(export, value, totals):
    out = export("biom", "out.biom", "--value", value)
    assert TableValidator().run(table=str(out), format_version=None)["valid_table"]
    table = biom.load_table(out)
    assert dict(zip(table.ids(), table.sum("sample"), strict=True)) == pytest.approx(totals)
    assert table.metadata("Phoridae", "observation")["taxonomy"][2:4] == ["o__Diptera", "f__Phoridae"]
    assert float(table.metadata("NA")["trap_days"]) == 14
    assert "LOST (" in json.loads(out.read_text())["comment"]


def test_biom_of_one_sample_with_one_unnamed_taxon(export, lone_study):
    table = biom.load_table(export("biom", "lone.biom", source=lone_study))
    assert table.get_value_by_ids("otu1", "ONLY") == pytest.approx(12)


@pytest.mark.parametrize("rank", ["cluster", "family"])
def test_darwin_core_records_reads_and_marks_estimates(export, rank):
    out = export("dwca", "out.zip", "--rank", rank)
    reads, estimates, sequences = dict.fromkeys(READS, 0), dict.fromkeys(TOTALS, 0), {}
    with DwCAReader(str(out)) as archive:
        assert archive.metadata.findtext("dataset/title") == "Flies & <wasps>"
        for row in archive:
            record = {term.removeprefix(DWC): value for term, value in row.data.items()}
            code = record["eventID"]
            assert (record["organismQuantityType"], record["sampleSizeValue"]) == (
                "DNA sequence reads",
                str(READS[code]),
            )
            assert not record["scientificName"].startswith("unclassified")
            reads[code] += int(record["organismQuantity"])
            for extension in row.extensions:
                if extension.rowtype.endswith("DNADerivedData"):
                    sequence = extension.data["http://rs.gbif.org/terms/dna_sequence"]
                    sequences[code, record["verbatimIdentification"]] = sequence
                else:
                    assert extension.data[DWC + "measurementType"].startswith("modelled")
                    estimates[code] += float(extension.data[DWC + "measurementValue"])
            if code == "NA":
                assert (record["eventDate"], record["samplingEffort"]) == (
                    "2022-07-01/2022-07-15",
                    "14 trap-days",
                )
    assert (reads, estimates) == (READS, pytest.approx(TOTALS))
    assert sequences["007", "fly1" if rank == "cluster" else "Phoridae"] == "AAATTTAAATTT"
    assert sequences["NA", "vague" if rank == "cluster" else "unclassified Diptera"] == "ACCACCACCACC"
    assert b"\nLOST," in zipfile.ZipFile(out).read("samples.csv")


@pytest.mark.parametrize(
    ("options", "words"),
    [(["--format", "sav"], "phyloseq"), (["--rank", "tribe"], "genus"), (["--value", "mass"], "presence")],
)
def test_unknown_choices_are_listed(cli, study, tmp_path, options, words):
    assert words in cli("export", study, "--out", tmp_path / "out", *options, code=2).err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("format", "target"), [("csv", "inputs/counts.csv"), ("csv", "lake/lake.duckdb"), ("vegan", "inputs")]
)
def test_no_export_replaces_an_input_or_the_lake(cli, study, format, target):
    before = {path: path.read_bytes() for path in (study / "inputs").iterdir()}
    cli("export", study, "--format", format, "--out", study / target, code=2)
    assert {path: path.read_bytes() for path in (study / "inputs").iterdir()} == before
