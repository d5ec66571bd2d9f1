"""Naming sequences from their nearest barcodes, down to the rank on which those agree."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from traplake.dna.index import Hits, Index
from traplake.dna.taxa import SPECIES_IDENTITY
from traplake.sources.lineages import NAME_COLUMNS

# The least identity for each of NAME_COLUMNS: where the reference holds many sister taxa, so that a wrong
# name would have met a rival, and where it holds few.
_FLOORS = np.array(
    [
        (0.8, 0.8),
        (0.8, 0.8),
        (0.8, 0.83),
        (0.8, 0.86),
        (0.84, 0.91),
        (0.94, 0.95),
        *[(SPECIES_IDENTITY,) * 2] * 2,
    ]
)
_MANY_SISTERS = 15
_VOTERS = 24
_STEEPNESS = 16
_LEAST_SHARE = 0.85
_CLOSE_IDENTITY = 0.97


class Namer:
    """Names from one or more indexes, each under the word by which `named_by` knows it."""

    def __init__(self, indexes: Mapping[str, Index]) -> None:
        self._indexes = indexes
        parts = [index.lineages.with_columns(named_by=pl.lit(source)) for source, index in indexes.items()]
        self._lineages = pl.concat(parts)
        self._firsts = np.cumsum([0, *map(len, parts)])
        self._codes = self._lineages.select(pl.col(NAME_COLUMNS).rank("dense").fill_null(0)).to_numpy()
        parents = (NAME_COLUMNS[0], *NAME_COLUMNS)
        sisters = self._lineages.select(
            pl.col(rank).drop_nulls().n_unique().over(parent)
            for parent, rank in zip(parents, NAME_COLUMNS, strict=False)
        )
        self._floors = np.where(sisters.to_numpy() >= _MANY_SISTERS, *_FLOORS.T)

    def name(self, queries: np.ndarray) -> pl.DataFrame:
        """NAME_COLUMNS, `identity`, `named_by`, and the names of `close` specimens, for each row."""
        hits = self._hits(queries)
        rows = np.arange(len(queries))
        # A vote falls steeply with distance. The part of the query that a barcode lacks counts as distant.
        distances = 1 - hits.identities + 0.03 * (1 - hits.coverages)
        weights = np.where(hits.identities > 0, (distances + 0.01) ** -_STEEPNESS, 0)
        agreeing = weights > 0
        namers = np.full((len(queries), len(NAME_COLUMNS)), -1)
        for rank in range(len(NAME_COLUMNS)):
            names = self._codes[hits.lineages, rank]
            votes = weights * (names > 0)
            same = names[:, :, None] == names[:, None, :]
            support = np.einsum("qab,qb->qa", same, votes * agreeing) * agreeing
            best = support.argmax(axis=1)
            lineage = hits.lineages[rows, best]
            sure = support[rows, best] > _LEAST_SHARE * votes.sum(axis=1)
            sure &= hits.identities[rows, best] >= self._floors[lineage, rank]
            namers[sure, rank] = lineage[sure]
            agreeing &= ~sure[:, None] | same[rows, best] | (names == 0)
        return self._frame(namers, hits)

    def _hits(self, queries: np.ndarray) -> Hits:
        found = [index.search(queries) for index in self._indexes.values()]
        lineages = np.hstack(
            [hits.lineages + first for hits, first in zip(found, self._firsts, strict=False)]
        )
        identities = np.hstack([hits.identities for hits in found])
        coverages = np.hstack([hits.coverages for hits in found])
        order = np.argsort(-identities, axis=1, kind="stable")[:, :_VOTERS]
        return Hits(
            *(np.take_along_axis(values, order, axis=1) for values in (lineages, identities, coverages))
        )

    def _frame(self, namers: np.ndarray, hits: Hits) -> pl.DataFrame:
        # A sure name brings the ranks above it along, also where references spell those differently.
        for rank in reversed(range(len(NAME_COLUMNS) - 2)):
            namers[:, rank] = np.where(namers[:, rank] < 0, namers[:, rank + 1], namers[:, rank])

        def column(name: str, lineages: np.ndarray) -> pl.Series:
            return self._lineages[name].gather(pl.Series(lineages).replace(-1, None))

        names = pl.DataFrame([column(name, namers[:, at]) for at, name in enumerate(NAME_COLUMNS)])
        deepest = namers[np.arange(len(namers)), np.maximum((namers[:, :-1] >= 0).sum(axis=1) - 1, 0)]
        rows, places = np.nonzero(hits.identities >= _CLOSE_IDENTITY)
        close = (
            self._lineages[hits.lineages[rows, places]]
            .with_columns(row=rows, identity=hits.identities[rows, places])
            .filter(named_by="specimens")
            .unique(["row", *NAME_COLUMNS], keep="first", maintain_order=True)
            .group_by("row")
            .agg(close=pl.struct(*NAME_COLUMNS, "identity"))
        )
        names = names.with_columns(
            identity=pl.Series(hits.identities[:, 0]).replace(0, None),
            named_by=column("named_by", deepest),
            row=np.arange(len(names)),
        )
        return names.join(close, on="row", how="left", maintain_order="left").drop("row")
