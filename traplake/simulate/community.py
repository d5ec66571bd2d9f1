"""A seeded arthropod community, and what traps catch of it.

Reads follow from a mechanism, not from a regression: each animal releases DNA by its mass, its
cuticle and its condition, and PCR multiplies it by an efficiency that primer mismatches lower.
Cuticle and mismatches are drawn anew for every seed, so no calibration knows them beforehand.
"""

import datetime
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

# Class, order, family, genus, usual body length in mm, and weight in the catch.
_FAMILIES = (
    ("Insecta", "Diptera", "Chironomidae", "Limnophyes", 2.5, 10),
    ("Insecta", "Diptera", "Sciaridae", "Bradysia", 2.5, 8),
    ("Insecta", "Diptera", "Phoridae", "Megaselia", 2.0, 6),
    ("Insecta", "Diptera", "Muscidae", "Helina", 7.0, 4),
    ("Insecta", "Hymenoptera", "Ichneumonidae", "Pimpla", 7.0, 4),
    ("Insecta", "Hemiptera", "Cicadellidae", "Empoasca", 3.5, 4),
    ("Insecta", "Coleoptera", "Staphylinidae", "Atheta", 3.5, 3),
    ("Insecta", "Lepidoptera", "Tortricidae", "Epinotia", 8.0, 2),
    ("Collembola", "Entomobryomorpha", "Entomobryidae", "Entomobrya", 1.8, 4),
    ("Arachnida", "Araneae", "Linyphiidae", "Erigone", 2.5, 2),
    ("Insecta", "Diptera", "Cecidomyiidae", "Contarinia", 1.8, 6),
    ("Insecta", "Hymenoptera", "Braconidae", "Dinotrema", 3.0, 3),
    ("Insecta", "Diptera", "Syrphidae", "Melanostoma", 9.0, 2),
    ("Insecta", "Diptera", "Mycetophilidae", "Mycetophila", 4.0, 3),
    ("Insecta", "Diptera", "Ceratopogonidae", "Culicoides", 1.8, 3),
    ("Insecta", "Diptera", "Tipulidae", "Tipula", 16.0, 0.6),
    ("Insecta", "Hymenoptera", "Diapriidae", "Belyta", 2.5, 2),
    ("Insecta", "Hemiptera", "Aphididae", "Aphis", 2.0, 2),
    ("Insecta", "Coleoptera", "Cantharidae", "Cantharis", 9.0, 1),
    ("Insecta", "Lepidoptera", "Noctuidae", "Apamea", 17.0, 0.5),
    ("Insecta", "Diptera", "Dolichopodidae", "Dolichopus", 4.5, 2),
    ("Insecta", "Hymenoptera", "Formicidae", "Lasius", 4.0, 1.5),
    ("Insecta", "Psocodea", "Caeciliusidae", "Valenzuela", 2.5, 1),
    ("Insecta", "Thysanoptera", "Thripidae", "Thrips", 1.3, 1),
)
_SPECIES_PER_GENUS = 4
_PCR_CYCLES = 30
_SEASON = (120, 270)
_TRAP_DAYS = 7


@dataclass(frozen=True)
class Taxon:
    """A species. Orders, families and each family's first genus are real names; the rest are made up."""

    lineage: dict[str, str]
    """Its name at each rank from phylum to species."""
    length_mm: float
    amplification: float
    """Reads per milligram of animal, relative to the other taxa."""

    @property
    def species(self) -> str:
        return self.lineage["species"]

    @property
    def family(self) -> str:
        return self.lineage["family"]

    @property
    def order(self) -> str:
        return self.lineage["order"]


@dataclass(frozen=True)
class Catch:
    """One bulk sample. `counts` and `read_shares` follow the order of the community's taxa."""

    sample_code: str
    site: str
    latitude: float
    longitude: float
    placed_on: datetime.date
    collected_on: datetime.date
    wet_mass_g: float
    counts: NDArray[np.int64]
    read_shares: NDArray[np.float64]
    """Expected shares of the sample's reads, before sequencing draws from them."""
    animal_taxa: NDArray[np.int64]
    """Each animal's position among the taxa."""
    animal_lengths_mm: NDArray[np.float64]


@dataclass(frozen=True)
class Community:
    taxa: list[Taxon]
    catches: list[Catch]


