"""Numba kernels. They are imported on first use, so that importing neuroevo stays quick."""
