-- What do the masks, reads, specimens, specimen photos and estimate say of one sample, family by family?
SELECT taxon AS family, mask_count, read_count, specimen_count, specimen_photo_count, estimate, lower, upper
FROM sample_taxon_evidence
WHERE rank = 'family' AND sample_code = (SELECT min(sample_code) FROM sample_status WHERE status = 'ok')
ORDER BY estimate DESC, family
