"""One taxonomy for every table's names."""
