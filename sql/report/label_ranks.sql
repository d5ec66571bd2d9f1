-- Masks that are named at each rank or below it.
SELECT rank AS "Rank", confident_share AS "Confident %", labelled_share AS "With tentative labels %"
FROM validation_labels
WHERE labelled_masks > 0
ORDER BY rank_level
