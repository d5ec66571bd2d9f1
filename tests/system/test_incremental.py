import os
import shutil

import traplake
from tests.system.studies import differing, tables


def files_of(study, code):
    return sorted(path for path in (study / "inputs").rglob(f"{code}*") if path.is_file())


def times(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


def test_a_second_run_computes_nothing_even_in_a_copy(cli, study):
    before = times(study / "lake")
    assert "Up to date" in cli("run", study).err
    assert times(study / "lake") == before


def test_check_reads_only_what_no_run_has_read_and_writes_nothing(cli, study):
    coco = study / "inputs" / "annotations.json"
    before, said, status = times(study), cli("check", study).out, coco.stat()
    coco.write_bytes(bytes(status.st_size))
    assert "annotations.json" in cli("check", study, code=1).out
    os.utime(coco, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert cli("check", study).out == said
    assert times(study) == before


def test_a_sample_can_be_taken_out_and_put_back_without_opening_the_others(
    cli, study, expected, tmp_path, monkeypatch
):
    # Every table counts as large, so those that only grow are appended to.
    monkeypatch.setattr("traplake.lake.snapshot._LARGE_ROWS", 1)
    sheet = study / "inputs" / "samples.csv"
    rows = sheet.read_text()
    sheet.write_text("".join(row for row in rows.splitlines(True) if not row.startswith("S03")))
    moved = {path: shutil.move(path, tmp_path / path.name) for path in files_of(study, "S03")}
    cli("run", study)
    left = tables(study)
    assert [
        name for name, frame in left.items() if "S03" in frame.get_column("sample_code", default=[])
    ] == []
    assert left["abundance"]["sample_code"].n_unique() == 3

    # Zeros of the same size and time: the run notices only if it opens one of these.
    for path in (path for code in ("S02", "S04") for path in files_of(study, code)):
        status = path.stat()
        path.write_bytes(bytes(status.st_size))
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    sheet.write_text(rows)
    for path, aside in moved.items():
        shutil.move(aside, path)
    cli("run", study)
    assert differing(tables(study), expected) == []


def test_a_run_and_an_open_shell_do_not_disturb_each_other(cli, study):
    query = "SELECT count(*) FROM samples WHERE site = 'Meadow'"
    sheet = study / "inputs" / "samples.csv"
    sheet.write_text(sheet.read_text().replace("Site 1", "Meadow"))
    lake = traplake.open(study)
    with lake.connect() as shell:
        cli("run", study)
        assert shell.execute(query).fetchone() == (0,)
        assert shell.execute("SELECT count(*) > 0 FROM abundance").fetchone() == (True,)
        assert lake.sql(query).item() == 2
