import pytest

from traplake.errors import DataError
from traplake.sources.codes import SampleCodes
from traplake.sources.count_tables import read_counts


@pytest.fixture
def read(tmp_path):
    def read(text, codes=()):
        (tmp_path / "counts.csv").write_text(text, "utf-8")
        frame, problems = read_counts(str(tmp_path / "counts.csv"), SampleCodes(codes))
        return {(code, taxon): count for code, taxon, count in frame.rows()}, [p.message for p in problems]

    return read


@pytest.mark.parametrize("spelling", ["1234", "1,234", "1.234", "1 234", "1234.0", "1234,0"])
def test_thousands_marks(read, spelling):
    assert read(f"Sample;Count\nA;{spelling}\nB;12\n")[0] == {("A", None): 1234, ("B", None): 12}


def test_codes_match_the_sheet_despite_case_and_lost_zeros(read):
    counts, problems = read("sample,count\n7,1\nab-1,2\nZ,3\n", codes=["007", "AB-1"])
    assert counts == {("007", None): 1, ("AB-1", None): 2}
    assert "match no sample in the sheet are not counted: Z" in problems[0]


def test_a_total_row_is_not_counted_twice(read):
    counts, _ = read("sample,taxon,count\nA,Diptera,4\nA,Diptera,1\nA,Total,8\n")
    assert counts == {("A", "Diptera"): 5, ("A", None): 3}


def test_empty_and_repeated_totals_give_no_count(read):
    counts, problems = read("sample,count\nA,\nB,1\nB,2\nC,0\n")
    assert counts == {("C", None): 0}
    assert "lines 3, 4: sample code B is repeated" in problems[0]
    assert "line 2: the count is empty" in problems[1]


def test_a_negative_count_is_refused(read):
    with pytest.raises(DataError, match=r"counts.csv, line 2, column `count`: `-1` is negative"):
        read("sample,count\nA,-1\n")
