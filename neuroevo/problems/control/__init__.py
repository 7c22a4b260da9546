"""Problems in which a network acts in an environment."""
