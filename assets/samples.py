"""Samples and the count tables that users bring."""

import polars as pl

from traplake.lake.run import Run
from traplake.lake.schema import Table
from traplake.lake.step import step
from traplake.lake.tables.dna import LIBRARIES
from traplake.lake.tables.downloads import DOWNLOADS
from traplake.lake.tables.samples import GIVEN_COUNTS, SAMPLE_SHEET, SAMPLES, SORTED_COUNTS
from traplake.lake.tables.vision import IMAGES
from traplake.sources.codes import SampleCodes


def sheet_codes(run: Run) -> SampleCodes:
    """For a step that needs SAMPLE_SHEET."""
    return SampleCodes(run.read(SAMPLE_SHEET)["sample_code"])


@step(
    [SAMPLE_SHEET],
    [DOWNLOADS],
    files=lambda run: [run.study.inputs.samples],
    settings=lambda study: study.settings.samples,
    reads_inputs=True,
)
def sample_sheet(run: Run) -> pl.DataFrame:
    from traplake.sources.sample_sheet import read_sample_sheet

    if not run.study.inputs.samples:
        return SAMPLE_SHEET.empty()
    frame, run.problems = read_sample_sheet(run.locate(run.study.inputs.samples), run.settings.samples)
    return frame


def _counts(run: Run, uri: str | None, table: Table) -> pl.DataFrame:
    from traplake.sources.count_tables import read_counts

    if not uri:
        return table.empty()
    frame, run.problems = read_counts(run.locate(uri), sheet_codes(run))
    return frame


@step([GIVEN_COUNTS], [SAMPLE_SHEET], files=lambda run: [run.study.inputs.counts], reads_inputs=True)
def given_counts(run: Run) -> pl.DataFrame:
    return _counts(run, run.study.inputs.counts, GIVEN_COUNTS)


@step([SORTED_COUNTS], [SAMPLE_SHEET], files=lambda run: [run.study.inputs.sorted], reads_inputs=True)
def sorted_counts(run: Run) -> pl.DataFrame:
    return _counts(run, run.study.inputs.sorted, SORTED_COUNTS)


@step(
    [SAMPLES],
    [SAMPLE_SHEET, LIBRARIES, IMAGES, GIVEN_COUNTS, SORTED_COUNTS],
    settings=lambda study: study.settings.samples.fully_sorted,
    reads_inputs=True,
)
def samples(run: Run) -> pl.DataFrame:
    from traplake.sources.samples import gather_samples

    def codes(table: Table) -> set[str]:
        return set(run.scan(table).select("sample_code").drop_nulls().unique().collect().to_series())

    evidence = {"reads": codes(LIBRARIES), "photo or count": codes(IMAGES) | codes(GIVEN_COUNTS)}
    frame, run.problems = gather_samples(
        run.read(SAMPLE_SHEET), evidence, codes(SORTED_COUNTS), run.settings.samples.fully_sorted
    )
    return frame
