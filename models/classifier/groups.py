"""The groups that a study's labels can support, and what each sample's DNA says of them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from traplake.lake.tables.common import RANKS
from traplake.models.classifier.model import UNLABELLED

Taxon = tuple[str | None, str]
"""A rank and a name. The rank is None for a name that the taxonomy lacks."""
Lineage = tuple[Taxon, ...]

FEWEST_LABELS = 10
FEWEST_SAMPLES = 2


def lineage_of(names: Sequence[str | None], finest: str) -> Lineage:
    """From the names at RANKS, down to the finest rank wanted."""
    ranks = RANKS[: RANKS.index(finest) + 1]
    return tuple((rank, name) for rank, name in zip(ranks, names, strict=False) if name)


@dataclass(frozen=True)
class Groups:
    """Taxa of which none holds another. The last position is for all others, if any label fell there."""

    lineages: tuple[Lineage, ...]
    has_others: bool

    def __len__(self) -> int:
        return len(self.lineages) + self.has_others

    @property
    def taxa(self) -> list[tuple[str | None, str | None]]:
        return [*(lineage[-1] for lineage in self.lineages), *[(None, None)] * self.has_others]

    def position(self, lineage: Lineage) -> int:
        """Where an animal belongs; UNLABELLED if its name is too high to tell."""
        for position, group in enumerate(self.lineages):
            if group[-1] in lineage:
                return position
        if not lineage or any(lineage[-1] in group for group in self.lineages):
            return UNLABELLED
        return len(self.lineages)

    def tally(self, rows: pl.LazyFrame, *amounts: pl.Expr) -> dict[str, np.ndarray]:
        """Groups × amounts for each sample, from rows with `sample_code` and RANKS."""
        sums = rows.group_by("sample_code", *RANKS).agg(*amounts).collect()
        names = sums.select(RANKS).unique()
        places = [self.position(lineage_of(row, RANKS[-1])) for row in names.iter_rows()]
        placed = sums.join(
            names.with_columns(place=pl.Series(places, dtype=pl.Int64)), RANKS, nulls_equal=True
        )
        placed = placed.filter(pl.col("place").is_between(0, len(self) - 1))
        codes, at = np.unique(
            placed["sample_code"].cast(pl.String).to_numpy().astype(str), return_inverse=True
        )
        totals = np.zeros((len(codes), len(self), len(amounts)))
        np.add.at(
            totals, (at, placed["place"].to_numpy()), placed.drop("sample_code", *RANKS, "place").to_numpy()
        )
        return dict(zip(codes.tolist(), totals, strict=True))


def choose_groups(labels: Iterable[tuple[str, Lineage, int]]) -> Groups:
    """The finest taxa with enough labels, from rows of sample, lineage and number of labels.

    A taxon stays whole where most of its labels go no further, as with springtails.
    """
    ending, within = Counter[Lineage](), Counter[Lineage]()
    samples: dict[Lineage, set[str]] = defaultdict(set)
    for sample, lineage, count in labels:
        ending[lineage] += count
        for depth in range(1, len(lineage) + 1):
            within[lineage[:depth]] += count
            samples[lineage[:depth]].add(sample)

    def divide(taxon: Lineage) -> list[Lineage]:
        children = sorted((other for other in within if other[:-1] == taxon), key=lambda child: child[-1][1])
        enough = [c for c in children if within[c] >= FEWEST_LABELS and len(samples[c]) >= FEWEST_SAMPLES]
        finer = [group for child in enough for group in divide(child)]
        too_high = not taxon or taxon[-1][0] == "phylum"
        return finer if too_high or (finer and 2 * ending[taxon] <= within[taxon]) else [taxon]

    chosen = tuple({group[-1][1]: group for group in divide(())}.values())
    named = Groups(chosen, has_others=False)
    return Groups(chosen, any(named.position(lineage) == len(chosen) for lineage in ending))
