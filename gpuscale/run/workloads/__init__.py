"""The built-in jobs, and the loading and running of the user's own."""
