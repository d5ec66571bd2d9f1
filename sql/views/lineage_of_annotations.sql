-- Each annotated arthropod with the taxon of its confident label and all twelve ranks.
SELECT a.image_id, a.annotation_id, a.sample_code, a.area_px, a.taxon AS label, t.*
FROM annotations a
LEFT JOIN taxon_names n ON n.name = a.taxon
LEFT JOIN taxa t USING (taxon_id)
WHERE a.coarse_class = 'arthropod'
