"""Problems: what a network is scored on."""
