-- One row per sample, rank and taxon: annotated masks, classified detections, reads, specimens, specimen
-- photos and the estimate side by side. 0 means that a source covers the sample and shows none; null, that
-- it does not cover it. Animals named only further up are `unclassified <parent>`. Filter on one rank.
WITH labelled AS NOT MATERIALIZED (
    SELECT sample_code, taxon AS name, count(*) AS masks
    FROM annotations
    WHERE coarse_class = 'arthropod' AND image_id IN (SELECT image_id FROM images WHERE role = 'tray')
    GROUP BY ALL
    UNION ALL BY NAME
    SELECT sample_code, taxon AS name, count AS classified FROM classified_counts
), observed AS NOT MATERIALIZED (
    SELECT sample_code, phylum, class, "order", family, genus, species, masks, classified
    FROM labelled LEFT JOIN taxon_names USING (name) LEFT JOIN taxa USING (taxon_id)
    UNION ALL BY NAME
    SELECT sample_code, phylum, class, "order", family, genus, species, read_count AS reads FROM cluster_reads
    UNION ALL BY NAME
    SELECT sample_code, phylum, class, "order", family, genus, species, 1 AS specimens, coalesce(photos, 0) AS photos
    FROM specimens
    LEFT JOIN (SELECT specimen_id, count(*) AS photos FROM specimen_images GROUP BY ALL) USING (specimen_id)
), ranked AS NOT MATERIALIZED (
    SELECT
        sample_code,
        rank,
        coalesce(
            CASE level
                WHEN 1 THEN phylum WHEN 2 THEN class WHEN 3 THEN "order"
                WHEN 4 THEN family WHEN 5 THEN genus ELSE species
            END,
            'unclassified ' || coalesce(
                if(level > 5, genus, NULL), if(level > 4, family, NULL), if(level > 3, "order", NULL),
                if(level > 2, class, NULL), if(level > 1, phylum, NULL)
            ),
            'unclassified'
        ) AS taxon,
        masks, classified, reads, specimens, photos
    FROM observed, (
        VALUES ('phylum', 1), ('class', 2), ('order', 3), ('family', 4), ('genus', 5), ('species', 6)
    ) AS ranks (rank, level)
    UNION ALL BY NAME
    SELECT sample_code, rank, taxon, estimate, lower, upper FROM abundance WHERE rank <> 'cluster'
), summed AS NOT MATERIALIZED (
    SELECT
        sample_code, rank, taxon,
        sum(masks)::BIGINT AS masks, sum(classified) AS classified, sum(reads)::BIGINT AS reads,
        sum(specimens)::BIGINT AS specimens, sum(photos)::BIGINT AS photos,
        max(estimate) AS estimate, max(lower) AS lower, max(upper) AS upper
    FROM ranked
    GROUP BY sample_code, rank, taxon
)
SELECT
    sample_code,
    rank,
    taxon,
    coalesce(masks, 0 * max(masks) OVER sample) AS mask_count,
    coalesce(classified, 0 * max(classified) OVER sample) AS classified_count,
    coalesce(reads, 0 * max(reads) OVER sample) AS read_count,
    coalesce(specimens, 0 * max(specimens) OVER sample) AS specimen_count,
    coalesce(photos, 0 * max(photos) OVER sample) AS specimen_photo_count,
    coalesce(estimate, 0 * max(estimate) OVER sample) AS estimate,
    lower,
    upper
FROM summed
WHERE sample_code IN (SELECT sample_code FROM samples)
WINDOW sample AS (PARTITION BY sample_code, rank)
