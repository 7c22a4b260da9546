"""ENZO: its loop, its operators, and two other sets of operators for the same loop."""
