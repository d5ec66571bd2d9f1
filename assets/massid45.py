"""MassID45's trays, prepared as its paper did, and the study's numbers beside the paper's."""

from pathlib import PurePosixPath

import polars as pl

from traplake.assets.downloads import lost_files
from traplake.assets.taxonomy import checklist_files, study_taxonomy
from traplake.errors import Problem
from traplake.lake.run import Run
from traplake.lake.schema import Table
from traplake.lake.step import step
from traplake.lake.tables.dna import LIBRARIES
from traplake.lake.tables.downloads import DOWNLOADS, PAPER_FIGURES, TRAY_MASKS_LEFT_OUT, TRAYS
from traplake.lake.tables.samples import SAMPLES
from traplake.lake.tables.specimens import SPECIMENS
from traplake.lake.tables.vision import ANNOTATIONS
from traplake.settings import downloads as places
from traplake.sources.massid45 import dataset, figures
from traplake.study import Study


def _raw_files(run: Run) -> list[str]:
    """Exports, patch positions and the photos of whole trays. The patches themselves are not needed."""
    settings = run.settings.downloads
    if not settings.preset:
        return []
    fetched = run.read(DOWNLOADS)["uri"]
    folders = [
        *settings.tray_files,
        *(uri for uri in fetched if uri.startswith((places.ZENODO, places.FILES))),
    ]
    taken = set(settings.samples or dataset.SAMPLES)
    photos = run.files.below(folders, (".jpg", ".jpeg", ".png", ".tif", ".tiff"))
    trays = [uri for uri in photos if dataset.sample_of(PurePosixPath(uri).stem) in taken]
    return [*trays, *run.files.below(folders, (".json", ".npy"))]


def _settings(study: Study) -> object:
    lost = lost_files(study, TRAYS, f"{places.TRAYS}/images/" + pl.col("tray") + ".png")
    return study.settings.downloads.samples, study.settings.taxonomy, lost


@step(
    [TRAYS, TRAY_MASKS_LEFT_OUT],
    [DOWNLOADS, SPECIMENS],
    files=lambda run: (raw := _raw_files(run)) and [*raw, *checklist_files(run)],
    settings=_settings,
    reads_inputs=True,
)
def trays(run: Run) -> dict[Table, pl.DataFrame]:
    """The specimens' lineages tell the rank of a mask's labels, and their common ancestor."""
    if not run.settings.downloads.preset or run.checking:
        _raw_files(run)
        return {table: table.empty() for table in (TRAYS, TRAY_MASKS_LEFT_OUT)}
    from traplake.sources.massid45.trays import prepare_trays

    prepared, left_out = prepare_trays(
        run, _raw_files(run), lambda names: study_taxonomy(run, [SPECIMENS], names)
    )
    run.files.forget_listings()
    return {TRAYS: prepared, TRAY_MASKS_LEFT_OUT: left_out}


@step(
    [PAPER_FIGURES],
    [TRAYS, ANNOTATIONS, LIBRARIES, SPECIMENS, SAMPLES],
    settings=lambda study: (study.settings.downloads.preset, study.settings.downloads.samples),
)
def paper_figures(run: Run) -> pl.DataFrame:
    settings = run.settings.downloads
    if not settings.preset or set(settings.samples or dataset.SAMPLES) != set(dataset.SAMPLES):
        return PAPER_FIGURES.empty()
    masks = run.scan(ANNOTATIONS).filter(coarse_class="arthropod")
    found = figures.paper_figures(
        run.read(TRAYS),
        masks.select("sample_code", "area_px", "taxon", "tentative_taxa").collect(),
        run.read(LIBRARIES),
        run.scan(SPECIMENS).select("specimen_id").collect(),
        len(run.read(SAMPLES)),
    )
    if differences := figures.differences(found):
        run.problems.append(Problem("warning", f"This study differs from MassID45's paper. {differences}."))
    return found
