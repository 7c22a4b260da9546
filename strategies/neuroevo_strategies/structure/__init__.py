"""GILT on structure: links, activations and weights as one real genome."""
