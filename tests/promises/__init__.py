"""Guards for the two promises: released programs keep working, and stored files keep opening."""
