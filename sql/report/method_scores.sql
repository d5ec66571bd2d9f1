-- Bray–Curtis error on sorted samples that the fit did not see: 0 is exact, and 1 has nothing in common.
-- Coverage is how often a family's true count lay within its 90% interval.
SELECT
    replace(method, '_', ' ') || if(bool_or(chosen), ' (used)', '') AS "Method",
    left_out AS "Left out",
    any_value(error) FILTER (rank = 'order') AS "Order",
    any_value(error) FILTER (rank = 'family') AS "Family",
    any_value(error) FILTER (rank = 'cluster') AS "Cluster",
    any_value(coverage) FILTER (rank = 'family') AS "Coverage %"
FROM method_scores
GROUP BY method, left_out
ORDER BY left_out, "Family", "Cluster", method
