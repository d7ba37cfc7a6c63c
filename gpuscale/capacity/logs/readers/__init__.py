"""A reader for each format. All of them see every block of a file, which may hold several formats."""
