import gzip
import hashlib
import json
import logging
import shutil

import polars as pl
import pytest

from traplake.assets import FLOW
from traplake.errors import DataError
from traplake.lake.run import open_run
from traplake.sources.services import client, ena, zenodo
from traplake.study import Study
from traplake.study_file import create_study

EVERYTHING = {"ena": ["PRJ1"], "bold": ["DS-X"], "zenodo": [7]}
FASTQ = "A_Rep1.R1.fastq.gz"
PLACES = {
    FASTQ: (f"ena/{FASTQ}", f"ena/{FASTQ}"),
    "sheet.csv": ("zenodo/7/the sheet.csv", "zenodo/the sheet.csv"),
    "photo0": ("bold/DS-X/medium/photo0.jpg", "bold/objects/photo0.jpg"),
    "/download": ("bold/DS-X.jsonl", None),
}


@pytest.fixture
def study(tmp_path):
    def make(name="study", **downloads):
        (tmp_path / name / "study.toml").unlink(missing_ok=True)
        return create_study(tmp_path / name, {"downloads": downloads}).directory

    return make


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def transfers(services):
    return [r for part in ("fastq.gz", "/content", "/download", "/objects/") for r in services.asked(part)]


def test_files_join_the_inputs_and_their_size_is_shown_first(cli, services, study):
    folder = study(**EVERYTHING)
    assert "ENA PRJ1: 4 of 4 files to download, 25.7 kB." in cli("download", folder, "--size").out
    assert "Nothing is downloaded yet" in cli("check", folder).out
    assert transfers(services) == []
    assert "BOLD DS-X: 4 records." in cli("download", folder).err
    inputs = Study.load(folder).inputs
    assert (inputs.reads, len(inputs.specimens)) == (["downloads/ena"], 2)
    assert (folder / "downloads/zenodo/7/photos/inner/a.txt").read_text() == "A" * 500
    table = pl.read_parquet(folder / "lake/tables/downloads.parquet")
    assert len(table) == 11
    assert set(table["licence"]) == {None, "cc-by-4.0", "CC BY | 4.0"}
    assert {request.headers["User-Agent"].split("/")[0] for request in services.requests} == {"traplake"}


def test_nothing_is_downloaded_twice(cli, services, study, tmp_path):
    first = study(**EVERYTHING)
    cli("download", first)
    services.requests.clear()
    cli("download", first)
    cli("download", study("second", **EVERYTHING))
    shutil.rmtree(first / "downloads/ena")
    cli("download", first)
    assert (first / "downloads/ena" / FASTQ).exists()
    shutil.rmtree(tmp_path / "cache")
    cli("download", study(**EVERYTHING, samples=["A", "B"]))
    assert transfers(services) == []


@pytest.mark.parametrize("fault", ["cut", "short", "web page", "garbled", 429, 503])
def test_a_passing_fault_is_retried(cli, services, study, fault):
    services.faults = {part: [fault, fault] for part in [*PLACES, "/query", "api/images", "records/7"]}
    services.faults["filereport"] = [fault]
    cli("download", folder := study(**EVERYTHING))
    assert not any(services.faults.values())
    assert len(list(folder.rglob("*.fastq.gz"))) == 4
    for ours, theirs in PLACES.values():
        if theirs:
            assert (folder / "downloads" / ours).read_bytes() == (services.folder / theirs).read_bytes()
    assert len((folder / "downloads/bold/DS-X.jsonl").read_text().splitlines()) == 4


@pytest.mark.parametrize(
    ("part", "fault", "said"),
    [
        (FASTQ, "garbled", "checksum"),
        (FASTQ, "web page", "web page"),
        (FASTQ, 404, "status 404"),
        ("sheet.csv", 503, "status 503"),
        ("/download", "short", "of 4 records"),
        ("/download", "cut", "was cut"),
        ("/download", "web page", "web page"),
    ],
)
def test_a_lasting_fault_leaves_no_bad_file(cli, services, study, tmp_path, part, fault, said):
    services.faults = {part: [fault] * 50}
    folder = study(**EVERYTHING)
    assert said in cli("download", folder, code=1).err
    assert len(services.asked(part)) == (1 if fault == 404 else client.ATTEMPTS)
    assert not (folder / "downloads" / PLACES[part][0]).exists()
    services.faults = {}
    cli("download", folder)
    cli("download", clean := study("clean", **EVERYTHING))
    assert sorted(contents(folder / "downloads").values()) == sorted(contents(clean / "downloads").values())
    assert list(tmp_path.glob("cache/*/*.part")) == []


