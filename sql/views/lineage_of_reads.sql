-- Each sample's clusters of target reads, with their taxon and all twelve ranks.
SELECT c.sample_code, c.cluster_id, c.read_count, t.*
FROM cluster_reads c
LEFT JOIN (FROM taxon_lineages WHERE kingdom IS NULL AND subfamily IS NULL) l
    ON c.phylum IS NOT DISTINCT FROM l.phylum
    AND c.class IS NOT DISTINCT FROM l.class
    AND c."order" IS NOT DISTINCT FROM l."order"
    AND c.family IS NOT DISTINCT FROM l.family
    AND c.genus IS NOT DISTINCT FROM l.genus
    AND c.species IS NOT DISTINCT FROM l.species
LEFT JOIN taxa t USING (taxon_id)
