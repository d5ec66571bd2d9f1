"""A Darwin Core Archive for GBIF: observed reads as occurrences, modelled numbers as measurements."""

import datetime
import uuid
import zipfile
from dataclasses import dataclass, replace

import duckdb
import polars as pl

from traplake.errors import DataError
from traplake.lake.files import written_aside
from traplake.lake.query import PublishedLake
from traplake.lake.tables.common import RANKS
from traplake.publish.formats import Request
from traplake.publish.long_table import for_spreadsheets
from traplake.publish.methods import recorded_value
from traplake.publish.results import Results, read_results
from traplake.publish.templating import TEMPLATES

_DWC = "http://rs.tdwg.org/dwc/terms/"
_OTHER_TERMS = {
    "DNA_sequence": "http://rs.gbif.org/terms/dna_sequence",
    "pcr_primer_forward": "http://rs.gbif.org/terms/pcr_primer_forward",
    "pcr_primer_reverse": "http://rs.gbif.org/terms/pcr_primer_reverse",
    "target_gene": "https://w3id.org/mixs/0000044",
    "otu_db": "https://w3id.org/mixs/0000087",
    "license": "http://purl.org/dc/terms/license",
}
_LICENCES = {
    "CC0": "http://creativecommons.org/publicdomain/zero/1.0/legalcode",
    "CC-BY": "http://creativecommons.org/licenses/by/4.0/legalcode",
    "CC-BY-NC": "http://creativecommons.org/licenses/by-nc/4.0/legalcode",
}
_READS = pl.lit("DNA sequence reads")

_LEADING_VARIANTS = """
WITH reads AS (
    SELECT sample_code, cluster_id, variant_id, sum(read_count)::BIGINT AS read_count
    FROM variant_reads JOIN variant_taxa USING (variant_id) WHERE role = 'target' GROUP BY ALL
), leading_variants AS (
    SELECT sample_code, cluster_id, arg_max(variant_id, (read_count, variant_id)) AS variant_id
    FROM reads GROUP BY ALL
)
SELECT c.*, v.sequence
FROM cluster_reads c JOIN leading_variants USING (sample_code, cluster_id) JOIN variants v USING (variant_id)
ORDER BY c.read_count DESC, c.cluster_id
"""
_PRIMERS = """
SELECT sample_code, split_part(mode(primers), ',', 1) AS forward, split_part(mode(primers), ',', 2) AS reverse
FROM libraries JOIN library_results USING (library) WHERE sample_code IS NOT NULL GROUP BY ALL
"""


@dataclass(frozen=True)
class Member:
    """A file of the archive. Its first column ties it to the occurrences; the others are named for terms."""

    file: str
    row_type: str
    rows: pl.DataFrame

    @property
    def terms(self) -> list[str]:
        return [_OTHER_TERMS.get(name, _DWC + name) for name in self.rows.columns[1:]]


def write_dwca(request: Request) -> None:
    settings = request.study.settings.publish
    with PublishedLake(request.study.directory).connect() as connection:
        results = read_results(connection, replace(request, rank=request.rank or "cluster"))
        records = results.long_table().filter(pl.col("read_count") > 0)
        if records.is_empty():
            raise DataError("No sample has usable reads, which are what GBIF records; see `sample_status`.")
        records = records.with_columns(
            id=pl.concat_str(_escaped("sample_code"), "rank", "taxon", separator=":")
        )
        members = [
            Member("occurrence.txt", _DWC + "Occurrence", _occurrences(results, records)),
            Member(
                "dna.txt", "http://rs.gbif.org/terms/1.0/DNADerivedData", _dna(connection, results, records)
            ),
            Member("measurementorfact.txt", _DWC + "MeasurementOrFact", _measurements(records)),
        ]
    eml = TEMPLATES.get_template("eml.xml").render(
        title=results.title,
        package_id=uuid.uuid5(uuid.NAMESPACE_URL, f"traplake:{settings.creator}:{results.title}"),
        today=datetime.date.today(),
        settings=settings,
        licence=_LICENCES.get(settings.licence or ""),
        rank=results.rank,
        methods=results.methods,
        inputs=results.inputs,
    )
    target = request.file("dwca.zip")
    # At the usual level, the export takes twice as long and is only a fifth smaller.
    with (
        written_aside(target) as path,
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=2) as archive,
    ):
        archive.writestr("meta.xml", TEMPLATES.get_template("meta.xml").render(members=members))
        archive.writestr("eml.xml", eml)
        for member in members:
            # The files have no quoting, so a tab or a line break in a user's text would shift the fields.
            rows = member.rows.with_columns(pl.col(pl.String).str.replace_all(r"[\t\r\n]", " "))
            archive.writestr(member.file, rows.write_csv(separator="\t", quote_style="never"))
        archive.writestr("samples.csv", for_spreadsheets(results.samples).write_csv())
        archive.writestr("modelled_estimates.csv", for_spreadsheets(results.long_table()).write_csv())
    _say_what_gbif_lacks(results, members[0].rows)


