-- Which families are commonest, and in how many of the samples with estimates do their reads occur?
SELECT
    taxon AS family,
    sum(estimate) AS individuals,
    individuals / sum(individuals) OVER () AS share,
    count(*) FILTER (read_count > 0) AS samples
FROM abundance
WHERE rank = 'family' AND estimate IS NOT NULL
GROUP BY taxon
ORDER BY individuals DESC, 1
LIMIT 20
