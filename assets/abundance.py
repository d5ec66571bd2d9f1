"""Individuals per sample and taxon."""

import polars as pl

from traplake.lake.run import Run
from traplake.lake.schema import Table
from traplake.lake.step import AnyFrame, step
from traplake.lake.tables.abundance import (
    ABUNDANCE,
    CALIBRATION,
    GIVEN_CALIBRATION,
    HELD_OUT_ESTIMATES,
    METHOD_SCORES,
    SAMPLE_STATUS,
)
from traplake.lake.tables.classifier import CLASSIFIED_COUNTS
from traplake.lake.tables.dna import ADDED_TAXA, CLUSTER_READS, DNA_STATUS, IMPORTED_TAXA, VARIANT_TAXA
from traplake.lake.tables.samples import SAMPLES, SORTED_COUNTS
from traplake.lake.tables.specimens import SPECIMENS, TAXA
from traplake.lake.tables.vision import (
    ANNOTATIONS,
    COUNT_STATUS,
    DETECTIONS,
    IMAGE_COUNTS,
    IMAGE_DETECTIONS,
    IMAGES,
)


@step([GIVEN_CALIBRATION], files=lambda run: [run.study.inputs.calibration], reads_inputs=True)
def given_calibration(run: Run) -> pl.DataFrame:
    if not (uri := run.study.inputs.calibration):
        return GIVEN_CALIBRATION.empty()
    from traplake.abundance.calibration import read_calibration

    return GIVEN_CALIBRATION.from_rows([{"uri": uri, "content": read_calibration(run.locate(uri)).to_json()}])


@step(
    [ABUNDANCE, SAMPLE_STATUS, CALIBRATION, HELD_OUT_ESTIMATES, METHOD_SCORES],
    [
        *(SAMPLES, SORTED_COUNTS, SPECIMENS, TAXA, GIVEN_CALIBRATION),
        *(CLUSTER_READS, DNA_STATUS, VARIANT_TAXA, IMPORTED_TAXA, ADDED_TAXA),
        *(IMAGE_COUNTS, COUNT_STATUS, IMAGES, IMAGE_DETECTIONS, DETECTIONS, ANNOTATIONS, CLASSIFIED_COUNTS),
    ],
    # Raise this when the default calibration is refitted, too.
    version=2,
    settings=lambda study: [study.settings.abundance, study.settings.dna.target],
)
def abundance(run: Run) -> dict[Table, AnyFrame]:
    from traplake.abundance.tables import abundance_tables
    from traplake.models.abundance_tracking import log_comparison

    tables, run.problems = abundance_tables(run.scan, run.settings.abundance, run.settings.dna.target)
    if len(scores := tables[METHOD_SCORES].lazy().collect()):
        log_comparison(run.study, scores, tables[CALIBRATION].lazy().collect()["content"].item())
    return tables
