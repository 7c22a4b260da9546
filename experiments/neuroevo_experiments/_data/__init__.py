"""Data sets: bundled, generated and downloaded, and their splits."""
