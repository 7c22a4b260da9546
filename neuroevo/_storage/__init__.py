"""Files that hold arrays and JSON, never a pickle, and are written whole or not at all."""
