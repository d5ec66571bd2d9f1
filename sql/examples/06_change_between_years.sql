-- Which families changed most from the first year to the last, at the sites that were sampled in both?
WITH trapped AS (
    SELECT sample_code, site, trap_days, year(collected_on) AS year
    FROM samples
    WHERE trap_days > 0 AND sample_code IN (SELECT sample_code FROM sample_status WHERE status = 'ok')
), ends AS (
    SELECT *, year = max(year) OVER () AS is_last FROM trapped
    QUALIFY year IN (min(year) OVER (), max(year) OVER ())
), paired AS (
    FROM ends
    QUALIFY count(DISTINCT year) OVER (PARTITION BY site) = 2
), weighted AS (
    -- Every site weighs the same in both years, however long its traps ran.
    SELECT *, 1 / sum(trap_days) OVER (PARTITION BY site, year) / count(DISTINCT site) OVER () AS weight
    FROM paired
)
SELECT
    taxon AS family,
    sum(if(is_last, 0, estimate * weight)) AS first_per_trap_day,
    sum(if(is_last, estimate * weight, 0)) AS last_per_trap_day,
    last_per_trap_day / nullif(first_per_trap_day, 0) - 1 AS change
FROM abundance JOIN weighted USING (sample_code)
WHERE rank = 'family'
GROUP BY taxon
ORDER BY change NULLS LAST, 1
