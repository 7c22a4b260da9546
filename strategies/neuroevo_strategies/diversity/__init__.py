"""Searches that return many networks: fronts of several objectives, archives, and novelty."""
