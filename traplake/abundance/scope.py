"""What a calibration rests on, and which catches lie outside that."""

import datetime
from typing import Annotated

import numpy as np
import polars as pl
from pydantic import BaseModel, ConfigDict, Field

from traplake.abundance.catches import Catches
from traplake.abundance.lineages import Flags, Floats
from traplake.lake.store import key_of

_FAR_KM = 500
_WIDENING, _MOST_DEPARTURES = 1.2, 3


class Scope(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    sample_count: int
    site_count: int
    specimen_count: float
    smallest_total: float
    largest_total: float
    first_collected_on: datetime.date | None
    last_collected_on: datetime.date | None
    months: list[Annotated[int, Field(ge=1, le=12)]]
    positions: list[tuple[int, int]]
    """Latitude and longitude, to the degree."""
    families: list[str]
    fingerprints: list[str]
    """Digests by which the samples are known again, even under other codes."""

    def joined(self, other: "Scope") -> "Scope":
        both = (self, other)
        dates = [day for s in both for day in (s.first_collected_on, s.last_collected_on) if day]
        counts = ("sample_count", "site_count", "specimen_count")
        pooled = {name: getattr(self, name) + getattr(other, name) for name in counts}
        for name in ("months", "positions", "families", "fingerprints"):
            pooled[name] = sorted({*getattr(self, name), *getattr(other, name)})
        return Scope(
            **pooled,
            smallest_total=min(scope.smallest_total for scope in both),
            largest_total=max(scope.largest_total for scope in both),
            first_collected_on=min(dates, default=None),
            last_collected_on=max(dates, default=None),
        )

    def overlaps(self, other: "Scope") -> bool:
        return not set(self.fingerprints).isdisjoint(other.fingerprints)

    def departures(self, catches: Catches, totals: Floats) -> pl.DataFrame:
        """For each sample: how it is `outside_scope`, if it is, and the `widening` of its intervals."""
        known = catches.clusters["family"].is_in(self.families).fill_null(False).to_numpy()[catches.cluster]
        month = pl.col("collected_on").dt.month()
        season = sorted({(m + step - 1) % 12 + 1 for m in self.months for step in (-1, 0, 1)})
        reasons: dict[str, pl.Series | pl.Expr] = {
            "most clusters unnamed or of other families": pl.Series(catches.sums(known - 0.5) < 0),
            "a much larger catch": pl.Series(totals > 2 * self.largest_total),
            "a much smaller catch": pl.Series(totals < self.smallest_total / 2),
            "another season": ~month.is_in(season) & bool(season),
            f"over {_FAR_KM} km away": pl.Series(self._far(catches.samples)),
        }
        found = (
            catches.samples.select(
                pl.concat_list(pl.when(holds).then(pl.lit(reason)) for reason, holds in reasons.items())
            )
            .to_series()
            .list.drop_nulls()
        )
        widening = _WIDENING ** found.list.len().clip(0, _MOST_DEPARTURES).to_numpy()
        return pl.DataFrame({"outside_scope": found.list.join("; ").replace("", None), "widening": widening})

    def _far(self, samples: pl.DataFrame) -> Flags:
        if not self.positions:
            return np.zeros(len(samples), bool)
        north, east = np.radians(samples.select("latitude", "longitude").to_numpy().T[:, :, None])
        our_north, our_east = np.radians(self.positions).T
        cosine = np.sin(north) * np.sin(our_north) + np.cos(north) * np.cos(our_north) * np.cos(
            east - our_east
        )
        return cosine.max(1) < np.cos(_FAR_KM / 6371)


def scope_of(catches: Catches, truth: pl.DataFrame) -> Scope:
    """The scope of sorted samples. `truth` has `sample`, `family` and `count`."""
    families = truth.group_by("sample", "family").agg(pl.col("count").sum().round(3))
    counts = families.group_by("sample").agg(
        total=pl.col("count").sum().round(3), largest=pl.col("count").sort(descending=True).head(6)
    )
    reads = (
        pl.DataFrame({"sample": catches.sample, "reads": catches.reads})
        .group_by("sample")
        .agg(pl.col("reads").sort(descending=True).head(5))
    )
    samples = counts.join(reads, on="sample").join(catches.samples.with_row_index("sample"), on="sample")
    marks = [
        mark
        for code, total, largest, most_reads in samples.select(
            "sample_code", "total", "largest", "reads"
        ).rows()
        for mark in ([code, total], most_reads, [total, *largest] if len(largest) > 3 else None)
        if mark
    ]
    summary = samples.select(
        sample_count=pl.len(),
        site_count=pl.col("site").n_unique(),
        specimen_count=pl.col("total").sum().round(3),
        smallest_total=pl.col("total").min(),
        largest_total=pl.col("total").max(),
        first_collected_on=pl.col("collected_on").min(),
        last_collected_on=pl.col("collected_on").max(),
    )
    return Scope(
        **summary.row(0, named=True),
        months=sorted(set(samples["collected_on"].dt.month().drop_nulls())),
        positions=sorted(set(samples.select(pl.col("latitude", "longitude").round()).drop_nulls().rows())),
        families=sorted(set(catches.clusters["family"].drop_nulls())),
        fingerprints=sorted({key_of(mark)[:12] for mark in marks}),
    )
