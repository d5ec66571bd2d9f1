import shutil
import subprocess
import sys
import time

import dagster as dg
import pytest

import traplake
from tests.system.studies import COMMAND, differing, run_process, tables
from traplake.lake.run import open_run
from traplake.study import Study


def errors(text):
    return [line for line in text.splitlines() if line.startswith("error:")]


def statuses(study):
    return dict(traplake.open(study).sql("SELECT sample_code, status = 'ok' FROM sample_status").iter_rows())


def test_bad_files_fail_their_own_samples_and_the_next_run_finishes(cli, fresh, expected):
    inputs = fresh / "inputs"
    reads, photo, sheet = (
        inputs / "reads/S02_Rep1.R1.fastq.gz",
        inputs / "photos/S03.jpg",
        inputs / "samples.csv",
    )
    good = {path: path.read_bytes() for path in (reads, photo, sheet)}
    reads.write_bytes(good[reads][: len(good[reads]) // 2])
    photo.write_bytes(b"not a photo")
    sheet.write_bytes(good[sheet] + good[sheet].splitlines(True)[-1].replace(b"Site", b"Plot"))

    messages = errors(cli("run", fresh, code=1).err)
    assert [sum(path.name in message for message in messages) for path in good] == [1, 1, 1]
    assert len(messages) == 3
    assert statuses(fresh) == {"S01": True, "S02": False, "S03": False, "S04": False}

    for path, content in good.items():
        path.write_bytes(content)
    cli("run", fresh)
    assert differing(tables(fresh), expected) == []


def test_a_second_run_is_refused_while_the_first_writes(study):
    with open_run(Study.load(study)):
        second = run_process("run", study)
    assert second.returncode == 1
    assert "Another run" in second.stderr


def test_a_killed_run_leaves_the_old_snapshot_and_the_next_one_finishes(cli, study, expected):
    sheet = study / "inputs" / "samples.csv"
    rows = sheet.read_text()
    sheet.write_text(rows.replace("Site 1", "Meadow"))
    rewritten = study / "lake" / "tables" / "samples.parquet"
    before = rewritten.stat().st_mtime_ns
    with subprocess.Popen([*COMMAND, "run", study]) as process:
        while process.poll() is None and rewritten.stat().st_mtime_ns == before:
            time.sleep(0.002)
        process.kill()
    assert differing(tables(study), expected) == []

    sheet.write_text(rows)
    cli("run", study)
    assert differing(tables(study), expected) == []
    assert list(study.rglob("*.partial*")) == []
    with dg.DagsterInstance.from_config(str(study / "dagster")) as history:
        assert [run.status.value for run in history.get_runs()] == ["SUCCESS", "FAILURE", "SUCCESS"]


@pytest.fixture
def small_disk(tmp_path):
    folder = tmp_path / "disk"
    folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", folder]
    if sys.platform != "linux" or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("a small disk can't be mounted here")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.mark.parametrize("free_bytes", [0, 2**21])
def test_a_full_disk_is_named_and_loses_nothing(cli, built, small_disk, expected, free_bytes):
    study = shutil.copytree(built, small_disk / "study")
    sheet = study / "inputs" / "samples.csv"
    sheet.write_text(sheet.read_text().replace("Site 1", "Meadow"))
    ballast = small_disk / "ballast"
    ballast.write_bytes(bytes(shutil.disk_usage(small_disk).free - free_bytes))

    failed = run_process("run", study)
    assert failed.returncode == 1
    assert "disk is full" in failed.stderr
    assert "Traceback" not in failed.stderr
    assert differing(tables(study), expected) == []

    ballast.unlink()
    cli("run", study)
    assert set(tables(study)["samples"]["site"]) == {"Meadow", "Site 2"}
