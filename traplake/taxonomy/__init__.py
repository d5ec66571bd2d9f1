"""One tree for every name in a study: BOLD's ranks, with those between order and family from checklists."""
