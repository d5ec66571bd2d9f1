-- Taxa in each fully sorted sample, summed over the samples.
SELECT
    rank AS "Rank",
    sum(in_both)::BIGINT AS "In both",
    sum(only_in_specimens)::BIGINT AS "Only specimens",
    sum(only_in_reads)::BIGINT AS "Only reads",
    "In both" / nullif("In both" + "Only specimens", 0) AS "Found by reads %"
FROM validation_taxa_found AS v
GROUP BY v.rank
ORDER BY list_position(['order', 'family', 'genus', 'species'], v.rank)
