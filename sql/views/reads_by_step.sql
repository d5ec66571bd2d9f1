-- Each library's reads, step by step from the FASTQ files to those that are counted.
-- `lost` is what the step took out and `remaining` what it left. A control ends after denoising.
WITH losses AS (
    SELECT library, 'raw' AS step, 0 AS lost FROM library_results WHERE raw_reads IS NOT NULL
    UNION ALL SELECT library, reason, read_count FROM read_losses
    UNION ALL SELECT library, reason, sum(read_count) FROM removed_reads GROUP BY ALL
    UNION ALL
    SELECT library, role, sum(read_count)
    FROM variant_reads JOIN variant_taxa USING (variant_id)
    WHERE role <> 'target'
    GROUP BY ALL
)
SELECT
    sample_code,
    library,
    list_position([
        'raw', 'no_primer', 'poly_g', 'unmerged', 'too_short', 'too_long', 'low_quality', 'chimera',
        'unconfirmed', 'sample_failed', 'frame_shift', 'stop_codon', 'not_coi', 'blank', 'tag_jump',
        'one_replicate', 'daughter', 'spike_in', 'non_target'
    ], step) AS position,
    step,
    lost::BIGINT AS lost,
    (raw_reads - sum(lost) OVER (PARTITION BY library ORDER BY position))::BIGINT AS remaining
FROM losses
JOIN libraries USING (library)
JOIN library_results USING (library)
