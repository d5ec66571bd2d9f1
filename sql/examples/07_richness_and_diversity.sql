-- How rich and how even is each sample? Richness counts clusters with reads; Shannon's index takes the
-- estimated shares of individuals.
SELECT
    sample_code,
    count(*) FILTER (read_count > 0) AS clusters,
    -sum(share * ln(share)) AS shannon
FROM abundance
WHERE rank = 'cluster' AND share > 0
    AND sample_code IN (SELECT sample_code FROM dna_status WHERE status = 'ok')
GROUP BY sample_code
ORDER BY clusters DESC, sample_code
