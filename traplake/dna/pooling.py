"""The study-wide pass of denoising: which candidates of each library are variants.

It reads only the libraries' short lists, so it is redone whenever a library is added.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from traplake.dna.centres import FIRM, evidence
from traplake.errors import Problem
from traplake.lake.tables.dna import LIBRARY_RESULTS, READ_LOSSES
from traplake.sources.codes import listed
from traplake.sources.fasta import sequence_id

# A sequence that is known to be real needs only to be unlikely as an error here: one chance in 400.
_KNOWN = 6.0
# In a large study the same error turns up alone in a few libraries by chance.
_LEAST_SHARE_OF_LIBRARIES = 0.002

_LOSS_WORDS = {
    "no_primer": "lack the primers. Check `primers`",
    "poly_g": "end in poly-G, as when a two-colour sequencer loses the signal",
    "unmerged": "have mates that do not overlap. If the amplicon is too long, give only the first reads",
    "too_short": "are too short, as primer dimers are",
    "too_long": "are too long for an amplicon",
    "low_quality": "are of too low quality",
    "chimera": "are chimeras",
    "unconfirmed": "occur only once",
}


@dataclass(frozen=True)
class Pooled:
    variants: pl.DataFrame
    reads: pl.DataFrame
    results: pl.DataFrame
    losses: pl.DataFrame

    def warnings(self, controls: Collection[str]) -> list[Problem]:
        """What went badly in the samples' libraries. A control is expected to hold little."""
        results = self.results.filter(pl.col("status") != "failed", ~pl.col("library").is_in(list(controls)))
        messages = results["detail"].drop_nulls().to_list()
        if len(primers := results.drop_nulls("primers").unique("primers", keep="first").sort("library")) > 1:
            examples = listed(
                f"{row['primers']} in {row['library']}" for row in primers.iter_rows(named=True)
            )
            messages.append(
                f"The libraries seem to carry different primers: {examples}. If they do not, give `primers`."
            )
        return [Problem("warning", message) for message in messages]


def pool(
    candidates: pl.LazyFrame,
    samples: Mapping[str, str],
    notes: Mapping[str, Mapping[str, Any]],
    failed: Mapping[str, str],
) -> Pooled:
    """`candidates` has every library's, under `library`. The other arguments are by library."""
    libraries = pl.Enum(sorted(notes))
    groups = pl.DataFrame(
        {"library": notes.keys(), "sample": [samples[name] for name in notes]},
        {"library": libraries, "sample": pl.String},
    )
    groups = groups.with_columns(pl.col("sample").rank("dense"), replicates=pl.len().over("sample"))
    rows = candidates.drop("sequence").cast({"library": libraries}).collect()
    rows = _judged(rows.join(groups, on="library"), len(notes))
    owner = pl.when("accepted").then("key").otherwise("parent")
    reads = (
        rows.group_by("library", key=owner).agg(read_count=pl.col("reads").sum()).cast({"library": pl.String})
    )

    keys = reads.select("key").drop_nulls().unique()
    found = candidates.select("key", "sequence").join(keys.lazy(), on="key", how="semi")
    variants = found.unique("key").collect(engine="streaming")
    variants = variants.with_columns(
        variant_id=pl.Series(map(sequence_id, variants["sequence"]), dtype=pl.String)
    )
    kept = reads.join(variants.select("key", "variant_id"), on="key").drop("key")

    counted = [
        {"library": name, "reason": reason, "read_count": count}
        for name, note in notes.items()
        for reason, count in note["losses"].items()
        if count
    ]
    unconfirmed = reads.filter(pl.col("key").is_null()).with_columns(reason=pl.lit("unconfirmed"))
    losses = pl.concat([READ_LOSSES.from_rows(counted), READ_LOSSES.conform(unconfirmed)])
    losses = losses.group_by("library", "reason").sum()
    failures = [{"library": name, "status": "failed", "detail": detail} for name, detail in failed.items()]
    results = LIBRARY_RESULTS.from_rows([*_results(notes, kept, losses), *failures]).sort("library")
    return Pooled(variants.drop("key"), kept, results, losses)


def _judged(rows: pl.DataFrame, library_count: int) -> pl.DataFrame:
    copies, expected = pl.col("copies"), pl.col("expected")
    rows = rows.with_columns(firm=evidence(copies, expected) >= FIRM)
    weak = rows.filter(~pl.col("firm"))
    # Replicates in which a candidate did not turn up had their chance to make the same error.
    in_sample = weak.group_by("sample", "key").agg(
        copies.sum(), expected.max() * pl.col("replicates").first()
    )
    lone = weak.filter(pl.col("parent").is_null()).group_by("key").len()
    confirmed = [
        rows.filter("firm"),
        in_sample.filter(evidence(copies, expected) >= FIRM),
        lone.filter(pl.col("len") >= max(2, _LEAST_SHARE_OF_LIBRARIES * library_count)),
    ]
    real = pl.concat(frame["key"] for frame in confirmed).unique().implode()
    return rows.with_columns(
        accepted=pl.col("firm") | (pl.col("key").is_in(real) & (evidence(copies + 1, expected) >= _KNOWN))
    )


def _results(
    notes: Mapping[str, Mapping[str, Any]], reads: pl.DataFrame, losses: pl.DataFrame
) -> list[dict[str, Any]]:
    kept = dict(reads.group_by("library").agg(pl.col("read_count").sum()).rows())
    worst = losses.sort("read_count", "reason").unique("library", keep="last")
    main_loss = {library: (reason, count) for library, reason, count in worst.rows()}
    rows = []
    for name, note in notes.items():
        status, detail = "ok", None
        if not note["raw_reads"]:
            status, detail = "empty", f"{name} holds no reads."
        elif 2 * kept.get(name, 0) < note["raw_reads"]:
            reason, count = main_loss[name]
            status = "ok" if name in kept else "no_usable_reads"
            detail = (
                f"{name} keeps {kept.get(name, 0):,} of {note['raw_reads']:,} reads: "
                f"{count:,} {_LOSS_WORDS[reason]}."
            )
        rows.append(
            {**note, "library": name, "status": status, "detail": detail, "denoised_reads": kept.get(name, 0)}
        )
    return rows


def lanes_of(files: Sequence[tuple[str, str | None]]) -> tuple[tuple[str, ...], bytes]:
    """A library's files as `denoise_library` takes them: in a row, and how many each lane has."""
    return tuple(uri for lane in files for uri in lane if uri), bytes(1 + bool(mate) for _, mate in files)
