-- One dot for each annotated photo. The detector may have learnt from those of the train split.
SELECT concat_ws(', ', image_id, split), true_count AS "Annotated", predicted_count AS "Detected"
FROM image_scores
WHERE true_count IS NOT NULL AND predicted_count IS NOT NULL
ORDER BY image_id
