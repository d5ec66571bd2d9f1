"""Photos, masks, their traits and their scores."""
