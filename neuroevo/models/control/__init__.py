"""A network as a policy: from observations to actions, in a file, and exported."""
