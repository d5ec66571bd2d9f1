-- In which fully sorted samples do the photos miss most animals?
SELECT sample_code, count_source, image_count, specimen_count, 1 - image_count / specimen_count AS missed
FROM sample_overview
WHERE fully_sorted AND image_count IS NOT NULL AND specimen_count > 0
ORDER BY missed DESC, sample_code
