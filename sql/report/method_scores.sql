-- Bray–Curtis error on sorted samples that the fit did not see: 0 is exact, and 1 has nothing in common.
-- Coverage is how often a family's true count lay within its 90% interval.
SELECT
    replace(method, '_', ' ') || if(bool_or(chosen), ' (used)', '') AS "Method",
    any_value(error) FILTER (left_out = 'sample' AND rank = 'order') AS "Order",
    any_value(error) FILTER (left_out = 'sample' AND rank = 'family') AS "Family",
    any_value(error) FILTER (left_out = 'sample' AND rank = 'cluster') AS "Cluster",
    any_value(error) FILTER (left_out = 'site' AND rank = 'family') AS "Family, site left out",
    any_value(coverage) FILTER (left_out = 'sample' AND rank = 'family') AS "Coverage %"
FROM method_scores AS s
GROUP BY s.method
ORDER BY "Family", "Cluster", s.method
