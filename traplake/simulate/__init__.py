"""Studies with known truth, written in the raw formats."""
