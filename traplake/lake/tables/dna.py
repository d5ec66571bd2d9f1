"""Libraries, sequence variants and their names."""

from traplake.lake.schema import FLAG, INTEGER, NUMBER, TEXT, Column, Table
from traplake.lake.tables.common import SAMPLE_CODE, rank_columns

LIBRARY = Column("library", TEXT, "The library.", refers_to="libraries.library")
VARIANT_ID = Column("variant_id", TEXT, "The sequence variant.", refers_to="variants.variant_id")
RAW_VARIANT_ID = Column("variant_id", TEXT, "The sequence variant.", refers_to="raw_variants.variant_id")
CLUSTER_ID = Column("cluster_id", TEXT, "A cluster of variants at about species level, or an imported OTU.")
READ_COUNT = Column("read_count", INTEGER, "Reads, or merged pairs.")
BIN_URI = Column("bin_uri", TEXT, "The Barcode Index Number of a match at species level, if it has one.")

_VARIANT_COLUMNS = (
    Column("variant_id", TEXT, "The MD5 of the sequence, as in QIIME 2; an imported OTU keeps its name."),
    Column("sequence", TEXT, "The amplicon without primers, in the forward direction."),
)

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
        Column("source", TEXT, "`fastq` or `read_table`."),
        Column("problem", TEXT, "Why the library's files cannot be read; null if they can."),
    ),
)

LIBRARY_FILES = Table(
    "library_files",
    "The FASTQ files of each library: one row per lane.",
    key=("library", "uri"),
    columns=(
        LIBRARY,
        Column("uri", TEXT, "The first reads: a URL, or a path from the study's folder."),
        Column("mate_uri", TEXT, "The second reads; null for single-end reads."),
    ),
)

IMPORTED_READS = Table(
    "imported_reads",
    "The read table as given, without its zeros. Query `variant_reads` for the reads that are used.",
    key=("library", "variant_id"),
    columns=(LIBRARY, Column("variant_id", TEXT, "The OTU."), READ_COUNT),
)

IMPORTED_TAXA = Table(
    "imported_taxa",
    "What the read table and the read taxa say of each OTU. Placeholders such as `unclassified` are null.",
    key=("variant_id",),
    columns=(
        *_VARIANT_COLUMNS,
        *rank_columns(("kingdom",)),
        *rank_columns(),
        BIN_URI,
        Column("identity", NUMBER, "Identity to the other tool's best reference, from 0 to 1."),
    ),
)

ADDED_TAXA = Table(
    "added_taxa",
    "What the laboratory put in: spike-ins, and the members of the mock community.",
    key=("role", "name"),
    columns=(
        Column("role", TEXT, "`spike_in` or `mock`."),
        Column("name", TEXT, "A taxon at any rank, an OTU, or the name of the sequence."),
        Column("sequence", TEXT, "Null for an entry that is matched by name."),
    ),
)

LIBRARY_RESULTS = Table(
    "library_results",
    "How each library fared, up to denoising.",
    key=("library",),
    columns=(
        LIBRARY,
        Column("status", TEXT, "`ok`, `empty`, `no_usable_reads` or `failed`."),
        Column("detail", TEXT, "The reason in words."),
        Column("primers", TEXT, "FWD,REV as cut from the reads; null where they carry none."),
        Column("paired", FLAG, "Whether the reads came in pairs."),
        Column("raw_reads", INTEGER, "Reads or pairs in the files; null where they could not be read."),
        Column("reversed_reads", INTEGER, "Those that start with the reverse primer."),
        Column("denoised_reads", INTEGER, "Those that belong to a variant."),
    ),
)

READ_LOSSES = Table(
    "read_losses",
    "Reads dropped on the way to variants. `removed_reads` has those dropped by cleaning.",
    key=("library", "reason"),
    columns=(
        LIBRARY,
        Column(
            "reason",
            TEXT,
            "`no_primer`, `poly_g`, `unmerged`, `too_short`, `too_long`, `low_quality`, `chimera`, "
            "or `unconfirmed` for a lone sequence that nothing else in the study supports.",
        ),
        READ_COUNT,
    ),
)

