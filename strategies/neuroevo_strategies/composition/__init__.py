"""Strategies that are made of optimizers or of other strategies."""
