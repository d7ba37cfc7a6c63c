"""What a sweep would run, without running it."""
