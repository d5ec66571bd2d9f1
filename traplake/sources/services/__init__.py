"""ENA, BOLD, Zenodo and plain URLs: what they hold, fetched whole into a cache that studies share."""
