"""How a study's numbers were made, in words, from what its tables record."""

from collections.abc import Iterator, Sequence
from typing import Any

import duckdb

from traplake.study import Study

Lake = duckdb.DuckDBPyConnection

_REMOVALS = (
    ({"stop_codon", "frame_shift", "not_coi"}, "pseudogenes and other sequences that do not code for COI"),
    ({"blank"}, "contaminants seen in blanks"),
    ({"tag_jump"}, "tag jumps"),
    ({"one_replicate"}, "variants found in only one replicate"),
    ({"daughter"}, "variants that only accompany a commoner one"),
)
_COUNT_SOURCES = {
    "counts": "counts made elsewhere",
    "annotations": "annotated masks",
    "detector": "the detector",
    "mixed": "annotations and the detector together",
}
_ESTIMATORS = {
    "read_share": "in proportion to reads",
    "square_root": "in proportion to the square root of each cluster's reads",
    "fourth_root": "in proportion to the fourth root of each cluster's reads",
    "model": "by a model of individuals given reads and taxonomy",
}
_CORRECTION = """
SELECT count(*) AS n, median(total / count) AS factor FROM sample_status JOIN image_counts USING (sample_code)
WHERE taxon IS NULL AND status = 'ok' AND count > 0 AND abs(total / count - 1) > 0.005
"""


def first_row(lake: Lake, query: str, *parameters: object) -> dict[str, Any]:
    """By column name; empty if there is no row."""
    found = lake.sql(query, params=list(parameters))
    return next((dict(zip(found.columns, row, strict=True)) for row in found.fetchall()), {})


def recorded_value(lake: Lake, section: str, name: str) -> str | None:
    query = (
        "SELECT string_agg(value, ', ' ORDER BY value) AS v FROM provenance WHERE section = ? AND name = ?"
    )
    return first_row(lake, query, section, name)["v"]


def title_of(study: Study) -> str:
    return study.settings.publish.title or study.directory.name


def counted(number: float, noun: str, plural: str = "") -> str:
    return f"{number:,.0f} {noun if round(number) == 1 else plural or noun + 's'}"


