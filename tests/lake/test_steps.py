"""Keyed work, on a flow small enough to watch every call."""

import shutil
from pathlib import Path

import polars as pl
import pytest

from traplake.errors import DataError
from traplake.lake import integrity
from traplake.lake.files import read_bytes
from traplake.lake.run import Task, open_run
from traplake.lake.schema import INTEGER, TEXT, Column, Table
from traplake.lake.step import Flow, step
from traplake.study import Study
from traplake.study_file import create_study

SIZES = Table("sizes", "", ("name",), (Column("name", TEXT, ""), Column("size", INTEGER, "")))
TOTAL = Table("total", "", ("name",), (Column("name", TEXT, "", "sizes.name"), Column("size", INTEGER, "")))
opened = []


def measure(locations):
    opened.append(Path(locations[0]).name)
    content = read_bytes(locations[0])
    if content == b"bad":
        raise DataError("not a photo")
    if content == b"growing":
        with Path(locations[0]).open("ab") as file:
            file.write(b" still")
    return pl.DataFrame({"size": [len(content)]}), {}


def photos(run):
    return run.files.below(run.study.inputs.images)


@step([SIZES], files=photos)
def sizes(run):
    results = run.per_file("sizes", measure, [Task(uri, uri, (uri,)) for uri in photos(run)], key=1)
    return SIZES.from_rows([{"name": r.task.name, "size": r.frame().item()} for r in results.done])


@step([TOTAL], [SIZES])
def total(run):
    return pl.DataFrame({"name": ["all", "all"], "size": run.read(SIZES)["size"].sum()})


FLOW = Flow([total, sizes])


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "a [odd] study's name"
    (folder / "in").mkdir(parents=True)
    (folder / "in/a").write_text("1")
    (folder / "in/b").write_text("22")
    create_study(folder, {"inputs": {"images": "in"}})
    return folder


def perform(folder):
    """The steps that ran, the files that were opened, the total and the errors."""
    opened.clear()
    with open_run(Study.load(folder)) as run:
        outcomes = {step.name: FLOW.perform(run, step) for step in FLOW.steps}
        ran = [name for name, (_, computed) in outcomes.items() if computed]
        return (
            ran,
            sorted(opened),
            run.read(TOTAL)["size"][0],
            [p.message for p in outcomes["sizes"][0].problems],
        )


def test_only_new_work_is_done(folder):
    assert perform(folder) == (["sizes", "total"], ["a", "b"], 3, [])
    assert perform(folder) == ([], [], 3, [])
    (folder / "in/c").write_text("333")
    assert perform(folder) == (["sizes", "total"], ["c"], 6, [])
    (folder / "in/a").write_text("7")
    assert perform(folder) == (["sizes"], ["a"], 6, [])
    (folder / "in/b").unlink()
    assert perform(folder) == (["sizes", "total"], [], 4, [])
    assert len(list((folder / "lake/work/sizes").iterdir())) == 2


def test_a_copied_study_has_nothing_to_do(folder, tmp_path):
    perform(folder)
    shutil.copytree(folder, tmp_path / "copy", copy_function=shutil.copyfile)
    shutil.rmtree(folder)
    assert perform(tmp_path / "copy") == ([], [], 3, [])


def test_a_study_moved_away_from_its_inputs_still_finds_them(folder, tmp_path):
    create_study(tmp_path / "beside", {"inputs": {"images": f"../{folder.name}/in"}})
    perform(tmp_path / "beside")
    (tmp_path / "far").mkdir()
    moved = (tmp_path / "beside").rename(tmp_path / "far/away")
    assert perform(moved) == ([], [], 3, [])


def test_a_bad_file_fails_alone_and_is_tried_again(folder):
    (folder / "in/c").write_text("bad")
    assert perform(folder)[1:] == (["a", "b", "c"], 3, ["in/c: not a photo"])
    assert perform(folder)[1] == ["c"]
    (folder / "in/c").write_text("good")
    assert perform(folder)[1:] == (["c"], 7, [])


def test_a_file_that_changes_while_it_is_read_is_not_kept(folder):
    (folder / "in/c").write_text("growing")
    _, _, size, [message] = perform(folder)
    assert size == 3
    assert "in/c changed while it was being read" in message
    assert perform(folder)[1:] == (["c"], 16, [])


def test_a_missing_folder_is_an_error_and_keeps_the_work(folder):
    perform(folder)
    (folder / "in").rename(folder / "away")
    with pytest.raises(DataError, match="in: no such file or folder"):
        perform(folder)
    (folder / "away").rename(folder / "in")
    assert perform(folder) == ([], [], 3, [])


def test_tables_of_different_runs_are_not_published_together(folder):
    perform(folder)
    (folder / "in/c").write_text("333")
    with open_run(Study.load(folder)) as run:
        FLOW.perform(run, sizes)
        with pytest.raises(DataError, match="`total` is older than its inputs"):
            FLOW.records(run.lake)


def test_checks_find_repeated_keys_and_dangling_links(folder):
    perform(folder)
    with open_run(Study.load(folder)) as run:
        assert integrity.faults(run.lake, FLOW, sizes, SIZES) == []
        repeated, dangling = integrity.faults(run.lake, FLOW, total, TOTAL)
    assert "1 rows of `total` repeat" in repeated
    assert "such as all, are not in `sizes`" in dangling