def simulate_community(
    seed: int = 0,
    *,
    species: int = 60,
    samples: int = 12,
    sites: int = 3,
    animals: float = 200,
    years: int = 1,
    change: Mapping[str, float] | None = None,
) -> Community:
    """Catches of about `animals` each. Samples go round the sites first, then the years, then the season.

    `change` multiplies families' numbers in every year after the first: {"Sciaridae": 0.5}.
    """
    rng = np.random.default_rng(seed)
    taxa, commonness = _draw_taxa(rng, species)
    at_site = commonness * rng.lognormal(0, 0.7, (sites, species))
    peak_day, flight_days = rng.uniform(*_SEASON, species), rng.uniform(30, 80, species)
    positions = rng.uniform((56, 12), (64, 18), (sites, 2))
    changed = np.array([(change or {}).get(taxon.family, 1.0) for taxon in taxa])
    lengths = np.array([taxon.length_mm for taxon in taxa])
    amplification = np.array([taxon.amplification for taxon in taxa])

    visits = -(-samples // (sites * years))
    days = np.linspace(*_SEASON, visits + 2)[1:-1]
    flying = np.exp(-0.5 * ((days[:, None] - peak_day) / flight_days) ** 2)
    scale = animals / (flying @ at_site.T).mean()
    catches = []
    for number in range(samples):
        site, year, visit = number % sites, number // sites % years, number // (sites * years)
        expected = scale * at_site[site] * flying[visit] * (changed if year else 1)
        # Weather moves the whole catch; swarming moves single species.
        counts = rng.poisson(expected * rng.gamma(25, 1 / 25) * rng.gamma(4, 1 / 4, species))
        animal_taxa = np.repeat(np.arange(species), counts)
        animal_lengths = lengths[animal_taxa] * rng.lognormal(0, 0.12, len(animal_taxa))
        mass_mg = 0.12 * animal_lengths**2.6
        condition = rng.gamma(2, 1 / 2, len(animal_taxa))
        product = amplification * np.bincount(animal_taxa, mass_mg * condition, species)
        placed = datetime.date(2022 + year, 1, 1) + datetime.timedelta(int(days[visit]))
        catches.append(
            Catch(
                sample_code=f"S{number + 1:0{max(2, len(str(samples)))}d}",
                site=f"Site {site + 1}",
                latitude=round(float(positions[site, 0]), 4),
                longitude=round(float(positions[site, 1]), 4),
                placed_on=placed,
                collected_on=placed + datetime.timedelta(_TRAP_DAYS),
                wet_mass_g=round(float(mass_mg.sum()) / 1000, 4),
                counts=counts,
                read_shares=product / (product.sum() or 1),
                animal_taxa=animal_taxa,
                animal_lengths_mm=animal_lengths,
            )
        )
    return Community(taxa, catches)


def _draw_taxa(rng: np.random.Generator, species: int) -> tuple[list[Taxon], NDArray[np.float64]]:
    """Species, and how common each is. Small communities hold the commonest families only."""
    families = _FAMILIES[: max(1, min(len(_FAMILIES), species // 3))]
    weights = np.array([family[-1] for family in families], float)
    sizes = 1 + rng.multinomial(species - len(families), weights / weights.sum())
    orders = dict.fromkeys(family[1] for family in families)
    order_mismatches = {order: rng.poisson(0.7) for order in orders}
    taxa, commonness = [], []
    for (class_, order, family, first_genus, length, weight), size in zip(families, sizes, strict=True):
        cuticle, family_mismatches = rng.uniform(0.2, 1), rng.poisson(0.7)
        for number in range(size):
            group, within = divmod(number, _SPECIES_PER_GENUS)
            if not within:
                genus = first_genus + (_letters(group) if group else "")
                genus_length = length * rng.lognormal(0, 0.2)
            mismatches = order_mismatches[order] + family_mismatches + rng.poisson(0.5)
            efficiency = 0.95 * 0.95**mismatches
            names = ("Arthropoda", class_, order, family, genus, f"{genus} simul{_letters(within)}")
            ranks = ("phylum", "class", "order", "family", "genus", "species")
            taxa.append(
                Taxon(
                    dict(zip(ranks, names, strict=True)),
                    length_mm=float(genus_length * rng.lognormal(0, 0.15)),
                    amplification=float(cuticle * ((1 + efficiency) / 1.95) ** _PCR_CYCLES),
                )
            )
            commonness.append(weight / size * rng.lognormal(0, 1))
    return taxa, np.array(commonness)


def _letters(number: int) -> str:
    """A Latin-looking ending that differs for every number."""
    rest, last = divmod(number, 5)
    return (_letters(rest) if rest else "") + ("ata", "ella", "ina", "osa", "ula")[last]
