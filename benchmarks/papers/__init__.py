"""What each paper published, and the tables that set our results beside it."""
