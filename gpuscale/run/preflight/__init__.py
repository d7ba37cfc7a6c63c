"""What this machine has, and whether it is fit to measure on."""
