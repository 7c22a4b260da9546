"""Problems with rows of inputs and targets."""
