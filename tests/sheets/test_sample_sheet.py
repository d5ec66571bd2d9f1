import datetime
import gzip

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from traplake import limits
from traplake.errors import DataError
from traplake.settings.inputs import SampleSettings
from traplake.sources.sample_sheet import read_sample_sheet

CLEAN = """\
sample,site,latitude,start_date,collection_date,weight,depth
007,Åsa,57.1642,2021-05-03,2021-05-10,3.82,1.5
1E5,Näs,-60.4,2021-05-11,2021-05-25,1234.5,2
"""
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


def dated(pattern):
    text = CLEAN
    for day in (3, 10, 11, 25):
        text = text.replace(f"2021-05-{day:02}", datetime.date(2021, 5, day).strftime(pattern))
    return text


@pytest.fixture
def read(tmp_path):
    def read(content, name="sheet.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_sample_sheet(str(tmp_path / name), SampleSettings(**options))

    return read


def test_codes_stay_text_and_other_columns_are_kept(read):
    frame, problems = read(CLEAN)
    assert frame.select("sample_code", "site", "trap_days", "wet_mass_g", "depth").rows() == [
        ("007", "Åsa", 7, 3.82, 1.5),
        ("1E5", "Näs", 14, 1234.5, 2),
    ]
    assert problems == []


@pytest.mark.parametrize(
    "saved",
    [
        SEMICOLONS,
        SEMICOLONS.replace("1234,5", "1.234,5"),
        SEMICOLONS.replace("1234,5", "1 234,5"),
        "sep=;\n" + SEMICOLONS,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",,\n,,,\n\n"),
        CLEAN.replace("sample,site", "Sample ID,SITE"),
        "Field sheet, 2021\nSample,list\n\n" + CLEAN,
        CLEAN + "Total,,,,,1238.32,\n",
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        *map(dated, ["%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%Y", "%B %d %Y", "%Y%m%d", "%Y-%m-%dT08:00"]),
    ],
)
def test_a_sheet_as_people_save_it_equals_the_clean_one(read, saved):
    frame, problems = read(saved)
    assert frame.equals(read(CLEAN)[0])
    assert problems == []


def test_gzip_and_workbook_equal_the_clean_sheet(read, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("catches")
    for row in (
        ["Catches"],
        [],
        CLEAN.split("\n")[0].split(","),
        ["007", "Åsa", 57.1642, datetime.date(2021, 5, 3), datetime.datetime(2021, 5, 10, 9), 3.82, 1.5],
        ["1E5", "Näs", -60.4, "2021-05-11", datetime.date(2021, 5, 25), 1234.5, 2],
    ):
        sheet.append(row)
    book.save(tmp_path / "book.xlsx")
    clean = read(CLEAN)[0]
    assert read((tmp_path / "book.xlsx").read_bytes(), "a.xlsx")[0].equals(clean)
    assert read(gzip.compress(CLEAN.encode()), "a.csv.gz")[0].equals(clean)


def test_an_ambiguous_date_is_refused_until_the_order_is_set(read):
    sheet = "sample,date\nA,01/02/2024\n"
    with pytest.raises(DataError, match=r"line 2, column `date`: `01/02/2024`.*date_order"):
        read(sheet)
    assert read(sheet, date_order="month-first")[0]["collected_on"][0] == datetime.date(2024, 1, 2)


def test_an_ambiguous_number_is_refused(read):
    with pytest.raises(DataError, match="`1,234` could hold decimals or thousands"):
        read("sample;weight\nA;1,234\n")


def test_unusual_columns_are_mapped(read):
    with pytest.raises(DataError, match=r"among: Jar, Meadow.*\[samples\]"):
        read("Jar,Meadow\nA,B\n")
    frame, _ = read("Jar,Meadow\nA,B\n", columns={"sample_code": "jar", "site": "Meadow"})
    assert frame.select("sample_code", "site").rows() == [("A", "B")]


def test_all_problems_are_found_at_once(read):
    frame, problems = read(
        "sample,trap,start,end,lat\n"
        "A,,2021-02-30,2021-03-05,1\n"
        "B,,2021-03-09,2021-03-05,1\n"
        "C,,2012-03-01,2021-03-05,91\n"
        "D,,2021-03-01,2021-03-05,1\n"
        "D,,2021-03-01,2021-03-05,2\n"
        "E,T,2021-03-01,2021-03-08,1\n"
        "F,T,2021-03-04,2021-03-12,1\n"
    )
    text = "\n".join(problem.message for problem in problems)
    for expected in (
        "line 2, column `start`: `2021-02-30` is not a possible date",
        "line 3: B was collected before it was placed",
        "line 4: C was trapped for over 366 days",
        "line 4, column `lat`: `91` is not between",
        "lines 5, 6: sample code D is repeated",
        "before their trap's last one ended: F (line 8)",
    ):
        assert expected in text
    assert dict(frame.select("sample_code", "trap_days").rows()) == dict.fromkeys("ABCD") | {"E": 7, "F": 8}


def test_a_line_past_the_limit_is_refused(read):
    with pytest.raises(DataError, match="line 2 is over the limit"):
        read("sample,site\nA," + "x" * limits.LINE_BYTES)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.lists(
        st.tuples(st.integers(0, len(CLEAN)), st.sampled_from([*'",;\t\n\0-/.9eé ', "", "NA"])), max_size=8
    )
)
def test_a_damaged_sheet_is_read_or_refused_by_name(tmp_path_factory, edits):
    text = CLEAN
    for at, insert in edits:
        text = text[:at] + insert + text[at + 1 :]
    path = tmp_path_factory.getbasetemp() / "damaged.csv"
    path.write_text(text, "utf-8")
    try:
        frame, _ = read_sample_sheet(str(path), SampleSettings())
    except DataError as error:
        assert "damaged.csv" in str(error)
    else:
        assert frame["sample_code"].is_unique().all()


def test_real_sheets(data):
    frame, problems = read_sample_sheet(str(data / "massid45/samples.csv"), SampleSettings())
    assert (len(frame), frame["site"].n_unique(), frame["latitude"].null_count()) == (45, 19, 0)
    assert (str(frame["placed_on"].min()), str(frame["collected_on"].max())) == ("2021-03-31", "2021-10-25")
    assert problems == []
    frame, problems = read_sample_sheet(str(data / "lifeplan-reads/all_samples.csv"), SampleSettings())
    assert frame["sample_code"].is_unique().all()
    assert any("is repeated" in problem.message for problem in problems)
