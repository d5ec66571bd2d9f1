"""Taking out reads that no animal in the sample gave.

Each cleaner gets the reads that are left, with their libraries' columns, and the variants with their
traits. It returns the rows to remove, each with its `reason`.
"""

from collections.abc import Callable

import polars as pl

from traplake.settings.dna import Cleaner, DnaSettings

_KEY = ["library", "variant_id"]
_READS = pl.col("read_count")
_DOMINANT_SHARE = 0.2
_SURELY_SEEN = 4
_WIDEST_SHIFT = 30


def _pseudogenes(reads: pl.DataFrame, variants: pl.DataFrame, settings: DnaSettings) -> pl.DataFrame:
    """What is usual decides which tests apply, so that another marker's variants are left alone."""
    facts = variants.drop_nulls("sequence").select(
        "variant_id",
        "stops",
        length=pl.col("sequence").str.len_bytes().cast(pl.Int64),
        is_coi=pl.col("resembles").is_not_null(),
        is_known=(pl.col("identity") >= 0.9).fill_null(False)
        | (pl.col("named_by") == "read_taxa").fill_null(False),
    )
    # The root keeps one swarm from deciding what is usual.
    totals = (
        reads.group_by("primers", "variant_id").agg(weight=_READS.sum().sqrt()).join(facts, on="variant_id")
    )
    weight, length = pl.col("weight"), pl.col("length")

    def mostly(condition: pl.Expr, share: float = 0.5) -> pl.Expr:
        return (weight.filter(condition).sum() > share * weight.sum()).over("primers")

    totals = totals.sort("variant_id").with_columns(at_length=weight.sum().over("primers", "length"))
    totals = totals.with_columns(shift=length - length.sort_by("at_length", "length").last().over("primers"))
    coding = pl.col("is_coi") | (mostly(pl.col("stops") == 0) & ~mostly(pl.col("is_coi")))
    in_frame = pl.col("shift") % 3 == 0
    reason = (
        pl.when(coding & ~in_frame & mostly(in_frame, 0.55) & (pl.col("shift").abs() <= _WIDEST_SHIFT))
        .then(pl.lit("frame_shift"))
        .when(coding & (pl.col("stops") > 0))
        .then(pl.lit("stop_codon"))
        .when(mostly(pl.col("is_coi")) & ~pl.col("is_coi") & ~pl.col("is_known"))
        .then(pl.lit("not_coi"))
    )
    flagged = totals.select("primers", "variant_id", reason=reason).drop_nulls("reason")
    return reads.join(flagged, on=["primers", "variant_id"], nulls_equal=True)


def _blanks(reads: pl.DataFrame, variants: pl.DataFrame, settings: DnaSettings) -> pl.DataFrame:
    """Reads no higher than the blank's could have come the same way as those did.

    A variant that is far higher in some sample has leaked into the blank. One that is not is in the
    reagents, where its level varies, so the bar is higher. A library's dominant variants always stay.
    """
    blanks = reads.filter(control="blank").group_by("run", "plate", "variant_id").agg(in_blank=_READS.max())
    suspects = reads.filter(pl.col("control").is_null()).join(
        blanks.select("variant_id").unique(), on="variant_id"
    )
    suspects = suspects.with_columns(highest=_READS.max().over("variant_id"))

    def shared(name: str) -> pl.Expr:
        return (pl.col(name) == pl.col(f"{name}_right")).fill_null(True)

    # A blank of no known run is every run's. One that has a plate is that plate's, where plates are known.
    paired = pl.concat(
        [
            suspects.join(
                blanks.drop_nulls(["run", "plate"]), on=["run", "plate", "variant_id"], coalesce=False
            ),
            suspects.filter(pl.col("run").is_null() | pl.col("plate").is_null()).join(
                blanks, on="variant_id", coalesce=False
            ),
            suspects.join(
                blanks.filter(pl.col("run").is_null() | pl.col("plate").is_null()),
                on="variant_id",
                coalesce=False,
            ),
        ]
    ).filter(shared("run"), shared("plate"))
    bar = pl.col("in_blank") * pl.when(pl.col("highest") >= 10 * pl.col("in_blank")).then(1).otherwise(3)
    found = paired.filter(bar >= _READS, _DOMINANT_SHARE * pl.col("depth") > _READS)
    return found.unique(_KEY).with_columns(reason=pl.lit("blank"))