def joined(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def describe_inputs(lake: Lake) -> str:
    query = """
    SELECT name, value, digest FROM provenance WHERE section = 'inputs'
    UNION SELECT 'downloaded from', source, NULL FROM downloads ORDER BY ALL
    """
    return "; ".join(
        f"{name}: {value}" + (f" (SHA-256 {digest[:12]})" if digest else "")
        for name, value, digest in lake.sql(query).fetchall()
    )


def describe_methods(lake: Lake) -> str:
    """A paragraph for a paper. It states only what was done in this study."""
    return " ".join([*_sampling(lake), *_reads(lake), *_counts(lake), *_estimates(lake)])


def _sampling(lake: Lake) -> Iterator[str]:
    found = first_row(
        lake,
        "SELECT count(*) AS n, count(DISTINCT site) AS sites, min(collected_on) AS first, "
        "max(collected_on) AS last, median(trap_days) AS days FROM samples",
    )
    where = f" from {counted(found['sites'], 'site')}" if found["sites"] else ""
    when = f", collected from {found['first']} to {found['last']}" if found["first"] else ""
    effort = f" after a median of {found['days']:g} trap-days" if when and found["days"] else ""
    version = recorded_value(lake, "software", "traplake")
    yield f"With traplake {version} we analysed {counted(found['n'], 'bulk sample')}{where}{when}{effort}."


def _reads(lake: Lake) -> Iterator[str]:
    raw = first_row(
        lake,
        "SELECT count(*) AS n, sum(raw_reads) AS reads, bool_or(paired) AS paired, "
        "string_agg(DISTINCT replace(primers, ',', ' and '), '; ' ORDER BY replace(primers, ',', ' and ')) "
        "AS primers FROM library_results",
    )
    kept = first_row(
        lake, "SELECT sum(read_count) AS reads, count(DISTINCT cluster_id) AS n FROM cluster_reads"
    )
    if table := recorded_value(lake, "inputs", "read_table"):
        yield f"Reads were imported from a finished table ({table})."
    elif raw["reads"]:
        steps = [f"trimmed of their primers ({raw['primers']})"] if raw["primers"] else []
        steps += ["merged"] * bool(raw["paired"]) + ["filtered by quality", "denoised into exact variants"]
        yield (
            f"{counted(raw['reads'], 'read pair' if raw['paired'] else 'read')} in "
            f"{counted(raw['n'], 'library', 'libraries')} were {joined(steps)}, and chimeras were removed."
        )
        identity = float(recorded_value(lake, "dna", "cluster_identity") or 0)
        yield f"Variants were clustered at {100 * identity:g}% identity."
    reasons = {reason for (reason,) in lake.sql("SELECT DISTINCT reason FROM removed_reads").fetchall()}
    if removed := [words for causes, words in _REMOVALS if reasons & causes]:
        yield f"Cleaning removed {joined(removed)}."
    names = {"reference": recorded_value(lake, "inputs", "reference"), "specimens": "the study's specimens"}
    sets = lake.sql("SELECT source, barcodes FROM reference_sets WHERE barcodes > 0").fetchall()
    references = [
        f"{counted(count, 'barcode')} of {names[source] or 'a reference'}" for source, count in sets
    ]
    if references and kept["reads"]:
        yield f"Variants were named by comparison with {joined(references)}."
    if kept["reads"]:
        spikes = "spike-ins and " * bool(recorded_value(lake, "inputs", "spike_ins"))
        yield (
            f"After {spikes}sequences known to lie outside {recorded_value(lake, 'dna', 'target')} were set "
            f"aside, {counted(kept['reads'], 'read')} in {counted(kept['n'], 'cluster')} remained."
        )


def _counts(lake: Lake) -> Iterator[str]:
    query = "SELECT source, count(*) FROM image_counts WHERE taxon IS NULL GROUP BY ALL ORDER BY 2 DESC, 1"
    if not (sources := dict(lake.sql(query).fetchall())):
        return
    parts = [
        f"{_COUNT_SOURCES.get(source, source)} ({counted(n, 'sample')})" for source, n in sources.items()
    ]
    yield f"Numbers of individuals in the photos came from {joined(parts)}."
    factors = first_row(lake, _CORRECTION)
    if factors["n"]:
        yield (
            f"In {counted(factors['n'], 'sample')} the count was corrected for the counting error measured "
            f"in this study, by a median factor of {factors['factor']:.2f}."
        )
    if sources.keys() & {"detector", "mixed"} and (detector := first_row(lake, "FROM detector")):
        yield f"The detector was {detector['model']}, at a threshold of {detector['threshold'] or 0:.2f}."
    if used := first_row(lake, "FROM classified_counts WHERE trusted LIMIT 1"):
        trained = first_row(lake, "FROM classifier_scores LIMIT 1")
        yield (
            f"Detections were sorted into {trained['group_count']} groups by a classifier trained on "
            f"{trained['crop_count']:,} labelled {trained['labels']}, with each sample's DNA as a prior "
            f"(Bray–Curtis error of its counts on samples left out: {used['count_error']:.2f})."
        )


def _estimates(lake: Lake) -> Iterator[str]:
    states = first_row(
        lake,
        "SELECT count(*) FILTER (status = 'ok') AS ok, count(*) FILTER (status <> 'ok') AS other "
        "FROM sample_status",
    )
    if calibration := first_row(lake, "SELECT method, description FROM calibration"):
        method, _, with_sizes = calibration["method"].partition("+")
        how = _ESTIMATORS.get(method, _ESTIMATORS["model"]) + ", held to the masks' sizes" * bool(with_sizes)
        yield (
            f"Each sample's count was divided among its taxa {how}, with 90% intervals."
            if states["ok"]
            else f"Shares of individuals were estimated {how}."
        )
        yield calibration["description"]
    if score := held_out_score(lake):
        yield (
            f"On {counted(score['sample_count'], 'sorted sample')}, each left out of the fit and given its "
            f"true total, the Bray–Curtis dissimilarity between estimated and true counts by {score['rank']} "
            f"was {score['error']:.2f}, and {score['coverage']:.0%} of true counts lay within their interval."
        )
    if states["other"]:
        yield f"For {counted(states['other'], 'sample')} without an estimate, counts are missing, not zero."


def held_out_score(lake: Lake) -> dict[str, Any]:
    """The chosen method's score by family, or else by cluster; empty without sorted samples."""
    return first_row(
        lake,
        "FROM method_scores WHERE chosen AND left_out = 'sample' AND rank IN ('family', 'cluster') "
        "AND error IS NOT NULL AND coverage IS NOT NULL ORDER BY rank DESC",
    )
