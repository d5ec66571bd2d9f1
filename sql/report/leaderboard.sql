-- Scores compare only within one protocol, split and kind. Quoted rows are the MassID45 authors' figures,
-- not measured here.
SELECT
    protocol AS "Protocol",
    split AS "Split",
    kind AS "Kind",
    model AS "Detector",
    source AS "Source",
    ap AS "AP %",
    format('{:.1f}–{:.1f}', 100 * ap_lower, 100 * ap_upper) AS "90% interval",
    ap50 AS "AP50 %",
    ap75 AS "AP75 %",
    f1 AS "F1",
    count_error AS "Count error %",
    abundance_error AS "Abundance error",
    seconds_per_tray AS "Seconds a tray",
    coalesce(note, training) AS "Training or origin"
FROM leaderboard
ORDER BY protocol, split, kind, source, ap DESC NULLS LAST, model