def _tag_jumps(reads: pl.DataFrame, variants: pl.DataFrame, settings: DnaSettings) -> pl.DataFrame:
    """A share of each variant's reads strays evenly over the run. Counts that this explains are removed."""
    # A read table does not say which of its samples were sequenced together, unless a library sheet does.
    reads = reads.filter((pl.col("source") == "fastq") | pl.col("run").is_not_null())
    elsewhere = _READS.sum().over("run", "variant_id") - _READS.sum().over("run", "variant_id", "sample_code")
    strays = settings.tag_jump_rate * elsewhere / pl.col("library").n_unique().over("run")
    reads = reads.with_columns(strays=strays)
    bar = pl.col("strays") + 3 * pl.col("strays").sqrt()
    return reads.filter(bar >= _READS, _DOMINANT_SHARE * pl.col("depth") > _READS).with_columns(
        reason=pl.lit("tag_jump")
    )


def _replicates(reads: pl.DataFrame, variants: pl.DataFrame, settings: DnaSettings) -> pl.DataFrame:
    """A variant in one replicate only, where the others were deep enough to have shown it."""
    reads = reads.drop_nulls(["sample_code", "replicate"])
    depths = reads.group_by("sample_code", "replicate").agg(own=_READS.sum())
    depths = depths.with_columns(others=pl.col("own").sum().over("sample_code") - pl.col("own"))
    seen = reads.group_by("sample_code", "variant_id", "replicate").agg(_READS.sum())
    lone = seen.filter(pl.len().over("sample_code", "variant_id") == 1).join(
        depths, on=["sample_code", "replicate"]
    )
    lone = lone.filter(_READS / pl.col("own") * pl.col("others") >= _SURELY_SEEN)
    return reads.join(lone, on=["sample_code", "variant_id"], how="semi").with_columns(
        reason=pl.lit("one_replicate")
    )


def _daughters(reads: pl.DataFrame, variants: pl.DataFrame, settings: DnaSettings) -> pl.DataFrame:
    """A variant that is always a steady, small share of a similar one: a NUMT or a recurring error."""
    reads = reads.drop_nulls("sample_code").filter(source="fastq")
    if reads.is_empty():
        return reads.with_columns(reason=pl.lit("daughter"))
    from traplake.dna.relatives import find_parents

    numbered = reads.group_by(
        variant=pl.col("variant_id").to_physical(), sample=pl.col("sample_code").to_physical()
    )
    parents = pl.Series(find_parents(variants["sequence"], numbered.agg(_READS.sum()))).replace(-1, None)
    pairs = variants.with_columns(
        parent_id=variants["variant_id"].gather(parents), parent_species=variants["species"].gather(parents)
    )
    own_species = pl.col("species").is_not_null() & pl.col("species").ne_missing(pl.col("parent_species"))
    pairs = pairs.filter(pl.col("parent_id").is_not_null(), ~own_species).select("variant_id", "parent_id")
    return reads.join(pairs, on="variant_id").with_columns(reason=pl.lit("daughter"))


_CLEANERS: dict[Cleaner, Callable[[pl.DataFrame, pl.DataFrame, DnaSettings], pl.DataFrame]] = {
    "pseudogenes": _pseudogenes,
    "blanks": _blanks,
    "tag_jumps": _tag_jumps,
    "replicates": _replicates,
    "daughters": _daughters,
}


def clean(
    reads: pl.DataFrame, variants: pl.DataFrame, spared: pl.Series, settings: DnaSettings
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The samples' reads that stay, and those that go. `variant_id` is an Enum of `variants`' rows."""
    reads = reads.with_columns(depth=_READS.sum().over("library"))
    removed = [reads.clear().select("sample_code", *_KEY, _READS, reason=pl.lit(None, pl.String))]
    for name, cleaner in _CLEANERS.items():
        if name not in settings.skip_cleaning:
            found = cleaner(reads, variants, settings).drop_nulls("sample_code")
            found = found.filter(~pl.col("variant_id").is_in(spared.implode()))
            removed.append(found.select("sample_code", *_KEY, _READS, pl.col("^(reason|parent_id)$")))
            reads = reads.join(found, on=_KEY, how="anti")
    return reads.drop_nulls("sample_code").select("sample_code", *_KEY, _READS), pl.concat(
        removed, how="diagonal"
    )
