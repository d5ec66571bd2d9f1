-- Each mock control against the list given as `mock`, before cleaning.
SELECT
    library,
    count(member) AS members,
    count(member) FILTER (read_count > 0) AS members_found,
    count(variant_id) AS unexpected_variants,
    coalesce(sum(read_count) FILTER (member IS NULL), 0) / nullif(sum(read_count), 0) AS unexpected_read_share
FROM mock_reads
GROUP BY library
