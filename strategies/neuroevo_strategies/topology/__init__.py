"""Strategies that change which links and units a network has."""
