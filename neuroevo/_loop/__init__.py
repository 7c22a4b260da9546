"""The one loop that runs every strategy, with its limits and checkpoints."""
