-- Annotated masks against sorted specimens by sample, with and without springtails, which are hard to
-- see in a photo.
SELECT
    sample_code,
    sum(masks)::BIGINT AS masks,
    sum(specimens)::BIGINT AS specimens,
    sum(if("order" = 'Collembola', 0, masks))::BIGINT AS masks_without_springtails,
    sum(if("order" = 'Collembola', 0, specimens))::BIGINT AS specimens_without_springtails
FROM validation_by_order
GROUP BY sample_code
