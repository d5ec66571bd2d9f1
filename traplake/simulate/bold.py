"""Specimens written as BOLD v5 exports them."""

from pathlib import Path

import polars as pl

from traplake.lake.files import written_aside

# fmt: off
BCDM_COLUMNS = (
    "processid", "sampleid", "fieldid", "museumid", "record_id", "specimenid", "processid_minted_date",
    "bin_uri", "bin_created_date", "collection_code", "inst", "taxid", "kingdom", "phylum", "class", "order",
    "family", "subfamily", "tribe", "genus", "species", "subspecies", "species_reference", "identification",
    "identification_method", "identification_rank", "identified_by", "identifier_email", "taxonomy_notes",
    "sex", "reproduction", "life_stage", "short_note", "notes", "voucher_type", "tissue_type",
    "specimen_linkout", "associated_specimens", "associated_taxa", "collectors", "collection_date_start",
    "collection_date_end", "collection_event_id", "collection_time", "collection_notes", "geoid",
    "country/ocean", "country_iso", "province/state", "region", "sector", "site", "site_code", "coord",
    "coord_accuracy", "coord_source", "elev", "elev_accuracy", "depth", "depth_accuracy", "habitat",
    "sampling_protocol", "nuc", "nuc_basecount", "insdc_acs", "funding_src", "marker_code", "primers_forward",
    "primers_reverse", "sequence_run_site", "sequence_upload_date", "bold_recordset_code_arr", "ecoregion",
    "biome", "realm", "sovereign_inst",
)
# fmt: on
_NAMES = ("species", "genus", "subfamily", "family", "order", "class", "phylum")


def bcdm_records(specimens: pl.DataFrame, first_number: int = 1) -> pl.DataFrame:
    """One COI record for each row, in BOLD's columns.

    `specimens` has `sample_code` and any of `specimen_id`, `bin_uri`, `sequence` and the ranks.
    """
    optional = ("specimen_id", "bin_uri", "sequence", *_NAMES)
    given = specimens.with_columns(
        pl.lit(None, pl.String).alias(name) for name in optional if name not in specimens.columns
    )
    number = pl.int_range(pl.len()) + first_number
    process_id = pl.format("SIMUL{}-21", number)
    records = given.with_columns(
        processid=process_id,
        sampleid=pl.coalesce("specimen_id", pl.format("SIM-{}", number.cast(pl.String).str.zfill(7))),
        fieldid="sample_code",
        record_id=process_id + ".COI-5P",
        specimenid=number,
        kingdom=pl.lit("Animalia"),
        identification=pl.coalesce(_NAMES),
        identification_rank=pl.coalesce(pl.when(pl.col(r).is_not_null()).then(pl.lit(r)) for r in _NAMES),
        sampling_protocol=pl.lit("Malaise Trap"),
        notes=pl.lit("Simulated"),
        nuc="sequence",
        nuc_basecount=pl.col("sequence").str.len_bytes(),
        marker_code=pl.when(pl.col("sequence").is_not_null()).then(pl.lit("COI-5P")),
    )
    return records.select(
        pl.col(name) if name in records.columns else pl.lit(None, pl.String).alias(name)
        for name in BCDM_COLUMNS
    )


def write_bold_export(path: str | Path, specimens: pl.DataFrame) -> None:
    """A v5 TSV, which spells a missing value `None`."""
    with written_aside(path) as aside:
        bcdm_records(specimens).write_csv(aside, separator="\t", null_value="None")
