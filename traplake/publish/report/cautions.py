"""What a reader should know before using the numbers, in plain words."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from traplake.publish.methods import Lake, counted, first_row

_NAMED_SAMPLES = 8
_SHOWN_PROBLEMS = 50

_MISSING = """
SELECT status, list(sample_code ORDER BY sample_code), arg_min(detail, sample_code), count(DISTINCT detail)
FROM sample_status WHERE status <> 'ok' GROUP BY status ORDER BY count(*) DESC, status
"""
_DOUBTS = """
SELECT
    count(*) FILTER (outside_scope IS NOT NULL) AS outside,
    mode(outside_scope ORDER BY outside_scope) AS how,
    count(*) FILTER (measured_errors IN ('dna', 'neither') AND source IN ('detector', 'mixed')) AS unchecked,
    count(*) FILTER (coalesce(trap_days, 0) <= 0) AS no_effort
FROM sample_status
JOIN (SELECT sample_code, trap_days FROM samples) USING (sample_code)
LEFT JOIN (FROM image_counts WHERE taxon IS NULL) USING (sample_code)
WHERE status = 'ok'
"""
_UNNAMED = (
    "SELECT sum(share) FILTER (family IS NULL) / sum(share) AS share FROM abundance WHERE rank = 'family'"
)


@dataclass(frozen=True)
class Caution:
    headline: str
    text: str


def cautions(lake: Lake) -> list[Caution]:
    return [*_missing(lake), *_doubts(lake)]


def _missing(lake: Lake) -> Iterator[Caution]:
    for status, codes, detail, wordings in lake.sql(_MISSING).fetchall():
        named = ", ".join(codes[:_NAMED_SAMPLES])
        more = f" and {len(codes) - _NAMED_SAMPLES:,} more" if len(codes) > _NAMED_SAMPLES else ""
        reason = f"For {codes[0]}, the reason is: {detail}" if wordings > 1 else detail or ""
        lack = "shares but no numbers" if status == "no_count" else "no estimate"
        yield Caution(
            f"{counted(len(codes), 'sample')} with {lack} ({status.replace('_', ' ')})",
            f"{named}{more}. {reason.rstrip('.')}. This is missing data, not an empty trap.",
        )


def _doubts(lake: Lake) -> Iterator[Caution]:
    calibration, doubts = (
        first_row(lake, "SELECT source, description FROM calibration"),
        first_row(lake, _DOUBTS),
    )
    if calibration and calibration["source"] != "study":
        yield Caution(
            "The calibration comes from other samples",
            f"{calibration['description']} Sorting a few of your own samples would fit them to your catches.",
        )
    if doubts["outside"]:
        yield Caution(
            f"{counted(doubts['outside'], 'sample')} unlike those of the calibration",
            f"Their intervals are widened. Most often the difference is: {doubts['how']}.",
        )
    if doubts["unchecked"]:
        yield Caution(
            "The detector's counts have not been checked on these photos",
            f"For {counted(doubts['unchecked'], 'sample')} the interval assumes a usual counting error. "
            "Look at the photos below, and annotate or count a few to measure it.",
        )
    if doubts["no_effort"]:
        yield Caution(
            f"{counted(doubts['no_effort'], 'sample')} without trapping effort",
            "They are left out of the catch per trap-day. Give their dates or trap-days in the sample sheet.",
        )
    if (unnamed := first_row(lake, _UNNAMED)["share"] or 0) > 0.2:
        yield Caution(
            f"{unnamed:.0%} of the catch has no family name",
            "These animals are counted, as unclassified. A fuller reference library would name more of them.",
        )


def problems(lake: Lake) -> list[dict[str, Any]]:
    """The messages of the last run by severity, the gravest first."""
    query = """
    SELECT severity, count(*) AS count, list(message ORDER BY position)[:?] AS messages
    FROM (SELECT severity, message, min(position) AS position FROM problems GROUP BY ALL)
    GROUP BY severity ORDER BY list_position(['error', 'warning', 'note'], severity)
    """
    return lake.sql(query, params=[_SHOWN_PROBLEMS]).pl().to_dicts()
