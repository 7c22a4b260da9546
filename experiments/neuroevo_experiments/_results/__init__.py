"""The runs of a study: how they are stored, and what they measured."""
