-- The areas of annotated arthropods, in bins that each double the last.
SELECT
    pow(2, floor(log2(greatest(area_px, 1)))) AS from_px,
    2 * from_px AS below_px,
    count(*) AS masks,
    masks / sum(masks) OVER () AS share
FROM annotations
WHERE coarse_class = 'arthropod' AND area_px > 0
GROUP BY from_px
ORDER BY from_px
