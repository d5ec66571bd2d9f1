"""Small checklists in the layouts of Dyntaxa and NCBI."""

import tarfile
import zipfile

# Paths as rank:name, from Insecta unless they have a class. Xenus and Ysus are in other families in BOLD.
DYNTAXA = """
order:Diptera suborder:Brachycera superfamily:Phoroidea family:Phoridae genus:Megaselia
order:Diptera suborder:Nematocera infraorder:Bibionomorpha superfamily:Sciaroidea family:Sciaridae
order:Diptera suborder:Brachycera superfamily:Oldoidea family:Oldidae genus:Xenus
order:Hemiptera suborder:Heteroptera family:Otheridae genus:Ysus
order:Lepidoptera suborder:Glossata infraorder:Heteroneura superfamily:Tortricoidea family:Tortricidae
order:Lepidoptera suborder:Glossata infraorder:Heteroneura superfamily:Noctuoidea family:Noctuidae
order:Psocoptera suborder:Psocomorpha family:Caeciliusidae genus:Valenzuela
class:Entognatha order:Collembola suborder:Arthropleona superfamily:Entomobryoidea family:Entomobryidae
"""
NCBI = """
order:Diptera suborder:Brachycera infraorder:Muscomorpha superfamily:Newoidea family:Newidae genus:Xenus
"""


def _nodes(paths):
    """Number, parent's number, rank and name. The root is its own parent."""
    numbers = {(): 1}
    yield 1, 1, "no rank", "root"
    for line in paths.strip().splitlines():
        ranks = line.split() if line.startswith("class:") else ["class:Insecta", *line.split()]
        path = ("kingdom:Metazoa", "phylum:Arthropoda", "clade:Mandibulata", *ranks)
        for end in range(1, len(path) + 1):
            if path[:end] not in numbers:
                numbers[path[:end]] = len(numbers) + 1
                yield numbers[path[:end]], numbers[path[: end - 1]], *path[end - 1].split(":")


def dyntaxa_table():
    taxon = "urn:lsid:dyntaxa.se:Taxon:{}".format
    rows = [
        [
            "\ufefftaxonId",
            "acceptedNameUsageID",
            "parentNameUsageID",
            "scientificName",
            "taxonRank",
            "taxonomicStatus",
        ]
    ]
    nodes = {name: (number, parent, rank) for number, parent, rank, name in _nodes(DYNTAXA)}
    rows += [[taxon(n), taxon(n), taxon(p), name, rank, "accepted"] for n, p, rank, name in _nodes(DYNTAXA)]
    # Names are numbered apart from taxa, so these numbers are taken twice.
    for number, (name, status) in enumerate(
        [("Aphiochaeta", "heterotypicSynonym"), ("Falsus", "misapplied")], 2
    ):
        rows.append(
            [
                f"urn:lsid:dyntaxa.se:TaxonName:{number}",
                taxon(nodes["Megaselia"][0]),
                "",
                name,
                "genus",
                status,
            ]
        )
    return "".join("\t".join(row) + "\r\n" for row in rows).encode()


def write_dyntaxa(path, table=None):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("Taxon.csv", dyntaxa_table() if table is None else table)
    return str(path)


def write_ncbi(folder):
    """The two files in the folder, and the archive of them, which is returned."""
    nodes = list(_nodes(NCBI))
    (folder / "nodes.dmp").write_text("".join(f"{n}\t|\t{p}\t|\t{rank}\t|\t\t|\n" for n, p, rank, _ in nodes))
    (folder / "names.dmp").write_text(
        "".join(f"{n[0]}\t|\t{n[3]}\t|\t\t|\tscientific name\t|\n" for n in nodes)
    )
    with tarfile.open(folder / "taxdump.tar.gz", "w:gz") as archive:
        for name in ("nodes.dmp", "names.dmp"):
            archive.add(folder / name, name)
    return str(folder / "taxdump.tar.gz")
