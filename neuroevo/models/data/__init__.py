"""A trained network with its preprocessing: applying, storing and exporting it."""
