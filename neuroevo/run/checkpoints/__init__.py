"""Saving a run to a file, and resuming it from there."""
