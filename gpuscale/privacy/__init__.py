"""Keeps secrets out of what is stored, and names out of what is shared."""
