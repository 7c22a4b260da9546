"""What a study may say, its tasks, and one run on a task."""
