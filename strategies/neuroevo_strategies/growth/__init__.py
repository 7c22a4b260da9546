"""Strategies that start without hidden units and add one at a time."""
