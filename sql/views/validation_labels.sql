-- How far the labels of annotated arthropods reach: those named at each rank or below it, by the
-- confident label alone and with the tentative ones, and the share of all masks that each makes.
WITH ranks AS (
    SELECT unnest(names) AS rank, generate_subscripts(names, 1) AS rank_level
    FROM (SELECT [
        'kingdom', 'phylum', 'subphylum', 'class', 'order', 'suborder', 'infraorder', 'informal_group',
        'superfamily', 'family', 'subfamily', 'genus', 'species'
    ] AS names)
), labels AS (
    SELECT taxon, taxon_rank, tentative_taxa, count(*) AS masks, row_number() OVER () AS label_id
    FROM annotations
    WHERE coarse_class = 'arthropod'
    GROUP BY taxon, taxon_rank, tentative_taxa
), levels AS (
    SELECT n.name, t.rank_level FROM taxon_names n JOIN taxa t USING (taxon_id)
), deepest AS (
    SELECT label_id, max(rank_level) AS rank_level
    FROM (SELECT label_id, unnest(tentative_taxa) AS name FROM labels) JOIN levels USING (name)
    GROUP BY label_id
), reach AS (
    SELECT l.masks, coalesce(r.rank_level, c.rank_level, 0) AS confident, coalesce(d.rank_level, 0) AS tentative
    FROM labels l
    LEFT JOIN ranks r ON r.rank = l.taxon_rank
    LEFT JOIN levels c ON c.name = l.taxon
    LEFT JOIN deepest d USING (label_id)
)
SELECT
    rank,
    rank_level,
    sum(if(confident >= rank_level, masks, 0))::BIGINT AS confident_masks,
    sum(if(greatest(confident, tentative) >= rank_level, masks, 0))::BIGINT AS labelled_masks,
    confident_masks / sum(masks) AS confident_share,
    labelled_masks / sum(masks) AS labelled_share
FROM ranks, reach
WHERE rank NOT IN ('kingdom', 'informal_group')
GROUP BY rank, rank_level
ORDER BY rank_level
