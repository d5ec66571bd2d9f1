-- Annotated masks against sorted specimens by sample and order, for fully sorted samples with all their
-- trays annotated. Springtails are one group; a null order holds animals not named that far.
WITH compared AS (
    SELECT sample_code
    FROM image_counts JOIN samples USING (sample_code)
    WHERE taxon IS NULL AND source = 'annotations' AND fully_sorted
        AND sample_code IN (SELECT sample_code FROM specimens)
), animals AS (
    SELECT sample_code, class, "order", true AS is_mask
    FROM lineage_of_annotations
    WHERE image_id IN (SELECT image_id FROM images WHERE role = 'tray')
    UNION ALL
    SELECT sample_code, class, "order", false
    FROM lineage_of_specimens
    WHERE coalesce(phylum, 'Arthropoda') = 'Arthropoda'
)
SELECT
    sample_code,
    CASE WHEN class = 'Collembola' THEN class ELSE "order" END AS "order",
    count(*) FILTER (is_mask) AS masks,
    count(*) FILTER (NOT is_mask) AS specimens
FROM animals
SEMI JOIN compared USING (sample_code)
GROUP BY 1, 2
