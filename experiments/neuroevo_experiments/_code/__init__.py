"""A user's own code: which of it a run depends on, whether it has changed, and loading it."""
