"""The optimizer base class, and its bridge to DEAP's own operators."""
