"""DEAP toolboxes that minimise a function of a vector, one a module, each with its operators."""
