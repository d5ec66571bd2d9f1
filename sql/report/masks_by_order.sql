-- The commonest orders over those samples. r is Pearson's, between masks and specimens across samples.
SELECT
    coalesce("order", 'Not named to order') AS "Order",
    sum(specimens)::BIGINT AS "Specimens",
    sum(masks)::BIGINT AS "Masks",
    if(count(*) > 2, nullif(corr(masks, specimens), 'NaN'), NULL) AS "r"
FROM validation_by_order AS v
GROUP BY v."order"
ORDER BY 2 DESC, 1
LIMIT 12
