"""Why a sample has estimates, shares only, or neither."""

import polars as pl

ESTIMATED = pl.Schema(
    {
        "sample_code": pl.String,
        "count": pl.Float64,
        "total": pl.Float64,
        "count_measured": pl.Boolean,
        "outside_scope": pl.String,
    }
)


def sample_status(
    samples: pl.DataFrame,
    dna: pl.DataFrame,
    counts: pl.DataFrame,
    estimated: pl.DataFrame,
    dna_measured: bool,
) -> pl.DataFrame:
    """`dna` and `counts` are the statuses of those branches; `estimated` has the samples with shares."""
    frame = (
        samples.select("sample_code", "sheet_problem")
        .join(dna.select("sample_code", dna="status", dna_detail="detail"), on="sample_code", how="left")
        .join(
            counts.select("sample_code", counted="status", count_detail="detail"),
            on="sample_code",
            how="left",
        )
        .join(estimated.select(*ESTIMATED, has_shares=True), on="sample_code", how="left")
    )
    total, count, measured = pl.col("total"), pl.col("count"), pl.col("count_measured")
    lacks_count = (
        pl.when(pl.col("counted") != "ok").then("count_detail").otherwise(pl.lit("No photo or count."))
    )
    only_count = pl.when(pl.col("counted") == "ok").then(
        pl.lit("No reads, so the image count is not divided.")
    )
    cases = [
        (pl.col("sheet_problem").is_not_null(), pl.lit("sheet_problem"), pl.col("sheet_problem")),
        (pl.col("dna") != "ok", pl.col("dna"), pl.col("dna_detail")),
        (
            pl.col("has_shares").is_null(),
            pl.lit("no_reads"),
            only_count.otherwise(pl.lit("No reads and no count.")),
        ),
        (total.is_null(), pl.lit("no_count"), lacks_count + " The sample has shares only."),
    ]
    corrected = pl.format(
        " Corrected by a factor of {} for the measured counting error.", (total / count).round(2)
    )
    notes = (
        pl.when(count == 0).then(pl.lit(" No animals were counted, though there are reads.")),
        pl.when((total / count).round(2) != 1, count > 0).then(corrected),
    )
    fine = pl.concat_str("count_detail", *notes, ignore_nulls=True)
    return frame.select(
        "sample_code",
        "total",
        "outside_scope",
        status=pl.coalesce(*(pl.when(holds).then(status) for holds, status, _ in cases), pl.lit("ok")),
        detail=pl.coalesce(*(pl.when(holds).then(detail) for holds, _, detail in cases), fine),
        measured_errors=pl.when(total.is_not_null()).then(
            measured.replace_strict(
                {True: "both", False: "dna"} if dna_measured else {True: "count", False: "neither"}
            )
        ),
    )
