"""Studies: strategies x tasks x seeds."""
