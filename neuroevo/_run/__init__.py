"""The one loop that runs every strategy, with its budget and history."""
