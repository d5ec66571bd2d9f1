-- One row per photo: whether it is summed, its annotated and detected animals, and their usual size.
-- Counts are of the photo itself, before any fraction is scaled up.
SELECT
    image_id,
    images.sample_code,
    role,
    tray,
    fraction,
    annotated.count AS annotated_count,
    image_detections.count AS detected_count,
    detected.median_length_px,
    detected.median_length_mm,
    qr_status,
    coalesce(images.problem, image_detections.problem) AS problem
FROM images
LEFT JOIN image_detections USING (image_id)
LEFT JOIN (
    SELECT image_id, count(*) FILTER (coarse_class = 'arthropod') AS count FROM annotations GROUP BY image_id
) AS annotated USING (image_id)
LEFT JOIN (
    SELECT image_id, median(length_px) AS median_length_px, median(length_mm) AS median_length_mm
    FROM detections
    GROUP BY image_id
) AS detected USING (image_id)
