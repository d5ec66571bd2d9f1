"""Detections sorted into groups by their looks."""

import polars as pl

from traplake.lake.run import Run
from traplake.lake.schema import Table
from traplake.lake.step import step
from traplake.lake.tables.classifier import CLASSIFIED_COUNTS, CLASSIFIER_SCORES, DETECTION_GROUPS
from traplake.lake.tables.dna import CLUSTER_READS, DNA_STATUS
from traplake.lake.tables.samples import SAMPLES
from traplake.lake.tables.specimens import SPECIMEN_IMAGES, SPECIMENS, TAXA, TAXON_NAMES
from traplake.lake.tables.vision import ANNOTATIONS, DETECTIONS, IMAGES
from traplake.models.classifier import AT_HAND

_MADE = (CLASSIFIED_COUNTS, CLASSIFIER_SCORES, DETECTION_GROUPS)
_LABELS = (ANNOTATIONS, SPECIMENS, SPECIMEN_IMAGES, TAXA, TAXON_NAMES)


def _has_work(run: Run) -> bool:
    def any_row(table: Table, condition: pl.Expr) -> bool:
        return not run.scan(table).filter(condition).select(pl.first()).head(1).collect().is_empty()

    return any_row(DETECTIONS, pl.lit(True)) and (
        any_row(ANNOTATIONS, pl.col("taxon").is_not_null()) or any_row(SPECIMEN_IMAGES, AT_HAND)
    )


@step(
    _MADE,
    [SAMPLES, IMAGES, DETECTIONS, CLUSTER_READS, DNA_STATUS, *_LABELS],
    settings=lambda study: study.settings.classifier,
)
def classifier(run: Run) -> dict[Table, pl.DataFrame]:
    nothing = {table: table.empty() for table in _MADE}
    if not (run.settings.classifier.enabled and _has_work(run)):
        return nothing
    from traplake.models.classifier.counting import classify_study

    return classify_study(run) or nothing
