"""The numbers that MassID45's paper states, and the same numbers of a study."""

import polars as pl

from traplake.lake.tables.downloads import PAPER_FIGURES

TOPICS = ("samples", "images", "runs", "masks", "areas", "tiles", "specimens")

_TILES = {"train": (17_062, 110_520), "val": (1_244, 5_867), "test": (1_586, 6_241)}


def paper_figures(
    trays: pl.DataFrame, masks: pl.DataFrame, libraries: pl.DataFrame, specimens: pl.DataFrame, samples: int
) -> pl.DataFrame:
    """`masks` are the arthropod annotations. What a study did not take is not compared."""
    area, per_sample = masks["area_px"], masks.group_by("sample_code").len()["len"]
    # Topic, figure, published, found, and the difference allowed.
    rows: list[tuple[str, str, float, object, float]] = [("samples", "samples", 45, samples, 0)]
    if len(libraries):
        rows.append(("runs", "sequencing runs", 135, len(libraries), 0))
    if len(specimens):
        # BOLD's portal leaves out specimens without a barcode, and 89.6% of them passed its checks.
        rows.append(("specimens", "specimens", 35_510, len(specimens), 0.11 * 35_510))
    if len(trays):
        rows.append(("images", "images", 49, len(trays), 0))
        rows.append(("masks", "masks that had several parts", 63, trays["split_mask_count"].sum(), 0))
        for split, (tiles, instances) in _TILES.items():
            own = trays.filter(split=split)
            rows.append(("tiles", f"{split} tiles", tiles, own["tile_count"].sum(), 0))
            # The authors' labels lie up to a pixel from ours, which moves a few masks across a tile's edge.
            rows.append(
                ("tiles", f"masks in {split} tiles", instances, own["tile_mask_count"].sum(), instances / 100)
            )
    if len(masks):
        labelled = masks.filter(pl.col("taxon").is_not_null() | (pl.col("tentative_taxa").list.len() > 0))
        rows += [
            ("masks", "arthropod masks", 17_937, len(masks), 0),
            ("masks", "masks with a taxon", 17_892, len(labelled), 0),
            ("masks", "fewest masks in a sample", 36, per_sample.min(), 0),
            ("masks", "most masks in a sample", 3_228, per_sample.max(), 0),
            ("areas", "smallest area in pixels", 15.1, area.min(), 0.1),
            ("areas", "median area in pixels", 343.4, area.median(), 0.1),
            ("areas", "mean area in pixels", 1_152.2, area.mean(), 0.1),
            ("areas", "largest area in pixels", 83_182.4, area.max(), 0.1),
            (
                "areas",
                "percent of masks under 1,024 pixels",
                76.5,
                100 * (area < 1024).sum() / len(area),
                0.1,
            ),
        ]
    schema = [*list(PAPER_FIGURES.schema.items())[:4], ("allowed", pl.Float64())]
    matches = (pl.col("found") - pl.col("published")).abs() <= pl.col("allowed")
    return PAPER_FIGURES.conform(pl.DataFrame(rows, schema, orient="row").with_columns(matches=matches))


def differences(figures: pl.DataFrame) -> str:
    rows = figures.filter(~pl.col("matches")).select("figure", "found", "published").iter_rows()
    return "; ".join(
        f"{figure}: {round(found, 1):,g}, not {published:,g}" for figure, found, published in rows
    )
