"""Many networks with their measures: the fronts and archives that a run returns."""
