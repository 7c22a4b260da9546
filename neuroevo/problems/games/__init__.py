"""Games for two players, which networks learn by playing each other."""
