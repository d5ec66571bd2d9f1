-- On labelled crops of samples that the classifier did not learn from. Count error is Bray–Curtis.
SELECT
    evidence AS "Evidence", labels AS "Scored on", group_count AS "Groups", accuracy AS "Right %",
    count_error AS "Count error"
FROM classifier_scores
ORDER BY length(evidence)