def _escaped(column: str) -> pl.Expr:
    return pl.col(column).str.replace_many(["%", ":"], ["%25", "%3A"])


def _occurrences(results: Results, records: pl.DataFrame) -> pl.DataFrame:
    settings, finest_first = results.request.study.settings.publish, results.lineage[::-1]
    # GBIF matches names to its backbone, so an unnamed cluster goes by the lowest name that it has.
    name = pl.coalesce(*finest_first, pl.lit("incertae sedis"))
    period = pl.concat_str("placed_on", "collected_on", separator="/")
    located = pl.col("latitude").is_not_null() & pl.col("longitude").is_not_null()
    return records.select(
        "id",
        occurrenceID="id",
        basisOfRecord=pl.lit("MaterialSample"),
        occurrenceStatus=pl.lit("present"),
        eventID="sample_code",
        materialSampleID="sample_code",
        eventDate=pl.coalesce(period, pl.col("collected_on").cast(pl.String)),
        samplingProtocol=pl.lit(settings.sampling_protocol, pl.String),
        samplingEffort=pl.col("trap_days").cast(pl.String).str.strip_suffix(".0") + " trap-days",
        locality="site",
        locationID="trap_id",
        decimalLatitude="latitude",
        decimalLongitude="longitude",
        geodeticDatum=pl.when(located).then(pl.lit("EPSG:4326")),
        organismQuantity="read_count",
        organismQuantityType=_READS,
        sampleSizeValue=pl.col("read_count").sum().over("sample_code"),
        sampleSizeUnit=_READS,
        scientificName=name,
        taxonRank=pl.coalesce(pl.when(pl.col(r).is_not_null()).then(pl.lit(r)) for r in finest_first),
        verbatimIdentification="taxon",
        kingdom=pl.when(pl.col("phylum") == "Arthropoda").then(pl.lit("Animalia")),
        **{rank: pl.col(rank) for rank in RANKS[:-1] if rank in finest_first},
        license=pl.lit(_LICENCES.get(settings.licence or ""), pl.String),
    )


def _dna(connection: duckdb.DuckDBPyConnection, results: Results, records: pl.DataFrame) -> pl.DataFrame:
    """Each occurrence's sequence: the most-read variant of its most-read cluster in that sample."""
    leading = connection.sql(_LEADING_VARIANTS).pl().rename({"cluster_id": "taxon"})
    keys = ["sample_code", *(["taxon"] if results.rank == "cluster" else results.lineage)]
    leading = leading.unique(keys, keep="first", maintain_order=True).select(*keys, "sequence")
    records = records.join(connection.sql(_PRIMERS).pl(), "sample_code", "left", maintain_order="left")
    return records.join(leading, keys, "left", nulls_equal=True, maintain_order="left").select(
        "id",
        DNA_sequence="sequence",
        target_gene=pl.lit(results.request.study.settings.publish.target_gene),
        pcr_primer_forward="forward",
        pcr_primer_reverse="reverse",
        otu_db=pl.lit(recorded_value(connection, "inputs", "reference"), pl.String),
    )


def _measurements(records: pl.DataFrame) -> pl.DataFrame:
    return records.drop_nulls("estimate").select(
        "id",
        measurementType=pl.lit("modelled number of individuals"),
        measurementValue="estimate",
        measurementUnit=pl.lit("individuals"),
        measurementAccuracy=pl.format(
            "90% interval {} to {}", pl.col("lower").round(2), pl.col("upper").round(2)
        ),
        measurementMethod="modelled from DNA reads and an image count; method " + pl.col("method"),
        measurementRemarks=pl.lit("An estimate, not a count."),
    )


def _say_what_gbif_lacks(results: Results, occurrences: pl.DataFrame) -> None:
    say, settings = results.request.say, results.request.study.settings.publish
    if unset := [name for name in ("creator", "email", "licence") if not getattr(settings, name)]:
        say(f"Before publishing on GBIF, set {', '.join(unset)} under [publish] in study.toml.")
    for term, what in (("eventDate", "collection date"), ("geodeticDatum", "coordinates")):
        if lacking := occurrences.filter(pl.col(term).is_null())["eventID"].n_unique():
            say(f"{lacking:,} sample(s) have no {what}. Add that to the sample sheet before publishing.")
    if absent := results.samples.height - occurrences["eventID"].n_unique():
        say(f"{absent:,} sample(s) have no usable reads and so no occurrences; samples.csv says why.")
