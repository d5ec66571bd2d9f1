-- All reads of the samples' libraries. Controls are left out.
WITH fates AS (
    SELECT reason, read_count FROM read_losses JOIN libraries USING (library) WHERE sample_code IS NOT NULL
    UNION ALL
    SELECT reason, read_count FROM removed_reads
    UNION ALL
    SELECT if(role = 'target' AND status <> 'ok', 'sample_failed', role), read_count
    FROM variant_reads JOIN variant_taxa USING (variant_id) LEFT JOIN dna_status USING (sample_code)
), words (reason, fate) AS (
    VALUES
        ('target', 'Kept'), ('no_primer', 'No primer'), ('poly_g', 'Signal lost (run of G)'),
        ('unmerged', 'Mates do not overlap'), ('unconfirmed', 'Lone sequence'), ('not_coi', 'Not COI'),
        ('blank', 'Contaminant of the blanks'), ('one_replicate', 'In one replicate only'),
        ('daughter', 'Echo of a commoner variant'), ('sample_failed', 'In a failed sample'),
        ('spike_in', 'Spike-in'), ('non_target', 'Outside the target')
)
SELECT
    coalesce(fate, upper(reason[1]) || replace(reason[2:], '_', ' ')),
    sum(read_count) AS "Reads",
    format('{:,} ({:.1f}%)', sum(read_count)::BIGINT, 100 * sum(read_count) / sum(sum(read_count)) OVER ())
FROM fates LEFT JOIN words USING (reason)
GROUP BY reason, fate
HAVING sum(read_count) > 0
ORDER BY reason <> 'target', 2 DESC, reason
