"""Rank tests over tasks, paired tests over seeds, and what they allow one to say."""