@pytest.mark.parametrize("answer", [None, "no ranges", "wrong range", 403, 416, "web page"])
def test_a_cut_file_is_resumed_or_else_begun_again(cli, services, study, answer):
    services.faults = {FASTQ: ["cut", answer]}
    cli("download", folder := study(ena=["PRJ1"]))
    whole = (services.folder / "ena" / FASTQ).read_bytes()
    assert services.asked(FASTQ)[1].headers["Range"] == f"bytes={len(whole) // 2}-"
    assert len(services.asked(FASTQ)) == (2 if answer in (None, "no ranges") else 3)
    assert (folder / "downloads/ena" / FASTQ).read_bytes() == whole


def test_attempts_are_free_while_a_file_grows(cli, services, study):
    services.faults = {FASTQ: ["cut"] * (client.ATTEMPTS + 2)}
    cli("download", study(ena=["PRJ1"]))


def test_rate_limits_and_retry_after_are_kept(cli, services, study, monkeypatch):
    monkeypatch.setattr(client, "REQUESTS_PER_SECOND", {"ftp.sra.ebi.ac.uk": 10})
    services.faults = {"filereport": ["wait"]}
    cli("download", study(ena=["PRJ1"]))
    refused, _, again, *files = (request.time for request in services.requests)
    assert again - refused >= 1
    assert max(files) - again >= 0.3


def test_only_the_samples_taken_stay_and_own_files_are_not_touched(cli, services, study):
    cli("download", folder := study(**EVERYTHING))
    (folder / "downloads/ena/mine.fastq.gz").write_text("mine")
    cli("download", study(ena=["PRJ1"], bold=["DS-X"], samples=["b"]))
    names = {path.name for path in contents(folder / "downloads") if path.suffix in (".gz", ".jpg", ".txt")}
    assert names == {"B_Rep1.R1.fastq.gz", "B_Rep1.R2.fastq.gz", "mine.fastq.gz", "photo2.jpg", "photo3.jpg"}


def test_files_that_the_user_has_are_used_if_they_are_right(cli, services, study, tmp_path):
    have = shutil.copytree(services.folder, tmp_path / "have")
    (have / "ena" / FASTQ).write_text("another file")
    cli("download", study(ena=["PRJ1"], zenodo=[7], have=[str(have)]))
    assert [request.path.rsplit("/", 1)[-1] for request in transfers(services)] == [FASTQ]


def test_a_photo_that_is_gone_or_broken_is_reported_and_the_rest_are_kept(cli, services, study):
    (services.folder / "bold/objects/photo1.jpg").unlink()
    folder = study(bold=["DS-X"])
    services.faults = {"photo0": ["short"] * client.ATTEMPTS}
    assert "2 photo(s) are left out" in cli("download", folder).err
    assert {path.name for path in folder.rglob("*.jpg")} == {"photo2.jpg", "photo3.jpg"}
    assert "1 photo(s) are left out" in cli("download", folder).err
    assert len((folder / "downloads/bold/DS-X.photos.tsv").read_text().splitlines()) == 4


def test_a_complete_study_outlasts_an_outage_and_gets_back_deleted_files(cli, services, study):
    def perform():
        with open_run(Study.load(folder)) as run:
            FLOW.perform(run, FLOW.maker["downloads"])

    cli("download", folder := study(ena=["PRJ1"]))
    services.faults = {"filereport": [503] * client.ATTEMPTS}
    cli("download", folder, code=1)
    services.requests.clear()
    perform()
    assert services.requests == []
    (folder / "downloads/ena" / FASTQ).unlink()
    perform()
    assert (folder / "downloads/ena" / FASTQ).exists()


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"ena": ["PRJ2"]}, "no public runs under PRJ2"),
        ({"ena": ["PRJ1"], "samples": ["C"]}, "ENA's samples: A, B"),
        ({"bold": ["DS-Y"]}, "no public records"),
        ({"zenodo": [7], "zenodo_files": ["*.tif"]}, "It holds photos.zip, the sheet.csv"),
        ({"checklists": ["dyntaxa"]}, "DYNTAXA_KEY"),
        ({"urls": ["example.org/a.csv"]}, "no web address"),
    ],
)
def test_what_cannot_be_had_is_named(cli, services, study, settings, said):
    assert said in cli("download", study(**settings), code=1).err


