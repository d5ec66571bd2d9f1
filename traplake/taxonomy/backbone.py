"""The classes, orders and suborders that people write on masks, for studies that name them nowhere else."""

_SUBPHYLA = {
    "Hexapoda": "Insecta Collembola Diplura Protura",
    "Chelicerata": "Arachnida",
    "Myriapoda": "Chilopoda Diplopoda Pauropoda Symphyla",
    "Crustacea": "Malacostraca Branchiopoda Copepoda Ostracoda",
}
_ORDERS = {
    "Insecta": "Archaeognatha Blattodea Coleoptera Dermaptera Diptera Embioptera Ephemeroptera Hemiptera "
    "Hymenoptera Lepidoptera Mantodea Mecoptera Megaloptera Neuroptera Odonata Orthoptera Phasmatodea "
    "Plecoptera Psocodea Raphidioptera Siphonaptera Strepsiptera Thysanoptera Trichoptera Zygentoma",
    "Collembola": "Entomobryomorpha Neelipleona Poduromorpha Symphypleona",
    "Arachnida": "Araneae Ixodida Mesostigmata Opiliones Pseudoscorpiones Sarcoptiformes Trombidiformes",
    "Malacostraca": "Amphipoda Isopoda",
}
_SUBORDERS = {
    "Araneae": "Araneomorphae",
    "Coleoptera": "Adephaga Polyphaga",
    "Diptera": "Brachycera Nematocera",
    "Hemiptera": "Auchenorrhyncha Heteroptera Sternorrhyncha",
    "Hymenoptera": "Apocrita Symphyta",
    "Lepidoptera": "Glossata",
    "Odonata": "Anisoptera Zygoptera",
    "Orthoptera": "Caelifera Ensifera",
}
_NEAREST = {"Acari": "Arachnida", "Psocoptera": "Psocodea", "Phthiraptera": "Psocodea"}
"""Groups that have no place among BOLD's ranks, and the taxon that holds each."""

MICROLEPIDOPTERA = "Microlepidoptera"


def _lineages() -> dict[str, dict[str, str]]:
    found = {"Animalia": {"kingdom": "Animalia"}}
    for rank, children in (
        ("phylum", {"Animalia": "Arthropoda"}),
        ("subphylum", {"Arthropoda": " ".join(_SUBPHYLA)}),
        ("class", _SUBPHYLA),
        ("order", _ORDERS),
        ("suborder", _SUBORDERS),
        ("informal_group", {"Lepidoptera": MICROLEPIDOPTERA}),
    ):
        for parent, names in children.items():
            found |= {name: {**found[parent], rank: name} for name in names.split()}
    return found | {name: found[holder] for name, holder in _NEAREST.items()}


BACKBONE = _lineages()
