-- The same samples without springtails, which are hard to see in a photo.
SELECT
    sample_code,
    specimens_without_springtails AS "Sorted specimens",
    masks_without_springtails AS "Annotated masks"
FROM validation_by_sample
ORDER BY sample_code