def test_no_key_reaches_another_host_a_log_or_the_lake(cli, services, study, monkeypatch, caplog):
    monkeypatch.setenv("DYNTAXA_KEY", "s3cret")
    dyntaxa = "api.artdatabanken.se/taxonservice/v1/darwincore/download"
    services.redirects[dyntaxa] = "https://storage.example/taxa.zip"
    services.files["storage.example/taxa.zip"] = b"taxonID,scientificName,taxonRank\n"
    services.files["lab.example/a.csv"] = b"a,b\n"
    folder = study(checklists=["dyntaxa"], urls=["https://lab.example/a.csv?token=s3cret"])
    services.faults = {"a.csv": [401]}
    with caplog.at_level(logging.INFO):
        said = [cli("download", folder, code=1), cli("download", folder)]
    assert services.asked(dyntaxa)[0].headers["Ocp-Apim-Subscription-Key"] == "s3cret"
    assert "s3cret" not in str(services.asked("storage.example")[-1].headers)
    assert services.asked("a.csv")[0].query == {"token": "s3cret"}
    table = pl.read_parquet(folder / "lake/tables/downloads.parquet")
    assert "s3cret" not in f"{said} {caplog.text} {table.rows()} {contents(folder / 'lake')}"


def test_ncbi_is_verified_by_its_md5_file(cli, services, study):
    dump, path = gzip.compress(b"dump"), "ftp.ncbi.nlm.nih.gov/pub/taxonomy/taxdump.tar.gz"
    services.files = {path: dump, f"{path}.md5": f"{hashlib.md5(b'').hexdigest()}  taxdump.tar.gz\n".encode()}
    folder = study(checklists=["ncbi"])
    assert "checksum" in cli("download", folder, code=1).err
    services.files[f"{path}.md5"] = hashlib.md5(dump).hexdigest().encode()
    cli("download", folder)
    assert (folder / "downloads/taxonomy/taxdump.tar.gz").read_bytes() == dump


def report(*rows):
    header = "run_accession sample_accession sample_alias submitted_ftp submitted_md5 fastq_ftp fastq_md5"

    def cells(run, sample, alias, *lists):
        pairs = ((paths, ";".join(["0" * 32] * len(paths.split(";"))) if paths else "") for paths in lists)
        return [run, sample, alias, *(cell for pair in pairs for cell in pair)]

    return "\n".join("\t".join(row) for row in [header.split(), *(cells(*row) for row in rows)]).encode()


def test_runs_are_named_for_their_sample_with_the_mates_in_order():
    runs = ena.parse_report(
        report(
            ("R1", "S1", "trap 1/x", "h/a.bam", "h/R1.fastq.gz;h/R1_1.fastq.gz;h/R1_2.fastq.gz"),
            ("R2", "S1", "trap 1/x", "h/fwd.fq.gz;h/back.fq.gz", "h/R2_1.fastq.gz;h/R2_2.fastq.gz"),
            ("R3", "S2", "", "h/G_Rep3.R2.fastq.gz;h/G_Rep3.R1.fastq.gz", "h/R3_1.fastq.gz;h/R3_2.fastq.gz"),
        )
    )
    assert {name: [file.path for file in run.mates] for run, name in ena.library_names(runs).items()} == {
        "trap_1_x_Rep1": ["h/R1_1.fastq.gz", "h/R1_2.fastq.gz"],
        "trap_1_x_Rep2": ["h/R2_1.fastq.gz", "h/R2_2.fastq.gz"],
        "G_Rep3": ["h/G_Rep3.R1.fastq.gz", "h/G_Rep3.R2.fastq.gz"],
    }


def test_two_samples_of_one_name_are_not_pooled():
    runs = ena.parse_report(report(*((f"R{n}", f"S{n}", "trap", "", f"h/R{n}.fastq.gz") for n in (1, 2))))
    with pytest.raises(DataError, match="S1, S2 are all called trap"):
        ena.library_names(runs)


def test_the_real_replies_are_read(data):
    content = (data / "service-replies/ena_filereport_PRJEB27581.tsv").read_bytes()
    runs = ena.parse_report(content)
    assert len(runs) == content.count(b"\nERR") == 16
    assert sum(len(run.mates) for run in runs) == content.count(b".fastq.gz")
    record = json.loads((data / "service-replies/zenodo_record_3904280.json").read_bytes())
    assert [(f.url, f.size, f"md5:{f.md5}") for f in zenodo.parse_record(record, "3904279")] == [
        (entry["links"]["self"], entry["size"], entry["checksum"]) for entry in record["files"]
    ]
