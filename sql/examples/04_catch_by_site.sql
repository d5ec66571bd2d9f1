-- How many animals does each site catch per trap-day? Samples without an estimate add no effort.
SELECT
    site,
    count(*) AS samples,
    sum(trap_days) AS effort_days,
    sum(individuals) / sum(trap_days) AS individuals_per_trap_day
FROM sample_overview
WHERE status = 'ok' AND trap_days > 0
GROUP BY site
ORDER BY 4 DESC, site
