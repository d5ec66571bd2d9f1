-- Which samples have no estimate, why, and what do they have?
SELECT sample_code, status, detail, photo_count, image_count, read_count, specimen_count
FROM sample_overview
WHERE status <> 'ok'
ORDER BY status, sample_code
