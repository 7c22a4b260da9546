"""What a strategy is and what it works with: its state, the budget and the history."""
