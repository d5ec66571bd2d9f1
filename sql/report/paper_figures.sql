-- Published figures are quoted from Orsholm, Quinto et al., Scientific Data 13:630.
SELECT
    figure AS "Figure",
    format('{:g}', published) AS "Published",
    format('{:g}', found) AS "This study",
    CASE matches WHEN true THEN 'yes' WHEN false THEN 'no' END AS "Agrees"
FROM paper_figures
ORDER BY topic, figure
