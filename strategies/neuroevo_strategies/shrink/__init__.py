"""The best network of a given size: a ladder of ever smaller ones, scored on held-out rows."""
