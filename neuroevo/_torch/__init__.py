"""PyTorch modules as networks. Nothing outside this package imports PyTorch."""
