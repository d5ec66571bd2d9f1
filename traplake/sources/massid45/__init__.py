"""MassID45 (Orsholm, Quinto et al., Scientific Data 13:630): where it is, and how its paper prepared it."""
