"""Strategies that follow the gradient."""
