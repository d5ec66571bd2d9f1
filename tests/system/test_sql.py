import csv
import io
import json

import pytest

import traplake


@pytest.fixture(scope="module")
def query():
    return "SELECT sample_code, collected_on, NULL AS nothing, 'NaN'::DOUBLE AS odd FROM samples ORDER BY 1"


def test_every_format_and_python_give_the_same_rows(cli, built, query):
    frame = traplake.open(built).sql(query)
    wanted = [(code, str(day)) for code, day in frame.select("sample_code", "collected_on").iter_rows()]
    as_csv = list(csv.DictReader(io.StringIO(cli("sql", built, query, "--format", "csv").out)))
    as_json = json.loads(cli("sql", built, query, "--format", "json").out)
    assert len(wanted) == 4
    for rows in (as_csv, as_json):
        assert [(row["sample_code"], row["collected_on"]) for row in rows] == wanted
    assert (as_csv[0]["nothing"], as_json[0]["nothing"], as_json[0]["odd"]) == ("", None, None)
    assert all(code in cli("sql", built, query).out for code, _ in wanted)


def test_without_a_query_the_tables_are_listed_with_their_meaning(cli, built, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO())
    listed = {row["name"]: row["comment"] for row in json.loads(cli("sql", built, "--format", "json").out)}
    assert {"samples", "abundance", "leaderboard"} <= listed.keys()
    assert all(listed.values())


@pytest.mark.parametrize(
    ("bad", "named"), [("FROM sampels", "sampels"), ("DELETE FROM samples", "read-only")]
)
def test_a_bad_query_is_explained(cli, built, bad, named):
    assert named in cli("sql", built, bad, code=1).err


def test_a_study_that_has_not_run_and_a_folder_that_is_no_study(cli, fresh, tmp_path):
    assert "traplake run" in cli("sql", fresh, "FROM samples", code=1).err
    assert "traplake init" in cli("sql", tmp_path, "FROM samples", code=2).err
