-- Each sample's target reads against the clusters found, for samples whose DNA is usable.
-- `clusters_at_half_depth` is the number expected from half of the reads. Well below `clusters`, it says
-- that deeper sequencing would find more.
SELECT
    sample_code,
    sum(read_count)::BIGINT AS read_count,
    count(*) AS clusters,
    sum(variant_count)::BIGINT AS variants,
    round(sum(1 - pow(0.5, least(read_count, 64))), 1) AS clusters_at_half_depth
FROM cluster_reads
GROUP BY sample_code
