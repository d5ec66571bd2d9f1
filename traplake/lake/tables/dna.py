"""Libraries, sequence variants and their names."""

from traplake.lake.schema import INTEGER, NUMBER, TEXT, Column, Table
from traplake.lake.tables.common import SAMPLE_CODE, rank_columns

VARIANT_ID = Column("variant_id", TEXT, "The sequence variant.", refers_to="variants.variant_id")
CLUSTER_ID = Column("cluster_id", TEXT, "A cluster of variants at about species level, or an imported OTU.")

LIBRARIES = Table(
    "libraries",
    "One row per sequencing library: a set of FASTQ files, or a column of an imported read table.",
    key=("library",),
    columns=(
        Column("library", TEXT, "The library's name, unique in the study."),
        Column("sample_code", TEXT, "The bulk sample; null for a control.", refers_to="samples.sample_code"),
        Column("replicate", TEXT, "The technical replicate."),
        Column("run", TEXT, "The sequencing run."),
        Column("plate", TEXT, "The PCR plate."),
        Column("control", TEXT, "`blank` or `mock`; null for a sample."),
    ),
)

VARIANTS = Table(
    "variants",
    "Exact sequence variants, or the OTUs of an imported read table.",
    key=("variant_id",),
    columns=(
        Column("variant_id", TEXT, "Derived from the sequence; an imported OTU keeps its name."),
        Column("sequence", TEXT, "The amplicon without primers, in the forward direction."),
    ),
)

VARIANT_READS = Table(
    "variant_reads",
    "Reads of each variant in each sample's libraries, after cleaning.",
    key=("library", "variant_id"),
    columns=(
        SAMPLE_CODE,
        Column("library", TEXT, "The library.", refers_to="libraries.library"),
        VARIANT_ID,
        Column("read_count", INTEGER, "Reads, or merged pairs."),
    ),
)

VARIANT_TAXA = Table(
    "variant_taxa",
    "Each variant's cluster, and its name down to the rank that the evidence supports.",
    key=("variant_id",),
    columns=(
        VARIANT_ID,
        CLUSTER_ID,
        *rank_columns(),
        Column("identity", NUMBER, "Identity to the best reference, from 0 to 1."),
        Column("role", TEXT, "`target`, `spike_in` or `non_target`. Only targets are counted."),
    ),
)

CLUSTER_READS = Table(
    "cluster_reads",
    "Target reads by sample and cluster, replicates summed: all that the estimator sees of the DNA.",
    key=("sample_code", "cluster_id"),
    columns=(
        SAMPLE_CODE,
        CLUSTER_ID,
        *rank_columns(),
        Column("read_count", INTEGER, "Reads after cleaning."),
        Column("variant_count", INTEGER, "Variants of the cluster in this sample."),
    ),
)

DNA_STATUS = Table(
    "dna_status",
    "Whether the DNA of each sample that has a library can be used.",
    key=("sample_code",),
    columns=(
        SAMPLE_CODE,
        Column("status", TEXT, "`ok`, or why not."),
        Column("detail", TEXT, "The reason in words."),
    ),
)
