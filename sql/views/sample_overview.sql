-- One row per sample, across photos, reads, specimens and estimates. A null is something that the
-- sample lacks, never a zero.
SELECT
    sample_code,
    s.site,
    s.placed_on,
    s.collected_on,
    s.trap_days,
    s.wet_mass_g,
    s.fully_sorted,
    state.status,
    photos.photo_count,
    photos.detection_count,
    counts.count AS image_count,
    counts.source AS count_source,
    dna.read_count,
    dna.cluster_count,
    barcoded.specimen_count,
    if(state.status = 'ok', state.total, NULL) AS individuals,
    if(state.status = 'ok' AND s.trap_days > 0, state.total / s.trap_days, NULL) AS individuals_per_trap_day,
    state.detail
FROM samples AS s
LEFT JOIN sample_status AS state USING (sample_code)
LEFT JOIN (
    SELECT
        i.sample_code,
        count(*) AS photo_count,
        if(count(d.count) = count(*), sum(d.count)::BIGINT, NULL) AS detection_count
    FROM images AS i LEFT JOIN image_detections AS d USING (image_id)
    WHERE i.role = 'tray'
    GROUP BY i.sample_code
) AS photos USING (sample_code)
LEFT JOIN (FROM image_counts WHERE taxon IS NULL) AS counts USING (sample_code)
LEFT JOIN (
    SELECT sample_code, sum(read_count)::BIGINT AS read_count, count(*) AS cluster_count
    FROM cluster_reads
    GROUP BY sample_code
) AS dna USING (sample_code)
LEFT JOIN (
    SELECT sample_code, count(*) AS specimen_count FROM specimens GROUP BY sample_code
) AS barcoded USING (sample_code)
