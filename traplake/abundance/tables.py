"""From the lake's tables to those of abundance."""

from collections.abc import Sequence

from traplake.abundance.evidence import Scan, gather_evidence
from traplake.abundance.status import ESTIMATED, sample_status
from traplake.errors import Problem
from traplake.lake.schema import Table
from traplake.lake.step import AnyFrame
from traplake.lake.tables.abundance import (
    ABUNDANCE,
    CALIBRATION,
    GIVEN_CALIBRATION,
    HELD_OUT_ESTIMATES,
    METHOD_SCORES,
    SAMPLE_STATUS,
)
from traplake.lake.tables.dna import DNA_STATUS
from traplake.lake.tables.samples import SAMPLES
from traplake.lake.tables.vision import COUNT_STATUS
from traplake.settings.abundance import AbundanceSettings


def abundance_tables(
    scan: Scan, settings: AbundanceSettings, target: Sequence[str]
) -> tuple[dict[Table, AnyFrame], list[Problem]]:
    """`target` names the taxa that are counted."""
    statuses = scan(SAMPLES).collect(), scan(DNA_STATUS).collect(), scan(COUNT_STATUS).collect()
    if (evidence := gather_evidence(scan, target)) is None:
        empty = {
            table: table.empty() for table in (ABUNDANCE, CALIBRATION, HELD_OUT_ESTIMATES, METHOD_SCORES)
        }
        return {**empty, SAMPLE_STATUS: sample_status(*statuses, ESTIMATED.to_frame(), False)}, []
    # These load Numba, which a study without reads does not need.
    from traplake.abundance.calibration import default_calibration, parse_calibration
    from traplake.abundance.estimates import estimate
    from traplake.abundance.undercount import detector_counts
    from traplake.abundance.validation import choose

    saved = [parse_calibration(content) for content in scan(GIVEN_CALIBRATION).collect()["content"]]
    usable = saved and (saved[0].model or settings.method != "model")
    choice = choose(evidence, saved[0] if usable else default_calibration(), settings.method)
    detected = detector_counts(scan, evidence.catches.samples["sample_code"])
    estimates = estimate(evidence, choice, detected, correct_undercount=settings.correct_undercount)
    tables: dict[Table, AnyFrame] = {
        ABUNDANCE: estimates.abundance,
        SAMPLE_STATUS: sample_status(*statuses, estimates.samples, len(choice.scores) > 0),
        CALIBRATION: choice.calibration.row(),
        HELD_OUT_ESTIMATES: choice.held_out,
        METHOD_SCORES: choice.scores,
    }
    return tables, [*evidence.problems, *choice.problems]
