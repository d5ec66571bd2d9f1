-- The measured rows of `leaderboard`, with each model's place among those that it can be compared with.
-- On MassID45, `quoted_ap` is what the authors published for the same model and split.
SELECT
    measured.protocol,
    measured.split,
    measured.kind,
    rank() OVER (
        PARTITION BY measured.protocol, measured.split, measured.kind ORDER BY measured.ap DESC NULLS LAST
    ) AS place,
    measured.model,
    measured.ap,
    measured.ap_lower,
    measured.ap_upper,
    measured.ap50,
    measured.ap75,
    measured.f1,
    measured.count_error,
    measured.seconds_per_tray,
    quoted.ap AS quoted_ap
FROM leaderboard AS measured
LEFT JOIN leaderboard AS quoted
    ON quoted.source = 'quoted'
    AND (quoted.model, quoted.protocol, quoted.split, quoted.kind)
    = (measured.model, measured.protocol, measured.split, measured.kind)
WHERE measured.source = 'measured'
ORDER BY measured.protocol, measured.split, measured.kind, place, measured.model
