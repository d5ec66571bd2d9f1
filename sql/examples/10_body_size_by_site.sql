-- How large are the animals at each site? Retakes are left out; millimetres need a scale.
SELECT
    s.site,
    count(*) AS animals,
    median(d.area_px) AS median_area_px,
    median(d.length_mm) AS median_length_mm,
    avg((d.area_px < 144)::INT) AS tiny_share
FROM detections AS d JOIN samples AS s USING (sample_code)
WHERE d.image_id IN (SELECT image_id FROM images WHERE role = 'tray')
GROUP BY s.site
ORDER BY s.site
