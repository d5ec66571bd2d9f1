-- Each sample's own part of the taxonomy, with the specimens, reads and annotated masks at or below
-- each taxon. A count is null where that source did not name the taxon.
WITH named AS (
    SELECT sample_code, taxon_id, count(*) AS specimens FROM lineage_of_specimens GROUP BY ALL
    UNION ALL BY NAME
    SELECT sample_code, taxon_id, sum(read_count) AS reads FROM lineage_of_reads GROUP BY ALL
    UNION ALL BY NAME
    SELECT sample_code, taxon_id, count(*) AS masks FROM lineage_of_annotations GROUP BY ALL
), rolled AS (
    SELECT
        n.sample_code,
        a.ancestor_id AS taxon_id,
        sum(n.specimens)::BIGINT AS specimen_count,
        sum(n.reads)::BIGINT AS read_count,
        sum(n.masks)::BIGINT AS mask_count
    FROM named n
    JOIN (SELECT taxon_id, unnest(lineage_ids) AS ancestor_id FROM taxa) a USING (taxon_id)
    WHERE n.sample_code IS NOT NULL
    GROUP BY ALL
)
SELECT r.sample_code, t.taxon_id, t.parent_id, t.rank, t.name, r.specimen_count, r.read_count, r.mask_count
FROM rolled r
JOIN taxa t USING (taxon_id)
