-- Annotated animals by area in pixels. Each bar reaches to twice its label.
SELECT format('{:,}', from_px::BIGINT), masks AS "Masks", format('{:.1f}% of the masks', 100 * share)
FROM validation_mask_sizes
ORDER BY from_px