RAW_VARIANTS = Table(
    "raw_variants",
    "Variants before cleaning, with those that occur only in controls.",
    key=("variant_id",),
    columns=_VARIANT_COLUMNS,
)

RAW_READS = Table(
    "raw_reads",
    "Reads of each variant before cleaning, in samples and controls.",
    key=("library", "variant_id"),
    columns=(LIBRARY, RAW_VARIANT_ID, READ_COUNT),
)

REFERENCE_SETS = Table(
    "reference_sets",
    "The named barcodes that variants were compared with.",
    key=("source",),
    columns=(
        Column("source", TEXT, "`reference`, or `specimens` for the study's own."),
        Column("uri", TEXT, "The reference's file: a URL, or a path from the study's folder."),
        Column("digest", TEXT, "SHA-256 of that file, or of the specimens' barcodes and names."),
        Column("barcodes", INTEGER, "Distinct named barcodes in use."),
        Column("skipped", INTEGER, "Records without a name or a usable sequence."),
        Column("index_key", TEXT, "The folder of its search index, in the lake's `work/index`."),
    ),
)

VARIANTS = Table(
    "variants",
    "Exact sequence variants that remain after cleaning, or the OTUs of an imported read table.",
    key=("variant_id",),
    columns=_VARIANT_COLUMNS,
)

VARIANT_READS = Table(
    "variant_reads",
    "Reads of each variant in each sample's libraries, after cleaning. `variant_taxa.role` says which count.",
    key=("library", "variant_id"),
    columns=(SAMPLE_CODE, LIBRARY, VARIANT_ID, READ_COUNT),
)

REMOVED_READS = Table(
    "removed_reads",
    "What cleaning took out of the samples' libraries, and why.",
    key=("library", "variant_id"),
    columns=(
        SAMPLE_CODE,
        LIBRARY,
        RAW_VARIANT_ID,
        READ_COUNT,
        Column(
            "reason",
            TEXT,
            "`stop_codon`, `frame_shift`, `not_coi`, `blank`, `tag_jump`, `one_replicate`, `daughter`, "
            "or `sample_failed` where another library of the sample could not be read.",
        ),
        Column("parent_id", TEXT, "For a daughter, the variant that it follows."),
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
        BIN_URI,
        Column("named_by", TEXT, "`own_specimen`, `specimens`, `reference` or `read_taxa`."),
        Column("resembles", TEXT, "The group whose COI protein is nearest; null if the variant is not COI."),
    ),
)

CLUSTER_READS = Table(
    "cluster_reads",
    "Target reads by sample and cluster, replicates summed: all that the estimator sees of the DNA. "
    "Only samples whose `dna_status` is `ok` have rows.",
    key=("sample_code", "cluster_id"),
    columns=(
        SAMPLE_CODE,
        CLUSTER_ID,
        *rank_columns(),
        Column("read_count", INTEGER, "Reads after cleaning."),
        Column("variant_count", INTEGER, "Variants of the cluster in this sample."),
        BIN_URI,
    ),
)

DNA_STATUS = Table(
    "dna_status",
    "Whether the DNA of each sample that has a library can be used.",
    key=("sample_code",),
    columns=(
        SAMPLE_CODE,
        Column(
            "status", TEXT, "`ok`, `reads_failed`, `empty_library`, `no_target_reads` or `too_few_reads`."
        ),
        Column("detail", TEXT, "The reason in words."),
    ),
)

MOCK_READS = Table(
    "mock_reads",
    "Each mock library against what it should hold: a row per member, and per variant that is none.",
    key=("library", "member", "variant_id"),
    columns=(
        LIBRARY,
        Column("member", TEXT, "The entry in the mock's list; null for a variant that should not be there."),
        Column("variant_id", TEXT, "The unexpected variant; null for a member."),
        Column("read_count", INTEGER, "Reads; 0 for a member that was missed."),
    ),
)
