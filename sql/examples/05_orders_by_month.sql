-- When is each order caught? A sample that lacks the order still counts toward the month's effort.
WITH trapped AS (
    SELECT
        sample_code,
        month(collected_on) AS month,
        sum(trap_days) OVER (PARTITION BY month(collected_on)) AS effort_days
    FROM samples
    WHERE trap_days > 0 AND collected_on IS NOT NULL
        AND sample_code IN (SELECT sample_code FROM sample_status WHERE status = 'ok')
)
SELECT taxon AS "order", month, sum(estimate / effort_days) AS individuals_per_trap_day
FROM abundance JOIN trapped USING (sample_code)
WHERE rank = 'order'
GROUP BY taxon, month
ORDER BY taxon, month
