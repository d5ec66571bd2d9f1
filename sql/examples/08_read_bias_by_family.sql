-- Which families do reads overstate? Their share of the reads over their share of the sorted specimens;
-- 0 is a family that the DNA missed.
WITH compared AS (
    SELECT sample_code FROM samples
    WHERE fully_sorted
        AND sample_code IN (SELECT sample_code FROM dna_status WHERE status = 'ok')
        AND sample_code IN (SELECT sample_code FROM specimens)
), sorted AS (
    SELECT family, count(*) AS specimen_count, count(*) / sum(count(*)) OVER () AS specimen_share
    FROM specimens SEMI JOIN compared USING (sample_code)
    GROUP BY family
), sequenced AS (
    SELECT family, sum(read_count) / sum(sum(read_count)) OVER () AS read_share
    FROM cluster_reads SEMI JOIN compared USING (sample_code)
    GROUP BY family
)
SELECT family, specimen_count, specimen_share, coalesce(read_share, 0) / specimen_share AS overstatement
FROM sorted LEFT JOIN sequenced USING (family)
WHERE family IS NOT NULL
ORDER BY overstatement DESC, family
