"""NEAT: its genomes, its operators and its loop."""
