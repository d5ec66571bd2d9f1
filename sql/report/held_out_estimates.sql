-- One dot for each sample and family (cluster, if none is named), given the sample's true total.
-- Upright lines are 90% intervals; on the diagonal an estimate is exact.
WITH held_out AS (FROM held_out_estimates WHERE left_out = 'sample')
SELECT sample_code || ': ' || taxon, true_count AS "Sorted individuals", estimate AS "Estimate", lower, upper
FROM held_out
WHERE rank = (SELECT if(count(*) > 0 AND count(family) = 0, 'cluster', 'family') FROM cluster_reads)
ORDER BY sample_code, taxon
