-- The share of a library's reads that were kept as the target. A low one points to a failed PCR, other
-- primers or contamination.
WITH kept AS (
    SELECT library, sum(read_count)::BIGINT AS reads
    FROM variant_reads JOIN variant_taxa USING (variant_id)
    WHERE role = 'target'
    GROUP BY library
)
SELECT
    library AS "Library",
    nullif(replace(status, '_', ' '), 'ok') AS "Problem",
    raw_reads AS "Reads",
    if(raw_reads > 0, coalesce(reads, 0) / raw_reads, NULL) AS "Kept %"
FROM library_results JOIN libraries USING (library) LEFT JOIN kept USING (library)
WHERE sample_code IS NOT NULL
ORDER BY 4 NULLS FIRST, library
LIMIT 8
