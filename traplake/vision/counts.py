"""The one count per sample: as given, else from annotations, else from the detector."""

import polars as pl

from traplake.errors import Problem
from traplake.lake.tables.vision import IMAGE_COUNTS
from traplake.sources.codes import listed


def count_samples(
    images: pl.DataFrame, annotations: pl.LazyFrame, detected: pl.DataFrame, given: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame, list[Problem]]:
    """`image_counts` and `count_status`. A sample has a count only if each of its trays has."""
    trays = _trays(images.filter(role="tray"), annotations, detected)
    source = pl.col("source")
    samples = trays.group_by("sample_code").agg(
        pl.col("count").sum(),
        pl.when(pl.col("fraction").sum() > 0).then(pl.col("fraction").sum().clip(0, 1)).otherwise(1.0),
        source=pl.when(source.n_unique() == 1).then(source.first()).otherwise(pl.lit("mixed")),
        tray_count=pl.len(),
        problem=pl.col("problem").drop_nulls().first(),
        bad_photo=(pl.col("problem").is_not_null() & pl.col("uri").is_not_null()).any(),
        misnamed=(pl.col("qr_status") == "other_sample").any(),
    )
    overridden = samples.join(given, on="sample_code", how="semi")
    samples = samples.join(given, on="sample_code", how="anti")
    totals = samples.filter(pl.col("problem").is_null())

    groups = (
        annotations.filter(pl.col("taxon").is_not_null(), coarse_class="arthropod")
        .join(trays.lazy(), on="image_id", how="semi")
        .group_by("sample_code", "taxon")
        .len("count")
        .collect()
        .join(totals.filter(source="annotations").select("sample_code", "source", "fraction"), "sample_code")
    )
    scaled = [part.with_columns(pl.col("count") / pl.col("fraction")) for part in (totals, groups)]
    given = given.with_columns(source=pl.lit("counts"), fraction=1.0)
    given_totals = given.group_by("sample_code", "source", "fraction").agg(pl.col("count").sum())
    counts = pl.concat(
        IMAGE_COUNTS.conform(part) for part in (*scaled, given_totals, given.drop_nulls("taxon"))
    )

    counted = pl.format("Counted from {} tray(s); source: {}.", "tray_count", "source")
    doubt = pl.when("misnamed").then(pl.lit(" A QR code names another sample.")).otherwise(pl.lit(""))
    status = (
        pl.when("bad_photo")
        .then(pl.lit("bad_photo"))
        .when(pl.col("problem").is_not_null())
        .then(pl.lit("no_count"))
    )
    statuses = [
        samples.select(
            "sample_code",
            status=status.otherwise(pl.lit("ok")),
            detail=pl.coalesce("problem", counted + doubt),
        ),
        given_totals.select("sample_code", status=pl.lit("ok"), detail=pl.lit("The count was given.")),
    ]
    parts = sorted(overridden.filter(pl.col("fraction") < 1)["sample_code"])
    message = f"The given counts of {listed(parts)} are taken as whole samples, not as fractions."
    return counts, pl.concat(statuses), [Problem("warning", message)] if parts else []


def _trays(images: pl.DataFrame, annotations: pl.LazyFrame, detected: pl.DataFrame) -> pl.DataFrame:
    """Each tray's count and its source, or the problem that leaves it without one."""
    animal = pl.col("coarse_class") == "arthropod"
    marked = annotations.group_by("image_id").agg(marked=animal.sum(), crowd=(animal & pl.col("crowd")).any())
    trays = images.join(
        marked.filter(~pl.col("crowd")).collect(), "image_id", "left", maintain_order="left"
    ).join(
        detected.select("image_id", "count", "qr_status", failure="problem"),
        "image_id",
        "left",
        maintain_order="left",
    )
    annotated = pl.col("marked").is_not_null()
    unmarked = pl.format("{} has no file, and no annotations to count.", "image_id")
    # Annotations need no readable file. Any other problem puts in doubt what the tray stands for.
    unreadable = pl.col("uri").is_not_null() & pl.col("width_px").is_null()
    return trays.with_columns(
        count=pl.coalesce("marked", "count"),
        source=pl.when(annotated).then(pl.lit("annotations")).otherwise(pl.lit("detector")),
        problem=pl.when(annotated)
        .then(pl.when(~unreadable).then("problem"))
        .otherwise(pl.coalesce("problem", "failure", pl.when(pl.col("count").is_null()).then(unmarked))),
    )
