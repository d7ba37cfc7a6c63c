"""Starts, borrows and checks the clusters that trials run on."""
