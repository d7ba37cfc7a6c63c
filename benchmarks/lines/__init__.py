"""Does the guilty line come first? The scripts and their answers are model-labelled."""
