"""Records one run on a live cluster and turns it into a trace."""
