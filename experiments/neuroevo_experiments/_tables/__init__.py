"""A user's table: from a file to cells, typed columns, and inputs and targets."""
