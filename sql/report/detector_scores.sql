-- Against the annotations. AP is the average precision of the masks; F1 and the count are at the threshold.
SELECT
    model AS "Detector", split AS "Split", image_count AS "Photos", ap AS "AP %", f1 AS "F1",
    count_error AS "Count error %"
FROM detector_scores
ORDER BY split
