import random

import pytest

from traplake.errors import DataError
from traplake.sources.codes import SampleCodes
from traplake.sources.fastq_names import find_libraries
from traplake.sources.libraries import identify, usable
from traplake.sources.library_sheet import apply_library_sheet


def libraries(names, codes=(), sheet=None):
    found, _ = find_libraries({"in": [f"in/{name}.fastq.gz" for name in names]})
    identify(found, SampleCodes(codes))
    if sheet:
        apply_library_sheet(str(sheet), found, SampleCodes(codes))
    return {library.name: library for library in usable(found, "Files")[0]}


def both(*patterns):
    return [pattern.format(mate) for pattern in patterns for mate in (1, 2)]


@pytest.mark.parametrize(
    ("pattern", "code", "replicate"),
    [
        ("G1_S12_L001_R{}_001", "G1", None),
        ("G1_S12_R{}_001", "G1", None),
        ("P19506_1005_R{}_001", "P19506_1005", None),
        ("ERR14791273_{}", "ERR14791273", None),
        ("Trap_1_R{}", "Trap_1", None),
        ("007.R{}", "007", None),
        ("G1_Rep2.R{}", "G1", "2"),
        ("G1-PCR03_S4_L002_R{}_001", "G1", "3"),
        ("G1_R{}_trimmed", "G1", None),
    ],
)
def test_naming_styles(pattern, code, replicate):
    (library,) = libraries(both(pattern)).values()
    assert (library.sample_code, library.replicate, library.problem) == (code, replicate, None)
    assert library.files == (tuple(f"in/{name}.fastq.gz" for name in both(pattern)),)


def test_lanes_are_one_library_and_other_files_are_left_out():
    names = both(
        "A_S1_L001_R{}_001",
        "A_S1_L002_R{}_001",
        "A_S1_L001_I{}_001",
        "Undetermined_S0_L001_R{}_001",
        "ERR1_{}",
    )
    found = libraries([*names, "ERR1"])
    assert {name: len(library.files) for name, library in found.items()} == {"A": 2, "ERR1": 1}


def test_numbered_single_end_files_are_not_mates():
    assert set(libraries(["Trap_1", "Trap_2", "Trap_3"])) == {"Trap_1", "Trap_2", "Trap_3"}


def test_a_folder_is_a_run_unless_it_is_one_samples():
    found = libraries(both("run1/A_R{}", "run2/A_R{}", "run2/B_L001-ds.1/B_R{}", "C_R{}"))
    assert {name: each.run for name, each in found.items()} == {
        "run1/A": "run1",
        "run2/A": "run2",
        "B": "run2",
        "C": None,
    }


def test_the_sample_sheet_decides_what_is_a_code():
    found = libraries(
        both("s1_b_R{}", "S1_10_R{}", "7_R{}", "Mock1_R{}", "Mock2_R{}", "X_Rep1_R{}"),
        ["S1", "007", "Mock1", "X_Rep1"],
    )
    assert {name: (each.sample_code, each.replicate, each.control) for name, each in found.items()} == {
        "s1_b": ("S1", "b", None),
        "7": ("007", None, None),
        "Mock1": ("Mock1", None, None),
        "Mock2": (None, None, "mock"),
        "X_Rep1": ("X_Rep1", None, None),
    }


def test_controls_are_known_by_name_but_places_are_not_taken_for_them():
    names = [
        "BLANKDNA_CTRL_H10_Plate01",
        "NTC2",
        "PCRneg",
        "neg-control",
        "Blankenese",
        "Negev1",
        "Control_3",
    ]
    found = libraries(names)
    assert [found[name].control for name in names] == ["blank"] * 4 + [None] * 3
    assert found[names[0]].plate == "1"


def test_the_library_sheet_overrides_names(tmp_path):
    (sheet := tmp_path / "libraries.csv").write_text(
        "Our libraries\n\nFile;Sample;Rep;Run;Plate;Control\n"
        "ERR1_1.fastq.gz;a;1;;P1;\nH2;;;;P1;Negative\nBlank_hill;B;;;;no\n"
        "r1/X;A;2;first;;\nr2/X;B;3;second;;\n"
    )
    found = libraries(both("ERR1_{}", "H2_R{}", "Blank_hill_R{}", "r1/X_R{}", "r2/X_R{}"), "AB", sheet)
    assert {name: (e.sample_code, e.replicate, e.run, e.plate, e.control) for name, e in found.items()} == {
        "ERR1": ("A", "1", None, "P1", None),
        "H2": (None, None, None, "P1", "blank"),
        "Blank_hill": ("B", None, None, None, None),
        "r1/X": ("A", "2", "first", None, None),
        "r2/X": ("B", "3", "second", None, None),
    }


@pytest.mark.parametrize(
    ("rows", "words"), [("A,maybe", "line 2.*blank, mock or no"), ("A,blank\nA,no", "lines 2, 3")]
)
def test_an_unclear_library_sheet_is_refused(tmp_path, rows, words):
    (sheet := tmp_path / "libraries.csv").write_text(f"library,control\n{rows}\n")
    with pytest.raises(DataError, match=words):
        libraries(["A"], sheet=sheet)


def test_any_names_give_distinct_libraries_and_no_file_twice():
    rng, parts = (
        random.Random(0),
        ["A", "b", "_", ".", "1", "2", "_R1", "_R2", "_S1", "_L001", "_001", "_Rep1", "x/", "é", "("],
    )
    for _ in range(200):
        names = {"".join(rng.choices(parts, k=rng.randrange(1, 6))) for _ in range(8)}
        found, _ = find_libraries({"in": [f"in/{name}.fq" for name in names]})
        identify(found, SampleCodes([]))
        files = [uri for library in found for lane in library.files for uri in lane if uri]
        assert len(set(files)) == len(files)
        assert len({library.name for library in found}) == len(found)
