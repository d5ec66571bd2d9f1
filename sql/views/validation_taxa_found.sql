-- Taxa that the reads found against those of the sorted specimens, by sample and rank, for fully sorted
-- samples with usable reads.
SELECT
    sample_code,
    rank,
    count(*) FILTER (read_count > 0 AND specimen_count > 0) AS in_both,
    count(*) FILTER (read_count > 0 AND specimen_count IS NULL) AS only_in_reads,
    count(*) FILTER (read_count IS NULL AND specimen_count > 0) AS only_in_specimens
FROM sample_taxa
WHERE rank IN ('order', 'family', 'genus', 'species')
    AND sample_code IN (SELECT sample_code FROM samples WHERE fully_sorted)
    AND sample_code IN (SELECT sample_code FROM dna_status WHERE status = 'ok')
    AND sample_code IN (SELECT sample_code FROM specimens)
GROUP BY sample_code, rank
