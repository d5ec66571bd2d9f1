"""The catches as the report's charts take them: small enough for a page at thousands of samples."""

from typing import Any

from traplake.publish.methods import Lake, first_row
from traplake.publish.results import usual_rank

COLOURED_TAXA = 9
LISTED_TAXA = 12

_TOTALS = """
SELECT * FROM
    (SELECT count(*) AS samples, count(DISTINCT site) AS sites, min(collected_on) AS first_day,
        max(collected_on) AS last_day FROM samples),
    (SELECT count(*) AS estimated, sum(total) AS individuals FROM sample_status WHERE status = 'ok'),
    (SELECT count(DISTINCT cluster_id) AS clusters, count(DISTINCT family) AS families FROM cluster_reads)
"""
# A sample's day is the middle of its trapping period.
_SAMPLES = """
SELECT sample_code AS code, site, latitude, longitude, s.trap_days AS days, state.status, state.detail,
    coalesce(placed_on + ((collected_on - placed_on) // 2)::INT, collected_on, placed_on)::VARCHAR AS day,
    round(coalesce(state.total, counts.count), 2) AS total
FROM (SELECT sample_code, site, latitude, longitude, trap_days, placed_on, collected_on FROM samples) s
JOIN sample_status state USING (sample_code)
LEFT JOIN (SELECT sample_code, count FROM image_counts WHERE taxon IS NULL) counts USING (sample_code)
ORDER BY site, day, code
"""
# Each sample keeps the study's commonest taxa and its own; the page works out the rest from the total.
_CELLS = """
WITH cells AS (FROM abundance WHERE rank = $rank AND share IS NOT NULL), taxa AS (
    SELECT taxon, row_number() OVER (ORDER BY sum(share) DESC, taxon) - 1 AS place FROM cells GROUP BY taxon
), kept AS (
    FROM cells JOIN taxa USING (taxon)
    QUALIFY place < $coloured
        OR row_number() OVER (PARTITION BY sample_code ORDER BY share DESC, place) <= $listed
)
SELECT sample_code, taxon, dense_rank() OVER (ORDER BY place) - 1,
    round(share, 5), round(lower, 1), round(upper, 1)
FROM kept ORDER BY sample_code, share DESC, place
"""


def totals(lake: Lake) -> dict[str, Any]:
    return first_row(lake, _TOTALS)


def catches(lake: Lake) -> dict[str, Any]:
    """The samples, and for each rank its taxa and each sample's cells of taxon, share, lower and upper."""
    samples = lake.sql(_SAMPLES).pl().to_dicts()
    finest = usual_rank(lake)
    ranks = {}
    for rank in (finest, "order"):
        taxa: dict[int, str] = {}
        cells: dict[str, list[Any]] = {sample["code"]: [] for sample in samples}
        parameters = {"rank": rank, "coloured": COLOURED_TAXA, "listed": LISTED_TAXA}
        for code, taxon, *cell in lake.sql(_CELLS, params=parameters).fetchall():
            taxa[cell[0]] = taxon
            cells[code].append(cell)
        ranks[rank] = {"taxa": [taxa[place] for place in sorted(taxa)], "cells": list(cells.values())}
    return {"samples": samples, "ranks": ranks, "rank": finest, "listed": LISTED_TAXA}
