"""The network value, its gene layout and its activation functions."""
