"""What each worker count costs, and which instance to rent."""
