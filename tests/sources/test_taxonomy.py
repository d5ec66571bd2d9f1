import contextlib
import csv
import io
import random
import zipfile

import polars as pl
import pytest

from tests.sources import checklists
from tests.sources.fuzzing import mutations
from traplake.errors import DataError
from traplake.lake.tables.specimens import BOLD_RANKS, TAXON_RANKS
from traplake.taxonomy.checklists import read_darwin_core, read_dyntaxa, read_ncbi, read_taxdump
from traplake.taxonomy.tree import Taxonomy


def lineages(*texts):
    """From the class down, with `-` for a gap."""
    rows = [["Animalia", "Arthropoda", *text.split(), *"------"][:8] for text in texts]
    return pl.DataFrame(rows, BOLD_RANKS, orient="row").select(pl.all().replace("-", None))


def ranks(taxonomy, name, *wanted):
    return taxonomy.taxa().filter(name=name).select(wanted).rows()


STUDY = lineages(
    "Insecta Diptera Phoridae Metopininae Megaselia",
    "Insecta Diptera Phoridae - Unlisted",
    "Insecta Diptera Renamedidae - Aphiochaeta",
    "Insecta Diptera Wrongidae - Falsus",
    "Insecta Diptera Sciaridae",
    "Insecta Diptera Newidae - Xenus",
    "Insecta Diptera Thirdidae - Ysus",
    "Insecta Lepidoptera Tortricidae",
    "Insecta Lepidoptera Noctuidae",
    "Insecta Psocodea Caeciliusidae - Valenzuela",
    "Collembola Entomobryomorpha Entomobryidae",
)
MIDDLE = ("suborder", "infraorder", "superfamily")


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checklists")
    dyntaxa = read_dyntaxa(checklists.write_dyntaxa(folder / "dyntaxa.zip"))
    return {"dyntaxa": dyntaxa, "ncbi": read_ncbi([checklists.write_ncbi(folder)])}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Megaselia", ("Brachycera", None, "Phoroidea")),
        ("Unlisted", ("Brachycera", None, "Phoroidea")),
        ("Aphiochaeta", ("Brachycera", None, "Phoroidea")),
        ("Falsus", (None, None, None)),
        ("Sciaridae", ("Nematocera", "Bibionomorpha", "Sciaroidea")),
        ("Xenus", ("Brachycera", None, "Newoidea")),
        ("Ysus", (None, None, None)),
        ("Valenzuela", ("Psocomorpha", None, None)),
        ("Entomobryidae", (None, None, "Entomobryoidea")),
    ],
)
def test_middle_ranks_follow_the_papers_rules(sources, name, expected):
    taxonomy = Taxonomy(STUDY, **sources)
    assert ranks(taxonomy, name, *MIDDLE) == [expected]
    kept = taxonomy.lineages().join(taxonomy.taxa(), on="taxon_id")
    assert all(kept[rank].equals(kept[f"{rank}_right"], check_names=False) for rank in BOLD_RANKS)


def test_microlepidoptera_hold_the_superfamilies_that_are_set(sources):
    taxonomy = Taxonomy(STUDY, ["microlepidoptera"], **sources, microlepidoptera=["Tortricoidea"])
    assert ranks(taxonomy, "Tortricidae", "informal_group") == [("Microlepidoptera",)]
    assert ranks(taxonomy, "Noctuidae", "informal_group") == [(None,)]
    assert taxonomy.names()["status"].to_list() == ["ok"]


def test_bare_names_resolve_with_and_without_checklists(sources):
    names = ["Brachycera", "PHORIDAE", "Sciaroidea", "OTU_17", "Acari"]

    def resolved(taxonomy):
        found = taxonomy.names().join(taxonomy.taxa(), on="taxon_id", how="left", maintain_order="left")
        return found["name_right"].to_list()

    assert resolved(Taxonomy(STUDY, names)) == ["Arachnida", "Brachycera", None, "Phoridae", None]
    assert resolved(Taxonomy(STUDY[:1], names, **sources))[-1] == "Sciaroidea"
    assert len(ranks(Taxonomy(STUDY, names, **sources), "Brachycera", "rank")) == 1


