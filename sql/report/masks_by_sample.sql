-- One dot for each fully sorted sample. Below the diagonal, the photo shows fewer animals than were sorted.
SELECT sample_code, specimens AS "Sorted specimens", masks AS "Annotated masks"
FROM validation_by_sample
ORDER BY sample_code
