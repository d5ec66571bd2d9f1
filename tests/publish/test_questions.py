"""The joining views and the example questions, on tables small enough to answer by hand."""

from datetime import date
from math import log

import duckdb
import pytest

from traplake.assets import FLOW
from traplake.lake.snapshot import queries

EXAMPLES = {query.name[3:]: query.sql for query in queries("examples")}
FLY = {"phylum": "Arthropoda", "class": "Insecta", "order": "Diptera"}
PHORID, MUSCID = FLY | {"family": "Phoridae"}, FLY | {"family": "Muscidae"}
ANT = FLY | {"order": "Hymenoptera", "family": "Formicidae"}


def rows(columns, *values):
    """A value may be a dict of further columns, after the named ones."""
    names = columns.split()
    return [
        dict(zip(names, row, strict=False)) | (row[-1] if len(row) > len(names) else {}) for row in values
    ]


def estimates(code, total, *taxa):
    found = {}
    for lineage, share, reads in taxa:
        for rank, taxon in (
            ("order", lineage["order"]),
            ("family", lineage["family"]),
            ("cluster", lineage["family"][:3]),
        ):
            row = found.setdefault(
                (rank, taxon),
                {"sample_code": code, "rank": rank, "taxon": taxon, "share": 0, "read_count": 0},
            )
            row["share"] += share
            row["read_count"] += reads
            row["estimate"] = total and total * row["share"]
    return list(found.values())


# A and B are one site in two years. C has no photo, D no reads, and E is another site's only year.
CATCHES = {
    "A": (40, [(PHORID, 0.75, 100), (MUSCID, 0.25, 900)]),
    "B": (30, [(PHORID, 1.0, 50)]),
    "C": (None, [(ANT, 1.0, 7)]),
    "E": (70, [(ANT, 0.5, 10), (MUSCID, 0.5, 30)]),
}
TABLES = {
    "samples": rows(
        "sample_code site collected_on trap_days fully_sorted",
        ("A", "North", date(2022, 6, 8), 10, True),
        ("B", "North", date(2023, 6, 8), 20, False),
        ("C", "North", date(2023, 6, 20), 5, False),
        ("D", "South", date(2023, 7, 8), 7, False),
        ("E", "South", date(2023, 7, 15), 7, False),
    ),
    "sample_status": rows(
        "sample_code status total",
        *[("A", "ok", 40), ("B", "ok", 30), ("C", "no_count", None), ("D", "no_reads", 3), ("E", "ok", 70)],
    ),
    "dna_status": rows("sample_code status", *((code, "ok") for code in CATCHES)),
    "cluster_reads": rows(
        "sample_code cluster_id read_count",
        *(
            (code, taxon["family"][:3], reads, taxon)
            for code, (_, taxa) in CATCHES.items()
            for taxon, _, reads in taxa
        ),
    ),
    "abundance": [row for code, (total, taxa) in CATCHES.items() for row in estimates(code, total, *taxa)],
    "images": rows(
        "image_id sample_code role", ("A", "A", "tray"), ("A_again", "A", "retake"), ("D", "D", "tray")
    ),
    "image_detections": rows("image_id count", ("A", 2), ("A_again", 1), ("D", 1)),
    "detections": rows(
        "image_id sample_code area_px",
        ("A", "A", 100),
        ("A", "A", 300),
        ("A_again", "A", 9000),
        ("D", "D", 50),
    ),
    "image_counts": rows(
        "sample_code taxon count source",
        ("A", None, 40, "counts"),
        ("A", "Diptera", 39, "counts"),
        ("D", None, 3, "counts"),
    ),
    "annotations": rows(
        "image_id sample_code coarse_class taxon",
        *[("A", "A", "arthropod", "Phoridae")] * 2,
        ("A", "A", "arthropod", "Diptera"),
        ("A", "A", "debris", None),
        ("A_again", "A", "arthropod", "Phoridae"),
    ),
    "taxon_names": rows("name taxon_id", ("Phoridae", "p"), ("Diptera", "d")),
    "taxa": rows("taxon_id", ("p", PHORID), ("d", FLY)),
    "specimens": rows(
        "specimen_id sample_code",
        *((f"s{n}", "A", PHORID if n < 40 else MUSCID if n < 45 else ANT) for n in range(50)),
        ("other", "not of this study", ANT),
    ),
    "specimen_images": rows("specimen_id uri", ("s0", "a.jpg"), ("s0", "b.jpg"), ("s49", "c.jpg")),
}

ANSWERS = {
    "samples_without_estimates": [
        ("C", "no_count", None, None, None, 7, None),
        ("D", "no_reads", None, 1, 3, None, None),
    ],
    "one_sample_by_family": [
        ("Phoridae", 2, 100, 40, 2, 30, None, None),
        ("Muscidae", 0, 900, 5, 0, 10, None, None),
        ("Formicidae", 0, 0, 5, 1, 0, None, None),
        ("unclassified Diptera", 1, 0, 0, 0, 0, None, None),
    ],
    "commonest_families": [
        ("Phoridae", 60, 60 / 140, 2),
        ("Muscidae", 45, 45 / 140, 2),
        ("Formicidae", 35, 0.25, 1),
    ],
    "catch_by_site": [("South", 1, 7, 10), ("North", 2, 30, 70 / 30)],
    "orders_by_month": [("Diptera", 6, 70 / 30), ("Diptera", 7, 5), ("Hymenoptera", 7, 5)],
    "change_between_years": [("Muscidae", 1, 0, -1), ("Phoridae", 3, 1.5, -0.5)],
    "richness_and_diversity": [
        ("A", 2, -0.75 * log(0.75) - 0.25 * log(0.25)),
        ("E", 2, log(2)),
        ("B", 1, 0),
        ("C", 1, 0),
    ],
    "read_bias_by_family": [("Muscidae", 5, 0.1, 9), ("Phoridae", 40, 0.8, 0.125), ("Formicidae", 5, 0.1, 0)],
    "photos_against_specimens": [("A", "counts", 40, 50, 0.2)],
    "body_size_by_site": [("North", 2, 200, None, 0.5), ("South", 1, 50, None, 1)],
}


def lake_of(tables):
    connection = duckdb.connect()
    for table in FLOW.tables:
        connection.from_arrow(table.from_rows(tables.get(table.name, [])).to_arrow()).create(table.name)
    for view in queries("views"):
        connection.sql(view.sql).create_view(view.name)
    return connection


@pytest.fixture(scope="module")
def lake():
    return lake_of(TABLES)


@pytest.mark.parametrize("name", EXAMPLES)
def test_example_gives_its_answer(lake, name):
    assert lake.sql(EXAMPLES[name]).fetchall() == [pytest.approx(row) for row in ANSWERS[name]]


def test_examples_answer_nothing_on_empty_tables():
    empty = lake_of({})
    assert {name: empty.sql(sql).fetchall() for name, sql in EXAMPLES.items()} == {
        name: [] for name in ANSWERS
    }


def test_a_source_that_a_sample_lacks_is_null(lake):
    query = """
    SELECT COLUMNS('count|estimate') FROM sample_taxon_evidence WHERE sample_code = 'C' AND rank = 'order'
    """
    assert lake.sql(query).fetchall() == [(None, None, 7, None, None, None)]


def test_every_rank_holds_all_the_evidence(lake):
    query = """
    SELECT sum(mask_count), sum(read_count), sum(specimen_count) FROM sample_taxon_evidence GROUP BY rank
    """
    assert lake.sql(query).fetchall() == [(3, 1097, 50)] * 6
