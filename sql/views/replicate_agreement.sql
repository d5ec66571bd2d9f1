-- How alike each pair of a sample's replicates is before cleaning, which would hide their differences.
-- `similarity` is 1 minus the Bray-Curtis dissimilarity of their variants' shares. Near 0, suspect a swap.
WITH reads AS (
    SELECT sample_code, replicate, variant_id, sum(read_count) AS read_count
    FROM raw_reads JOIN libraries USING (library)
    WHERE sample_code IS NOT NULL AND replicate IS NOT NULL
    GROUP BY ALL
),
replicates AS (
    SELECT sample_code, replicate, sum(read_count)::BIGINT AS depth, count(*) AS variants FROM reads GROUP BY ALL
),
shares AS (
    SELECT sample_code, replicate, variant_id, read_count / depth AS share
    FROM reads JOIN replicates USING (sample_code, replicate)
),
shared AS (
    SELECT
        a.sample_code, a.replicate, b.replicate AS other_replicate,
        count(*) AS variants, sum(least(a.share, b.share)) AS similarity
    FROM shares AS a
    JOIN shares AS b ON a.sample_code = b.sample_code AND a.variant_id = b.variant_id AND a.replicate < b.replicate
    GROUP BY ALL
)
SELECT
    a.sample_code, a.replicate, b.replicate AS other_replicate,
    a.depth AS read_count, b.depth AS other_read_count,
    a.variants, b.variants AS other_variants,
    coalesce(shared.variants, 0) AS shared_variants,
    round(coalesce(shared.similarity, 0), 6) AS similarity
FROM replicates AS a
JOIN replicates AS b ON a.sample_code = b.sample_code AND a.replicate < b.replicate
LEFT JOIN shared
    ON shared.sample_code = a.sample_code AND shared.replicate = a.replicate AND shared.other_replicate = b.replicate
