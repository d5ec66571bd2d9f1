"""Files fetched from public services, and MassID45 as prepared from them."""

from traplake.lake.schema import FLAG, INTEGER, NUMBER, TEXT, Column, Table

DOWNLOADS = Table(
    "downloads",
    "One row per file fetched into the study.",
    key=("uri",),
    columns=(
        Column("uri", TEXT, "Its path from the study's folder; an archive's is the folder it became."),
        Column("source", TEXT, "The service and accession, such as `ENA PRJEB86111`."),
        Column("url", TEXT, "Where it came from, without the query, which may hold a key."),
        Column("size_bytes", INTEGER, "Its size as served."),
        Column("md5", TEXT, "Its checksum."),
        Column("licence", TEXT, "Its licence, where the service states one."),
    ),
)

ENA_RUNS = Table(
    "ena_runs",
    "One row per sequencing run taken from ENA.",
    key=("run_accession",),
    columns=(
        Column("run_accession", TEXT, "The run."),
        Column("study_accession", TEXT, "Its project."),
        Column("sample_accession", TEXT, "ENA's number for the sample."),
        Column("sample_code", TEXT, "From the submitted file's name, else the sample's alias."),
        Column("library", TEXT, "How its files in downloads/ena begin."),
        Column("read_count", INTEGER, "Reads, as ENA reports them."),
    ),
)

TRAYS = Table(
    "trays",
    "MassID45 only: each tray, and the crop of it that is the study's photo.",
    key=("tray",),
    columns=(
        Column("tray", TEXT, "The photo's name."),
        Column("split", TEXT, "The published split."),
        Column("x_px", INTEGER, "Left edge of the crop in the tray. Add it to get tray coordinates."),
        Column("y_px", INTEGER, "Top edge of the crop in the tray."),
        Column("width_px", INTEGER, "Width of the crop."),
        Column("height_px", INTEGER, "Height of the crop."),
        Column("mask_count", INTEGER, "Arthropod masks."),
        Column("split_mask_count", INTEGER, "Those that had several parts, of which the largest was kept."),
        Column("tile_count", INTEGER, "Tiles by the paper's settings."),
        Column("tile_mask_count", INTEGER, "Arthropod masks in those tiles."),
        Column("digest", TEXT, "Changes when the crop does."),
    ),
)

TRAY_MASKS_LEFT_OUT = Table(
    "tray_masks_left_out",
    "MassID45 only: masks of the raw exports that are not in `annotations`.",
    key=("tray", "coarse_class", "reason"),
    columns=(
        Column("tray", TEXT, "The photo's name."),
        Column("coarse_class", TEXT, "The masks' class."),
        Column("reason", TEXT, "Why they were left out."),
        Column("count", INTEGER, "Masks."),
    ),
)

PAPER_FIGURES = Table(
    "paper_figures",
    "MassID45 only: the numbers that its paper states, beside this study's.",
    key=("topic", "figure"),
    columns=(
        Column("topic", TEXT, "The asset check that covers it."),
        Column("figure", TEXT, "What is counted or measured."),
        Column("published", NUMBER, "Quoted from Orsholm, Quinto et al., Scientific Data 13:630."),
        Column("found", NUMBER, "In this study."),
        Column("matches", FLAG, "Whether they agree, within the figure's tolerance."),
    ),
)
