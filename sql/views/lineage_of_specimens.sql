-- Each specimen with its taxon and all twelve ranks.
SELECT s.specimen_id, s.sample_code, s.bin_uri, t.*
FROM specimens s
LEFT JOIN taxon_lineages l
    ON s.kingdom IS NOT DISTINCT FROM l.kingdom
    AND s.phylum IS NOT DISTINCT FROM l.phylum
    AND s.class IS NOT DISTINCT FROM l.class
    AND s."order" IS NOT DISTINCT FROM l."order"
    AND s.family IS NOT DISTINCT FROM l.family
    AND s.subfamily IS NOT DISTINCT FROM l.subfamily
    AND s.genus IS NOT DISTINCT FROM l.genus
    AND s.species IS NOT DISTINCT FROM l.species
LEFT JOIN taxa t USING (taxon_id)