def test_homonyms_stay_apart_and_gaps_are_filled_only_without_doubt():
    given = lineages(
        "Insecta Diptera Aidae Ainae Twin",
        "Insecta Coleoptera Bidae - Twin",
        "Insecta Diptera Aidae Ainae Single",
        "- - Aidae - Single",
        "Insecta - - - Twin",
    )
    taxonomy = Taxonomy(given, ["Twin"])
    assert ranks(taxonomy, "Single", "order", "subfamily") == [("Diptera", "Ainae")]
    assert set(ranks(taxonomy, "Twin", "order")) == {("Diptera",), ("Coleoptera",), (None,)}
    lineage, status = taxonomy.resolve("Twin")
    assert (lineage[-1], status) == ("Insecta", "ambiguous")


@pytest.mark.parametrize("seed", range(5))
def test_any_lineages_make_one_tree_in_any_order(sources, seed):
    rng = random.Random(seed)
    choices = [
        "Insecta Arachnida -",
        "Diptera Araneae -",
        "Phoridae Newidae -",
        "Ainae -",
        "Megaselia Xenus -",
    ]
    given = lineages(*(" ".join(rng.choice(names.split()) for names in choices) for _ in range(40)))
    taxonomy = Taxonomy(given, ["Brachycera", "Xenus"], **sources)
    taxa = {row["taxon_id"]: row for row in taxonomy.taxa().iter_rows(named=True)}
    for taxon in taxa.values():
        assert [taxa[i]["name"] for i in taxon["lineage_ids"]] == [taxon[r] for r in TAXON_RANKS if taxon[r]]
    for row in taxonomy.lineages().iter_rows(named=True):
        assert all(row[rank] in (None, taxa[row["taxon_id"]][rank]) for rank in BOLD_RANKS)
    assert set(Taxonomy(given.reverse(), ["Xenus", "Brachycera"], **sources).taxa()["taxon_id"]) == set(taxa)


def test_faulty_checklists_are_refused_by_name(tmp_path):
    loop = b"taxonID\tparentNameUsageID\tscientificName\ttaxonRank\n1\t2\tA\tgenus\n2\t1\tB\tfamily\n"
    for table, said in ((loop, "its own ancestor"), (b"a\tb\n1\t2\n", "no checklist.* has a, b")):
        with pytest.raises(DataError, match=said):
            read_dyntaxa(checklists.write_dyntaxa(tmp_path / "d.zip", table))


def test_damaged_checklists_give_a_table_or_a_message(tmp_path):
    checklists.write_ncbi(tmp_path)
    for table in mutations(checklists.dyntaxa_table()[:1200], 40):
        with contextlib.suppress(DataError):
            assert "family" in read_dyntaxa(checklists.write_dyntaxa(tmp_path / "d.zip", table))
    for nodes in mutations((tmp_path / "nodes.dmp").read_bytes(), 30):
        (tmp_path / "nodes.dmp").write_bytes(nodes)
        with contextlib.suppress(DataError):
            assert "family" in read_ncbi([str(tmp_path / "nodes.dmp"), str(tmp_path / "names.dmp")])


def test_the_real_checklists_have_the_rows_that_another_reader_finds(data):
    path = data / "taxonomy/dutch_species_dwca.zip"
    with zipfile.ZipFile(path) as archive:
        rows = list(csv.reader(io.TextIOWrapper(archive.open("Taxa.txt"), "utf-8", newline="")))[1:]
    assert len(read_darwin_core(str(path))) == len(rows)
    assert read_dyntaxa(str(path)).filter(name="Bombus terrestris")["family"].unique().to_list() == ["Apidae"]
    dumps = [data / "taxonomy/ncbi" / name for name in ("nodes.dmp", "names.dmp")]
    assert [len(table) for table in read_taxdump([*map(str, dumps)])] == [
        d.read_text().count("\n") for d in dumps
    ]
    assert read_ncbi([*map(str, dumps)]).is_empty()
