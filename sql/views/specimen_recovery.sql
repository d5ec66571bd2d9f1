-- Whether the reads of a sample found each of its barcoded specimens, for samples whose DNA is usable.
-- A specimen is sought by its BIN or species, or else by its lowest name (`sought_at`). `found` is null
-- for a specimen without a name. `family_found` tells a missed species from one that has no name in the reads.
WITH names AS (
    SELECT sample_code, rank, taxon, sum(read_count)::BIGINT AS read_count
    FROM (
        UNPIVOT (SELECT sample_code, read_count, bin_uri AS bin, species, genus, family, "order" FROM cluster_reads)
        ON bin, species, genus, family, "order" INTO NAME rank VALUE taxon
    )
    GROUP BY ALL
),
sought AS (
    SELECT
        specimen_id, sample_code, "order", family, species, bin_uri,
        CASE
            WHEN species IS NOT NULL THEN 'species'
            WHEN bin_uri IS NOT NULL THEN 'bin'
            WHEN genus IS NOT NULL THEN 'genus'
            WHEN family IS NOT NULL THEN 'family'
            WHEN "order" IS NOT NULL THEN 'order'
        END AS sought_at,
        coalesce(species, bin_uri, genus, family, "order") AS taxon
    FROM specimens
    WHERE sample_code IN (SELECT sample_code FROM dna_status WHERE status = 'ok')
)
SELECT
    sought.* EXCLUDE (taxon),
    if(sought_at IS NULL, NULL, coalesce(by_name.read_count, by_bin.read_count) IS NOT NULL) AS found,
    coalesce(by_name.read_count, by_bin.read_count) AS read_count,
    if(sought.family IS NULL, NULL, by_family.read_count IS NOT NULL) AS family_found
FROM sought
LEFT JOIN names AS by_name
    ON by_name.sample_code = sought.sample_code AND by_name.rank = sought_at AND by_name.taxon = sought.taxon
LEFT JOIN names AS by_bin
    ON by_bin.sample_code = sought.sample_code AND by_bin.rank = 'bin' AND by_bin.taxon = sought.bin_uri
LEFT JOIN names AS by_family
    ON by_family.sample_code = sought.sample_code AND by_family.rank = 'family' AND by_family.taxon = sought.family
