"""The container that every stored file shares, and networks within it."""
